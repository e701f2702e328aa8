//! Keys that sign only when the user agrees, on the trusted console.

use crate::{Error, Keystore, Vault, wording};
use alloc::string::String;
use lull_console_protocol::text::hex;
use lull_keystore_protocol::{Approval, PublicKey};
use lull_ring::digest::{SHA256, digest};
use zeroize::Zeroizing;

/// So many wrong PINs in a row block a key for good.
pub const PIN_TRIES: u8 = 5;
/// The shortest PIN.
pub const MIN_PIN: usize = 4;

/// A PIN's counter holds the wrong tries in its low bits. A right PIN raises it to the next round.
const ROUND: u64 = 8;

/// The user, at the trusted console.
pub trait User {
    /// Succeeds if they approve `text`.
    fn confirm(&mut self, text: &str) -> Result<(), Unanswered>;
    /// What they type under `text`.
    fn secret(&mut self, text: &str) -> Result<Zeroizing<String>, Unanswered>;
    /// The same, typed twice alike.
    fn new_secret(&mut self, text: &str) -> Result<Zeroizing<String>, Unanswered>;
}

/// The user said no or nothing, or the console is out of reach.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Unanswered {
    /// The console's error code.
    pub code: u32,
    /// Its message.
    pub message: String,
}

/// What is sealed with a key.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Policy {
    Unconditional,
    Confirm,
    /// The PIN's SHA-256, so that the file does not show its length.
    Pin([u8; 32]),
}

impl Policy {
    pub fn approval(self) -> Approval {
        match self {
            Self::Unconditional => Approval::None,
            Self::Confirm => Approval::Confirm,
            Self::Pin(_) => Approval::Pin,
        }
    }
}

impl<V: Vault, U: User, R> Keystore<V, U, R> {
    /// Asks the user about a new key. That also shows that there is a console to use it with.
    pub(crate) fn agree_on_policy(
        &mut self,
        approval: Approval,
        name: &str,
        public: &PublicKey,
    ) -> Result<Policy, Error> {
        match approval {
            Approval::None => Ok(Policy::Unconditional),
            Approval::Confirm => {
                self.user.confirm(&wording::creation(name))?;
                Ok(Policy::Confirm)
            }
            Approval::Pin => {
                self.tries_left(public)?;
                let pin = self.user.new_secret(&wording::new_pin(name))?;
                if pin.len() < MIN_PIN {
                    return Err(Error::ShortPin);
                }
                // Counters are never freed, so Linux alone cannot make this take one.
                self.vault.raise(&counter_of(public), ROUND)?;
                Ok(Policy::Pin(sha256(pin.as_bytes())))
            }
        }
    }

    /// Succeeds if `policy` lets the key sign `message` now.
    pub(crate) fn approve(
        &mut self,
        policy: Policy,
        name: &str,
        public: &PublicKey,
        message: &[u8],
    ) -> Result<(), Error> {
        let right = match policy {
            Policy::Unconditional => return Ok(()),
            Policy::Confirm => {
                return Ok(self.user.confirm(&wording::signing(name, message, None))?);
            }
            Policy::Pin(right) => right,
        };
        let counter = counter_of(public);
        let mut count = self.vault.raise(&counter, 0)?;
        while let tries @ 1.. = tries_at(count) {
            let pin = self.user.secret(&wording::signing(name, message, Some(tries)))?;
            // Counted before it is compared, so that no power cut or restart makes a guess free.
            count = self.vault.raise(&counter, count + 1)?;
            if sha256(pin.as_bytes()) == right {
                self.vault.raise(&counter, count.next_multiple_of(ROUND))?;
                return Ok(());
            }
        }
        Err(Error::Blocked)
    }

    pub(crate) fn tries_left(&mut self, public: &PublicKey) -> Result<u8, Error> {
        Ok(tries_at(self.vault.raise(&counter_of(public), 0)?))
    }
}

fn tries_at(count: u64) -> u8 {
    PIN_TRIES.saturating_sub((count % ROUND) as u8)
}

/// Every copy of a key's file leads to the same counter.
fn counter_of(public: &PublicKey) -> String {
    hex(&sha256(&public.point()))
}

pub(crate) fn sha256(bytes: &[u8]) -> [u8; 32] {
    digest(&SHA256, bytes).as_ref().try_into().expect("SHA-256 has 32 bytes")
}
