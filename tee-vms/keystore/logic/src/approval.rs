//! Keys that sign only when the user agrees, on the trusted console.

use crate::places::{Place, TRIES_ROUND, tries_at};
use crate::{Error, Keystore, Vault, wording};
use alloc::string::String;
use lull_keystore_protocol::{Approval, PublicKey};
use lull_ring::digest::{SHA256, digest};
use zeroize::Zeroizing;

/// So many wrong PINs in a row block a key for good.
pub const PIN_TRIES: u8 = 5;
/// The shortest PIN.
pub const MIN_PIN: usize = 4;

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
    /// The PIN's SHA-256, so that the file does not show its length, and where its tries count.
    Pin([u8; 32], Place),
}

impl Policy {
    pub fn approval(self) -> Approval {
        match self {
            Self::Unconditional => Approval::None,
            Self::Confirm => Approval::Confirm,
            Self::Pin(..) => Approval::Pin,
        }
    }
}

impl<V: Vault, U: User, R> Keystore<V, U, R> {
    /// Asks the user about a new key. That also shows that there is a console to use it with.
    pub(crate) fn agree_on_policy(
        &mut self,
        approval: Approval,
        name: &str,
    ) -> Result<Policy, Error> {
        match approval {
            Approval::None => Ok(Policy::Unconditional),
            Approval::Confirm => {
                self.user.confirm(&wording::creation(name))?;
                Ok(Policy::Confirm)
            }
            Approval::Pin => {
                let place = self.free_place()?;
                let pin = self.user.new_secret(&wording::new_pin(name))?;
                if pin.len() < MIN_PIN {
                    return Err(Error::ShortPin);
                }
                // Only now, so that Linux alone cannot fill the places.
                self.take(place)?;
                Ok(Policy::Pin(sha256(pin.as_bytes()), place.into()))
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
        let (right, place) = match policy {
            Policy::Unconditional => return Ok(()),
            Policy::Confirm => {
                return Ok(self.user.confirm(&wording::signing(name, message, None))?);
            }
            Policy::Pin(right, place) => (right, place),
        };
        let counter = place.counter(public);
        let mut count = self.count(place, public)?;
        while let tries @ 1.. = tries_at(count) {
            let pin = self.user.secret(&wording::signing(name, message, Some(tries)))?;
            // Counted before it is compared, so that no power cut or restart makes a guess free.
            count = self.vault.raise(&counter, count + 1)?;
            if sha256(pin.as_bytes()) == right {
                self.vault.raise(&counter, count.next_multiple_of(TRIES_ROUND))?;
                return Ok(());
            }
        }
        Err(Error::Blocked)
    }
}

pub(crate) fn sha256(bytes: &[u8]) -> [u8; 32] {
    digest(&SHA256, bytes).as_ref().try_into().expect("SHA-256 has 32 bytes")
}
