//! The counters as this boot sees them.
//!
//! No counter is removed while a key that leads to it can exist. What is sealed under a temporary
//! secret goes with its boot, so such a boot's counters have IDs by which the next one knows to drop them.

use crate::secret::{Secret, derive};
use lull_abi::BootInfo;
use lull_counters::{Class, Counters, Error, Flash, Id};
use lull_vault_protocol::Refusal;

/// How the ID of a temporary counter starts. 8 bytes that tell its boot come next.
const TEMPORARY: &[u8; 8] = b"one boot";

/// How each ID starts in this boot, if the secret is temporary.
#[derive(Clone, Copy)]
pub struct Era(Option<[u8; 16]>);

impl Era {
    pub fn of(boot: &BootInfo) -> Self {
        Self((boot.flags & BootInfo::TEMPORARY_SECRET != 0).then(|| {
            let this_boot = derive(&boot.key, "boot", &[&boot.seed]);
            core::array::from_fn(|index| *TEMPORARY.get(index).unwrap_or(&this_boot[index]))
        }))
    }

    pub fn id(self, name: &Secret) -> Id {
        let mut id = **name;
        if let Some(prefix) = self.0 {
            id[..prefix.len()].copy_from_slice(&prefix);
        }
        id
    }

    /// Whether `id` is an earlier boot's, whose secret was temporary.
    pub fn has_outlived(self, id: &Id) -> bool {
        id.starts_with(TEMPORARY) && !self.0.is_some_and(|prefix| id.starts_with(&prefix))
    }
}

pub struct Ledger<F> {
    counters: Result<Counters<F>, Refusal>,
    pub era: Era,
}

impl<F: Flash> Ledger<F> {
    pub fn new(boot: &BootInfo, mut counters: Result<Counters<F>, Refusal>) -> Self {
        let era = Era::of(boot);
        if let Ok(counters) = &mut counters {
            counters.forget(|class, id| class != Class::Boot && era.has_outlived(id));
        }
        Self { counters, era }
    }

    pub fn read(&self, class: Class, name: &Secret) -> Result<u64, Refusal> {
        Ok(self.counters()?.read(class, &self.era.id(name)))
    }

    pub fn raise(&mut self, class: Class, name: &Secret, value: u64) -> Result<(), Refusal> {
        self.raise_id(class, &self.era.id(name), value)
    }

    /// The loader's counter for the bundles of `signer`, which depends on no secret.
    pub fn read_version(&self, signer: &Id) -> Result<u64, Refusal> {
        Ok(self.counters()?.read(Class::Boot, signer))
    }

    pub fn raise_version(&mut self, signer: &Id, value: u64) -> Result<(), Refusal> {
        self.raise_id(Class::Boot, signer, value)
    }

    fn raise_id(&mut self, class: Class, id: &Id, value: u64) -> Result<(), Refusal> {
        let counters = self.counters.as_mut().map_err(|refusal| *refusal)?;
        counters.raise(class, id, value).map_err(|error| match error {
            Error::Full { .. } => Refusal::CountersFull,
            _ => Refusal::Flash,
        })
    }

    /// How many more counters `class` can have, and how many in all.
    pub fn room(&self, class: Class) -> Result<(usize, usize), Refusal> {
        let counters = self.counters()?;
        let quota = counters.quota(class);
        Ok((quota.saturating_sub(counters.used(class)), quota))
    }

    fn counters(&self) -> Result<&Counters<F>, Refusal> {
        self.counters.as_ref().map_err(|refusal| *refusal)
    }
}
