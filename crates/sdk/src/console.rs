//! Asking the user, on a screen and a keyboard that Linux cannot touch meanwhile.
//!
//! The manifest must have the `console` TEE, and list this one among its `callers`. PALs are
//! callers without being listed.

pub use lull_console_protocol::{DEFAULT_SECONDS, MAX_SECONDS, MAX_SECRET, Refusal, Ticket, text};
pub use zeroize::Zeroizing;

use crate::Error;
use crate::service::Service;
use alloc::{string::String, vec::Vec};
use core::time::Duration;
use lull_console_protocol::{NAME, Request};

/// How long a deferred prompt holds up its TEE while the console serves others.
const MOMENT: Duration = Duration::from_millis(50);

/// A question for the user. The screen adds who asks it, and the user's phrase.
///
/// If the user cancels or does not answer, the error's [`console_refusal`](Error::console_refusal) says so.
#[derive(Clone, Copy, Debug)]
pub struct Prompt<'a> {
    text: &'a str,
    seconds: u16,
    ticket: Option<Ticket>,
}

impl<'a> Prompt<'a> {
    /// `text` is printable Latin-1 and line breaks, and is wrapped to at most 12 lines of 62.
    pub fn new(text: &'a str) -> Self {
        Self { text, seconds: DEFAULT_SECONDS, ticket: None }
    }

    /// Gives the user so many `seconds` in place of a minute. The prompt waits as long for its
    /// turn, if others are on the screen.
    pub fn timeout(self, seconds: u16) -> Self {
        Self { seconds, ..self }
    }

    /// Keeps this TEE free for other callers while the user thinks. Asking then fails at once
    /// with [`Refusal::Pending`], until Linux has had the console show the prompt under `ticket`
    /// and repeats its request. Make the ticket a digest of all that the answer is to allow.
    ///
    /// It is not for PALs, nor for tokens.
    pub fn defer(self, ticket: Ticket) -> Self {
        Self { ticket: Some(ticket), ..self }
    }

    /// Succeeds if the user approves the text.
    pub fn confirm(self) -> Result<(), Error> {
        self.ask(Request::Confirm { text: self.text, seconds: self.seconds, nonce: None }).map(drop)
    }

    /// The same, and returns a token that shows a verifier who asked and what the user approved.
    pub fn confirm_with_token(self, nonce: &[u8]) -> Result<Vec<u8>, Error> {
        self.ask(Request::Confirm { text: self.text, seconds: self.seconds, nonce: Some(nonce) })
    }

    /// What the user types, masked: up to [`MAX_SECRET`] characters of ASCII.
    pub fn secret(self) -> Result<Zeroizing<String>, Error> {
        self.masked(false)
    }

    /// The same, which the user must type twice alike. Two prompts would not do: between them
    /// the keyboard is Linux's, and the user is still typing.
    pub fn new_secret(self) -> Result<Zeroizing<String>, Error> {
        self.masked(true)
    }

    fn masked(self, is_new: bool) -> Result<Zeroizing<String>, Error> {
        let typed = String::from_utf8(self.ask(Request::Secret {
            text: self.text,
            seconds: self.seconds,
            is_new,
        })?);
        let impossible =
            |_| Error::with_code(Error::SERVICE_FAILED, "the console's reply is no text");
        typed.map(Zeroizing::new).map_err(impossible)
    }

    fn ask(self, request: Request) -> Result<Vec<u8>, Error> {
        let (console, prompt) = (Service::named(NAME)?, request.encode()?);
        let (request, patience, if_busy) = match &self.ticket {
            Some(ticket) => {
                (Request::Deferred { ticket, prompt: &prompt }.encode()?, MOMENT, Refusal::Pending)
            }
            None => (prompt, Duration::from_secs(self.seconds.max(1).into()), Refusal::TimedOut),
        };
        match console.call_within(patience, &request) {
            Err(error) if error.code() == Error::BUSY => Err(if_busy.into()),
            outcome => outcome.inspect(|reply| console.wipe(0, reply.len())),
        }
    }
}
