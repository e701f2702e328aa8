//! Keeps a device from booting an older bundle than it has confirmed from the same owner.

use crate::console::say;
use crate::error::Error;
use crate::memory::Memory;
use crate::trial;
use lull_abi::{BootInfo, Region, VmId};
use lull_arch::dsb;
use lull_boards::Board;
use lull_bundle::{Contents, Label, Rank, Role};
use lull_counters::{Bus, Cfi, Class, Counters};
use lull_paging::Access;

/// The highest rank that this device has confirmed from each owner.
pub struct Versions(Option<Counters<Cfi<Chip>>>);

impl Versions {
    /// Refuses a downgrade, and a revoked key.
    pub fn check(memory: &mut Memory, board: &Board, bundle: &Label) -> Result<Self, Error> {
        let Some(flash) = board.counter_flash else {
            say!("warning: this board has no flash for counters, so older bundles boot too");
            return Ok(Self(None));
        };
        memory.map(flash, Access::Device)?;
        let chip = Cfi::new(Chip(flash)).map_err(lull_counters::Error::from)?;
        let versions = Self(Some(Counters::open(chip)?));
        bundle.rank.check(versions.confirmed(bundle).unwrap_or_default())?;
        Ok(versions)
    }

    /// What the owner of `bundle` has had confirmed, if there are counters.
    pub fn confirmed(&self, bundle: &Label) -> Option<Rank> {
        Some(Rank::of_counter(self.0.as_ref()?.read(Class::Boot, &bundle.signer)))
    }

    /// For [`BootInfo::flags`].
    pub fn flags(&self) -> u32 {
        if self.0.is_some() { 0 } else { BootInfo::NO_COUNTERS }
    }

    /// Shuts out what is below `bundle`, unless Linux can have the vault do that once all is well.
    pub fn raise(self, bundle: &Label, contents: &Contents) -> Result<(), Error> {
        let mut vaults = contents.tees.iter().filter(|tee| tee.role == Role::Vault);
        let is_left_to_linux = vaults.any(|vault| vault.callers.contains(VmId::LINUX));
        match self.0 {
            Some(mut counters) if !is_left_to_linux && !trial::is_running() => {
                Ok(counters.raise(Class::Boot, &bundle.signer, bundle.rank.counter())?)
            }
            _ => Ok(()),
        }
    }
}

/// The flash's sectors, which are mapped.
struct Chip(Region);

impl Chip {
    fn word(&self, offset: usize) -> *mut u32 {
        assert!((offset as u64) < self.0.size && offset.is_multiple_of(size_of::<u32>()));
        (self.0.start + offset as u64) as *mut u32
    }
}

impl Bus for Chip {
    fn read(&mut self, offset: usize) -> u32 {
        // SAFETY: the word is mapped, and no VM runs yet.
        unsafe { self.word(offset).read_volatile() }
    }

    fn write(&mut self, offset: usize, value: u32) {
        // SAFETY: as above.
        unsafe { self.word(offset).write_volatile(value) };
        dsb();
    }
}
