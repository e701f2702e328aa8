//! Sealed data that Linux cannot roll back.

use super::{ask, ask_for_array, open};
use crate::Error;
use alloc::{string::String, vec::Vec};
use lull_vault_protocol::{PcrPolicy, Request, Serial};

/// A value that changes over time, of which only the latest sealed copy opens.
///
/// To change it: [`seal`](Self::seal) the new value, have Linux store that durably, then
/// [`commit`](Self::commit) it, and only then act on it. If the power fails in between, both the
/// old copy and the new one can still be opened. It needs the vault's monotonic counters.
#[derive(Clone, Debug)]
pub struct Guarded {
    label: String,
    /// The copy that was last opened or committed through this value.
    serial: Serial,
}

impl Guarded {
    /// The value under `label`. Until a copy is opened, it is taken to be new.
    pub fn new(label: &str) -> Self {
        Self { label: label.into(), serial: 0 }
    }

    /// Opens the committed copy, or commits and opens one that was sealed to replace it.
    /// Any other is [`Stale`](super::Refusal::Stale).
    pub fn unseal(&mut self, sealed: &[u8]) -> Result<Vec<u8>, Error> {
        let (serial, data) = open(&self.label, true, sealed)?;
        self.serial = serial;
        Ok(data)
    }

    /// Seals the next value.
    ///
    /// It is refused as [`Stale`](super::Refusal::Stale) unless this has opened or committed the
    /// latest copy, so Linux cannot reset the value by claiming that it has none.
    pub fn seal(&self, data: &[u8]) -> Result<Vec<u8>, Error> {
        self.seal_to(PcrPolicy::ANY, data)
    }

    /// As [`Self::seal`], but the copy opens only while the PCRs meet `policy`.
    pub fn seal_to(&self, policy: PcrPolicy, data: &[u8]) -> Result<Vec<u8>, Error> {
        ask(&Request::Seal { label: &self.label, policy, replaces: Some(self.serial), data })
    }

    /// Retires every copy but `sealed`. It does no harm to repeat this.
    pub fn commit(&mut self, sealed: &[u8]) -> Result<(), Error> {
        let reply = ask_for_array(&Request::Commit { label: &self.label, sealed })?;
        self.serial = Serial::from_le_bytes(reply);
        Ok(())
    }

    /// Lets the next [`seal`](Self::seal) replace the committed copy unseen, as when it is lost.
    pub fn start_over(&mut self) -> Result<(), Error> {
        self.serial =
            Serial::from_le_bytes(ask_for_array(&Request::Latest { label: &self.label })?);
        Ok(())
    }
}
