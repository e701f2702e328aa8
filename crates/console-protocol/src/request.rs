//! Each request, with its reply.

use crate::{MAX_PHRASE_FILE, MAX_SECONDS, Refusal, text};
use alloc::vec::Vec;
use core::time::Duration;

const VERSION: u8 = 1;
const CONFIRM: u8 = 0;
const SECRET: u8 = 1;
const ENROL: u8 = 2;
const LOAD: u8 = 3;
const STATUS: u8 = 4;
const NEW_SECRET: u8 = 5;
const DEFERRED: u8 = 6;
const SHOW: u8 = 7;

/// Names a deferred prompt.
pub type Ticket = [u8; 32];

/// A request. A prompt ends by itself after `seconds`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[expect(missing_docs, reason = "each operation's line describes its fields")]
pub enum Request<'a> {
    /// Has the user approve `text`. The reply is a token for `nonce`, or else empty.
    Confirm { text: &'a str, seconds: u16, nonce: Option<&'a [u8]> },
    /// From a TEE or a PAL. The reply is what the user types under `text`, twice if it `is_new`.
    Secret { text: &'a str, seconds: u16, is_new: bool },
    /// From Linux. Has the user choose a phrase. The reply is a file for [`Request::Load`].
    Enrol { seconds: u16 },
    /// From Linux. Has prompts show the phrase in `file`. The reply is empty.
    Load { file: &'a [u8] },
    /// The reply is a [`Status`].
    Status,
    /// From a TEE that must not wait for the user. Leaves `prompt`, a `Confirm` with no nonce or a
    /// `Secret`, and is refused as pending. Once the user has answered, it gets that reply instead.
    Deferred { ticket: &'a Ticket, prompt: &'a [u8] },
    /// From Linux. Shows the prompt that waits under `ticket`, if one does. The reply is empty.
    Show { ticket: &'a Ticket },
}

impl<'a> Request<'a> {
    /// Checks it, and returns the bytes to send.
    pub fn encode(&self) -> Result<Vec<u8>, Refusal> {
        self.check()?;
        let (operation, seconds, nonce, rest) = match *self {
            Self::Confirm { text, seconds, nonce } => (CONFIRM, seconds, nonce, text.as_bytes()),
            Self::Secret { text, seconds, is_new } => {
                (if is_new { NEW_SECRET } else { SECRET }, seconds, None, text.as_bytes())
            }
            Self::Enrol { seconds } => (ENROL, seconds, None, &[][..]),
            Self::Load { file } => (LOAD, 0, None, file),
            Self::Status => (STATUS, 0, None, &[][..]),
            Self::Deferred { ticket, prompt } => (DEFERRED, 0, Some(&ticket[..]), prompt),
            Self::Show { ticket } => (SHOW, 0, Some(&ticket[..]), &[][..]),
        };
        let (nonce, [low, high]) = (nonce.unwrap_or_default(), seconds.to_le_bytes());
        Ok([&[operation, VERSION, low, high, nonce.len() as u8], nonce, rest].concat())
    }

    /// Reads a request, and checks it.
    pub fn decode(bytes: &'a [u8]) -> Result<Self, Refusal> {
        let [operation, VERSION, low, high, nonce_size, ref rest @ ..] = *bytes else {
            return Err(Refusal::Malformed);
        };
        let (nonce, rest) = rest.split_at_checked(nonce_size.into()).ok_or(Refusal::Malformed)?;
        let nonce = Some(nonce).filter(|nonce| !nonce.is_empty());
        let text = || str::from_utf8(rest).map_err(|_| Refusal::Unprintable);
        let ticket = || nonce.and_then(|bytes| bytes.try_into().ok()).ok_or(Refusal::Malformed);
        let request = match (operation, u16::from_le_bytes([low, high]), nonce, rest) {
            (CONFIRM, seconds, ..) => Self::Confirm { text: text()?, seconds, nonce },
            (SECRET | NEW_SECRET, seconds, None, _) => {
                Self::Secret { text: text()?, seconds, is_new: operation == NEW_SECRET }
            }
            (ENROL, seconds, None, []) => Self::Enrol { seconds },
            (LOAD, 0, None, file) => Self::Load { file },
            (STATUS, 0, None, []) => Self::Status,
            (DEFERRED, 0, _, prompt) => Self::Deferred { ticket: ticket()?, prompt },
            (SHOW, 0, _, []) => Self::Show { ticket: ticket()? },
            _ => return Err(Refusal::Malformed),
        };
        request.check().map(|()| request)
    }

    fn check(&self) -> Result<(), Refusal> {
        match *self {
            Self::Confirm { seconds, .. }
            | Self::Secret { seconds, .. }
            | Self::Enrol { seconds }
                if seconds > MAX_SECONDS =>
            {
                Err(Refusal::TimeTooLong)
            }
            Self::Confirm { nonce: Some(nonce), .. } if !(8..=64).contains(&nonce.len()) => {
                Err(Refusal::NonceSize)
            }
            Self::Confirm { text, .. } | Self::Secret { text, .. } => text::lines(text).map(drop),
            Self::Load { file } if file.len() > MAX_PHRASE_FILE => Err(Refusal::UnusablePhrase),
            Self::Deferred { prompt, .. } => match prompt {
                [CONFIRM | SECRET | NEW_SECRET, _, _, _, 0, ..] => {
                    Request::decode(prompt).map(drop)
                }
                _ => Err(Refusal::Malformed),
            },
            _ => Ok(()),
        }
    }
}

/// What anyone may know about the console. Linux could tell these times by the hand-overs.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Status {
    /// Whether prompts show a phrase.
    pub has_phrase: bool,
    /// When the last prompt had been drawn, by the machine's counter; zero before the first.
    pub shown_at: Duration,
    /// When it ended, and the console began to scrub.
    pub ended_at: Duration,
}

impl Status {
    /// The reply.
    pub fn encode(&self) -> Vec<u8> {
        let times = [self.shown_at, self.ended_at].map(|at| (at.as_nanos() as u64).to_le_bytes());
        [&[self.has_phrase.into()], times.as_flattened()].concat()
    }

    /// Reads one.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (&has_phrase, times) = bytes.split_first()?;
        let (&[shown_at, ended_at], []) = times.as_chunks() else { return None };
        let time = |bytes| Duration::from_nanos(u64::from_le_bytes(bytes));
        Some(Self {
            has_phrase: has_phrase != 0,
            shown_at: time(shown_at),
            ended_at: time(ended_at),
        })
    }
}
