//! A TEE's storage: one sealed file that Linux keeps, of which only the latest copy opens.

use crate::sealing::Sealer;
use crate::secret::Secret;
use alloc::vec::Vec;
use lull_counters::Flash;
use lull_vault_protocol::disk::{Outcome, Question};
use lull_vault_protocol::{MAX_LABEL, PcrPolicy, Refusal, Serial};

/// Stored files depend on it.
const LABEL: &str = "storage, under a label that is longer than any that a request can name";
const _: () = assert!(LABEL.len() > MAX_LABEL);

/// Takes an encoded [`Question`] to Linux. Returns the answer, which is empty if there is none.
pub type Disk<'a> = dyn FnMut(&[u8]) -> Vec<u8> + 'a;

/// One TEE's storage.
pub struct Storage<'a, 'b, F> {
    pub owner: &'a str,
    pub sealer: Sealer<'a, F>,
    pub disk: &'a mut Disk<'b>,
}

impl<F: Flash> Storage<'_, '_, F> {
    pub fn load(&mut self) -> Result<Vec<u8>, Refusal> {
        let latest = self.latest()?;
        // Counters that have guarded nothing yet may be new to the device.
        let is_new = latest.is_none_or(|serial| serial == 0);
        let file = match self.ask(None)? {
            (Outcome::Done, file) => file,
            (Outcome::NeverWritten, _) if is_new => return Ok(Vec::new()),
            _ => return Err(Refusal::StorageLost),
        };
        let mut opened = match self.sealer.unseal(LABEL, true, &file) {
            Err(Refusal::Damaged) if is_new => self.sealer.unseal(LABEL, false, &file),
            opened => opened,
        }?;
        opened.drain(..size_of::<Serial>());
        Ok(opened)
    }

    /// The old copy opens until the new one is durable, and the new one as soon as it is.
    pub fn save(&mut self, data: &[u8], random: &Secret) -> Result<(), Refusal> {
        let latest = self.latest()?;
        let file = self.sealer.seal(LABEL, &PcrPolicy::ANY, latest, data, random)?;
        if self.ask(Some(&file))?.0 != Outcome::Done {
            return Err(Refusal::Disk);
        }
        latest.map_or(Ok(()), |_| self.sealer.commit(LABEL, &file).map(drop))
    }

    /// The serial of the committed copy, if the machine has counters.
    fn latest(&self) -> Result<Option<Serial>, Refusal> {
        match self.sealer.account.latest(LABEL) {
            Err(Refusal::NoCounters) => Ok(None),
            serial => serial.map(Some),
        }
    }

    fn ask(&mut self, replacement: Option<&[u8]>) -> Result<(Outcome, Vec<u8>), Refusal> {
        let mut answer = (self.disk)(&Question { owner: self.owner, replacement }.encode());
        let outcome = Outcome::try_from(*answer.first().ok_or(Refusal::NoDisk)?);
        let outcome = outcome.ok().filter(|&outcome| outcome != Outcome::Failed);
        answer.remove(0);
        Ok((outcome.ok_or(Refusal::Disk)?, answer))
    }
}
