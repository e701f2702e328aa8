//! Keeps a device from booting an older bundle than it has booted from the same signer.

use crate::console::say;
use crate::error::Error;
use crate::memory::Memory;
use lull_abi::{BootInfo, Measurements, Region};
use lull_arch::dsb;
use lull_boards::Board;
use lull_counters::{Bus, Cfi, Class, Counters};
use lull_paging::Access;

/// The highest security version that this device has booted from each signer.
pub struct Versions(Option<Counters<Cfi<Chip>>>);

impl Versions {
    /// Refuses a downgrade.
    pub fn check(memory: &mut Memory, board: &Board, bundle: &Measurements) -> Result<Self, Error> {
        let Some(flash) = board.counter_flash else {
            say!("warning: this board has no flash for counters, so older bundles boot too");
            return Ok(Self(None));
        };
        memory.map(flash, Access::Device)?;
        let chip = Cfi::new(Chip(flash)).map_err(lull_counters::Error::from)?;
        let counters = Counters::open(chip)?;
        let (offered, least) =
            (bundle.security_version, counters.read(Class::Boot, &bundle.signer));
        if offered < least {
            return Err(Error::Downgrade { offered, least });
        }
        Ok(Self(Some(counters)))
    }

    /// For [`BootInfo::flags`].
    pub fn flags(&self) -> u32 {
        if self.0.is_some() { 0 } else { BootInfo::NO_COUNTERS }
    }

    /// Shuts out the versions below this bundle's, for good.
    pub fn raise(self, bundle: &Measurements) -> Result<(), Error> {
        let Some(mut counters) = self.0 else { return Ok(()) };
        Ok(counters.raise(Class::Boot, &bundle.signer, bundle.security_version)?)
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
