//! Where a TEE's sealed file can be: on Linux's disk, or on the shelf in the vault's own flash.

use crate::ledger::Era;
use crate::storage::Place;
use alloc::vec::Vec;
use lull_counters::{Flash, Id, Shelf, ShelfError};
use lull_vault_protocol::disk::{Outcome, Question};
use lull_vault_protocol::{MAX_LABEL, Refusal};

const DISK_LABEL: &str = "storage, under a label that is longer than any that a request can name";
const SHELF_LABEL: &str =
    "the shelf, under a label that is longer than any that a request can name";
const _: () = assert!(DISK_LABEL.len() > MAX_LABEL && SHELF_LABEL.len() > MAX_LABEL);

/// Takes an encoded [`Question`] to Linux. Returns the answer, which is empty if there is none.
pub type Disk<'a> = dyn FnMut(&[u8]) -> Vec<u8> + 'a;

pub struct OnDisk<'a, 'b> {
    pub owner: &'a str,
    pub disk: &'a mut Disk<'b>,
}

impl OnDisk<'_, '_> {
    fn ask(&mut self, replacement: Option<&[u8]>) -> Result<(Outcome, Vec<u8>), Refusal> {
        let mut answer = (self.disk)(&Question { owner: self.owner, replacement }.encode());
        let outcome = Outcome::try_from(*answer.first().ok_or(Refusal::NoDisk)?);
        answer.remove(0);
        Ok((outcome.map_err(|_| Refusal::Disk)?, answer))
    }
}

impl Place for OnDisk<'_, '_> {
    const LABEL: &'static str = DISK_LABEL;
    const LOST: Refusal = Refusal::StorageLost;

    fn read(&mut self) -> Result<Option<Vec<u8>>, Refusal> {
        match self.ask(None)? {
            (Outcome::Done, file) => Ok(Some(file)),
            (Outcome::NeverWritten, _) => Ok(None),
            (Outcome::Lost, _) => Err(Self::LOST),
            (Outcome::Failed, _) => Err(Refusal::Disk),
        }
    }

    fn write(&mut self, file: &[u8]) -> Result<(), Refusal> {
        (self.ask(Some(file))?.0 == Outcome::Done).then_some(()).ok_or(Refusal::Disk)
    }
}

pub struct OnShelf<'a, F> {
    pub shelf: &'a mut Shelf<F>,
    pub id: Id,
    pub era: Era,
}

impl<F: Flash> Place for OnShelf<'_, F> {
    const LABEL: &'static str = SHELF_LABEL;
    const LOST: Refusal = Refusal::ShelfLost;

    fn read(&mut self) -> Result<Option<Vec<u8>>, Refusal> {
        self.shelf.read(&self.id).map_err(refusal)
    }

    fn write(&mut self, file: &[u8]) -> Result<(), Refusal> {
        self.shelf.write(&self.id, file, |id| self.era.has_outlived(id)).map_err(refusal)
    }
}

fn refusal(error: ShelfError) -> Refusal {
    match error {
        ShelfError::Version(_) => Refusal::SealFormat,
        ShelfError::Full => Refusal::ShelfFull,
        ShelfError::Flash(_) => Refusal::Flash,
    }
}
