//! The devices that the manifest gives this TEE, or lets it watch.

use crate::machine::dsb;
use crate::{Error, boot_info};
use alloc::format;
use lull_abi::{DeviceInfo, PAGE, Region};

/// A device.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Device(&'static DeviceInfo);

impl Device {
    /// Every device of this TEE: those that it owns or borrows, then those that it watches.
    pub fn all() -> impl Iterator<Item = Self> {
        boot_info().devices.iter().filter(|info| info.name.get().is_some()).map(Self)
    }

    /// The device that `cargo xtask check` calls `name`.
    pub fn named(name: &str) -> Result<Self, Error> {
        let missing = || format!("the manifest gives `{}` no device `{name}`", crate::name());
        Self::all()
            .find(|device| device.name() == name)
            .ok_or_else(|| Error::with_code(Error::DENIED, missing()))
    }

    /// What the manifest calls it, such as `rtc` or `pci:03.0`.
    pub fn name(self) -> &'static str {
        self.0.name.get().unwrap_or_default()
    }

    /// A PCI device's vendor and device IDs.
    pub fn pci_id(self) -> Option<[u16; 2]> {
        Some(self.0.pci_id).filter(|&id| id != [0; 2])
    }

    /// Its registers: for a PCI device, those of BAR number `index`; for another, `index` is 0.
    pub fn registers(self, index: usize) -> Result<Registers, Error> {
        let range = self.0.registers.get(index).filter(|range| range.size > 0);
        let missing = || Error::new(format!("`{}` has no range of registers {index}", self.name()));
        range.copied().map(Registers).ok_or_else(missing)
    }

    /// The configuration space of a PCI device that this TEE borrows. It can only be read.
    pub fn configuration(self) -> Result<Registers, Error> {
        let mut known = Self::all().zip(boot_info().configurations);
        let found = known.find(|&(device, address)| device == self && address != 0);
        let missing = || Error::new(format!("`{}` is not a borrowed PCI device", self.name()));
        found.map(|(_, address)| Registers(Region::new(address, PAGE))).ok_or_else(missing)
    }

    pub(crate) fn interrupt(self) -> u32 {
        self.0.interrupt
    }
}

/// A range of device registers. Those of a watched device can only be read; a write is a fault.
///
/// No value written here can break Rust's rules, since a device reaches only
/// [`DmaBuffer`](crate::DmaBuffer)s, as long as the machine has an SMMU.
#[derive(Clone, Copy, Debug)]
pub struct Registers(Region);

/// The size of a register: `u8`, `u16`, `u32` or `u64`.
pub trait Width: Copy + sealed::Integer {}
impl<T: Copy + sealed::Integer> Width for T {}

mod sealed {
    pub trait Integer {}
    impl Integer for u8 {}
    impl Integer for u16 {}
    impl Integer for u32 {}
    impl Integer for u64 {}
}

impl Registers {
    /// The size of the range, in bytes.
    pub fn size(self) -> usize {
        self.0.size as usize
    }

    /// Reads a register. Later reads of a DMA buffer see what the device wrote before.
    ///
    /// # Panics
    ///
    /// If `offset` is misaligned or outside the range.
    pub fn read<T: Width>(self, offset: usize) -> T {
        // SAFETY: the register is mapped and aligned, and any bits are a valid integer.
        let value = unsafe { self.locate::<T>(offset).read_volatile() };
        dsb();
        value
    }

    /// Writes a register, and panics like [`Self::read`].
    pub fn write<T: Width>(self, offset: usize, value: T) {
        // SAFETY: the register is mapped and aligned, and is not memory that Rust uses.
        unsafe { self.locate::<T>(offset).write_volatile(value) };
        dsb();
    }

    /// Writes `values` side by side from `offset` on, as for a frame buffer. It panics like [`Self::read`].
    pub fn write_run<T: Width>(self, offset: usize, values: impl ExactSizeIterator<Item = T>) {
        let Some(last) = values.len().checked_sub(1) else { return };
        let first = self.locate::<T>(offset);
        self.locate::<T>(offset.saturating_add(last.saturating_mul(size_of::<T>())));
        for (index, value) in (0..=last).zip(values) {
            // SAFETY: as above, for the first and the last register and so for those between.
            unsafe { first.add(index).write_volatile(value) };
        }
        dsb();
    }

    #[track_caller]
    fn locate<T>(self, offset: usize) -> *mut T {
        let register =
            Region::new(self.0.start.saturating_add(offset as u64), size_of::<T>() as u64);
        let is_usable = self.0.contains(register) && register.start.is_multiple_of(register.size);
        assert!(is_usable, "there is no {}-byte register at {offset:#x}", register.size);
        register.start as *mut T
    }
}
