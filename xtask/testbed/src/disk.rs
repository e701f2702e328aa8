//! Linux's disk, and the daemon that answers the vault from it.

use lull_vault_protocol::disk::{Outcome, Question};

/// The file that Linux keeps for the TEE, if there is one. It is sealed.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Storage(pub Option<Vec<u8>>);

/// A moment in a change to the storage.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Moment {
    /// The new file has not reached the disk.
    BeforeTheWrite,
    /// It has, and the vault has yet to retire the old one.
    AfterTheWrite,
}

#[derive(Default)]
pub(crate) struct Disk {
    pub storage: Storage,
    pub cut: Option<Moment>,
}

impl Disk {
    /// Gives nothing if the power goes.
    pub fn answer(&mut self, question: &[u8]) -> Option<Vec<u8>> {
        let question = Question::decode(question).expect("the vault has encoded it");
        let Some(file) = question.replacement else {
            let found = self.storage.0.as_ref();
            return Some(found.map_or(vec![Outcome::NeverWritten as u8], |file| {
                [&[Outcome::Done as u8], &file[..]].concat()
            }));
        };
        if self.cut != Some(Moment::BeforeTheWrite) {
            self.storage.0 = Some(file.into());
        }
        self.cut.take().is_none().then(|| vec![Outcome::Done as u8])
    }
}
