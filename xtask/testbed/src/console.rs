//! The trusted console, with a script in place of the user.

use std::collections::VecDeque;

use lull_console_protocol::{Refusal, Request, Statement};
use lull_sdk::Error;

/// What the user does about a prompt.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Answer {
    /// Approves its text.
    Approve,
    /// Types this secret.
    Type(String),
    /// Presses Esc.
    Cancel,
}

#[derive(Default)]
pub(crate) struct Console {
    pub answers: VecDeque<Answer>,
    pub shown: Vec<String>,
}

impl Console {
    /// `token` has the vault sign a nonce and some data for the console.
    pub fn answer(
        &mut self,
        asker: &str,
        request: &[u8],
        token: impl FnOnce(&[u8], &[u8]) -> Result<Vec<u8>, Error>,
    ) -> Result<Vec<u8>, Error> {
        let request = Request::decode(request)?;
        let text = match request {
            Request::Confirm { text, .. } | Request::Secret { text, .. } => text,
            Request::Deferred { .. } if self.answers.is_empty() => {
                return Err(Refusal::Pending.into());
            }
            Request::Deferred { prompt, .. } => return self.answer(asker, prompt, token),
            _ => return Err(Refusal::NotForCaller.into()),
        };
        self.shown.push(text.into());
        match (request, self.answers.pop_front()) {
            (_, None) => Err(Refusal::TimedOut.into()),
            (_, Some(Answer::Cancel)) => Err(Refusal::Cancelled.into()),
            (Request::Secret { .. }, Some(Answer::Type(secret))) => Ok(secret.into()),
            (Request::Confirm { nonce: None, .. }, Some(Answer::Approve)) => Ok(Vec::new()),
            (Request::Confirm { nonce: Some(nonce), .. }, Some(Answer::Approve)) => {
                token(nonce, Statement { asker, text }.write().as_bytes())
            }
            (_, Some(answer)) => panic!("{answer:?} is no answer to the prompt {text:?}"),
        }
    }
}
