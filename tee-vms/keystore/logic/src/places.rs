//! The counters of keys with a PIN, which hold their tries and whether they have been deleted.
//!
//! Keys take turns in a place. Taking it and freeing it are each one raise of its counter, so a
//! power cut leaves either state, and no earlier turn comes again.

use crate::approval::{PIN_TRIES, User, sha256};
use crate::{Error, Keystore, Unusable, Vault, wording};
use alloc::{format, string::String, vec::Vec};
use lull_console_protocol::text::hex;
use lull_keystore_protocol::{PIN_PLACES, PublicKey};

/// A counter holds the wrong tries in its low bits. A right PIN raises it to the next multiple.
pub const TRIES_ROUND: u64 = 8;
/// What a deleted key's own counter holds. A keystore that cannot delete reads it as blocked.
const CLOSED: u64 = u64::MAX;

/// Where a key's tries are counted.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Place {
    /// In a counter that is named after the key, as for all keys of policy 2.
    Own,
    Leased(Lease),
}

/// One turn of a place. The upper half of its counter holds the turn, which is odd while it is taken.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Lease {
    pub number: u8,
    pub turn: u32,
}

impl From<Lease> for Place {
    fn from(lease: Lease) -> Self {
        Self::Leased(lease)
    }
}

impl Place {
    /// Every copy of a key's file leads to the same counter.
    pub fn counter(self, public: &PublicKey) -> String {
        match self {
            Self::Own => hex(&sha256(&public.point())),
            Self::Leased(lease) => label(lease.number),
        }
    }
}

impl<V: Vault, U: User, R> Keystore<V, U, R> {
    /// The lease that a new key would get.
    pub(crate) fn free_place(&mut self) -> Result<Lease, Error> {
        for number in 0..PIN_PLACES {
            let Lease { turn, .. } = self.present(number)?;
            // The last odd turn could never be ended.
            if turn.is_multiple_of(2) && turn < u32::MAX - 1 {
                return Ok(Lease { number, turn: turn + 1 });
            }
        }
        Err(Error::NoPlace)
    }

    pub(crate) fn take(&mut self, lease: Lease) -> Result<(), Error> {
        self.vault.raise(&label(lease.number), u64::from(lease.turn) << 32)?;
        Ok(())
    }

    /// Ends `lease`. If it is over already, the counter is past this and stays as it is.
    pub(crate) fn release(&mut self, lease: Lease) -> Result<(), Error> {
        self.take(Lease { turn: lease.turn.saturating_add(1), ..lease })
    }

    pub(crate) fn close_own_counter(&mut self, public: &PublicKey) -> Result<(), Error> {
        self.vault.raise(&Place::Own.counter(public), CLOSED)?;
        Ok(())
    }

    pub(crate) fn is_current(&mut self, lease: Lease) -> Result<bool, Error> {
        Ok(self.present(lease.number)? == lease)
    }

    /// What the counter of a key holds, unless the key has been deleted.
    pub(crate) fn count(&mut self, place: Place, public: &PublicKey) -> Result<u64, Error> {
        let count = self.vault.raise(&place.counter(public), 0)?;
        let is_revoked = match place {
            Place::Own => count == CLOSED,
            Place::Leased(lease) => turn_at(count) != lease.turn,
        };
        if is_revoked { Err(Unusable::Revoked.into()) } else { Ok(count) }
    }

    /// Frees each place whose bit is clear in `kept`, and returns how many were taken.
    pub(crate) fn prune(&mut self, caller: &str, kept: u64) -> Result<u8, Error> {
        let others = (0..PIN_PLACES).filter(|number| kept >> number & 1 == 0);
        let mut lost = others.map(|number| self.present(number)).collect::<Result<Vec<_>, _>>()?;
        lost.retain(|lease| !lease.turn.is_multiple_of(2));
        // The caller has shown no file of these, so they may be anyone's.
        if !lost.is_empty() {
            self.user.confirm(&wording::pruning(caller, lost.len()))?;
        }
        lost.iter().try_for_each(|&lease| self.release(lease))?;
        Ok(lost.len() as u8)
    }

    fn present(&mut self, number: u8) -> Result<Lease, Error> {
        Ok(Lease { number, turn: turn_at(self.vault.raise(&label(number), 0)?) })
    }
}

/// How many tries a key has left whose counter holds `count`.
pub fn tries_at(count: u64) -> u8 {
    PIN_TRIES.saturating_sub((count % TRIES_ROUND) as u8)
}

fn turn_at(count: u64) -> u32 {
    (count >> 32) as u32
}

fn label(number: u8) -> String {
    format!("place {number}")
}
