//! Who owns what lies outside RAM. `lull-devices` decides it.

use crate::{Grant, RegionSet};
use alloc::{collections::BTreeSet, vec::Vec};
use lull_abi::{DeviceInfo, Region, VmId};
use lull_handoff::{Loan, Stream, Watch};

/// Who owns what lies outside RAM. Sets hold whole pages.
#[derive(Clone, Debug, Default)]
pub struct Io {
    /// The registers that Linux may read.
    pub linux: RegionSet,
    /// The part of those whose writes trap.
    pub watched: RegionSet,
    /// The rules for those writes.
    pub watches: Vec<Watch>,
    /// Pages of `watched` at which Linux sees another page: the TEEs' PCI functions, as absent.
    pub disguises: Vec<Grant>,
    /// Memory that Linux shares with the firmware, such as a frame buffer.
    pub firmware_memory: RegionSet,
    /// The firmware's code outside RAM, if the firmware goes on running at EL1.
    pub firmware_code: RegionSet,
    /// The devices that TEEs own or watch.
    pub devices: Vec<TeeDevice>,
    /// The PCI addresses that are kept for the TEEs' devices.
    pub pci_reserved: Region,
    /// Every device that can do DMA through the SMMU.
    pub streams: Vec<Stream>,
    /// The PCI functions that TEEs borrow. Even reading their configuration space traps.
    pub loans: Vec<Loan>,
    /// The interrupt by which each isolated Linux rings the main one.
    pub doorbells: Vec<(VmId, u32)>,
}

/// A device that a TEE owns or watches.
#[derive(Clone, Debug)]
pub struct TeeDevice {
    /// The TEE.
    pub tee: VmId,
    /// What it is told.
    pub info: DeviceInfo,
    /// The registers.
    pub grants: Vec<Grant>,
    /// The configuration space that an isolated Linux would see; empty unless it is a PCI function.
    pub configuration: Vec<u32>,
    /// Where a borrower can read the real one; 0 for any other TEE.
    pub configuration_address: u64,
}

impl Io {
    /// Whether Linux can use a device at `region`.
    pub fn is_linuxs(&self, region: Region) -> bool {
        self.linux.contains(region) || self.firmware_memory.contains(region)
    }

    /// The devices of `tee`, in the order of its `BootInfo`.
    pub fn devices_of(&self, tee: VmId) -> impl Iterator<Item = &TeeDevice> {
        self.devices.iter().filter(move |device| device.tee == tee)
    }

    /// The interrupts of the devices that `tee` owns, each once and in order.
    pub fn interrupts_of(&self, tee: VmId) -> Vec<u32> {
        let ids = self.devices_of(tee).map(|device| device.info.interrupt);
        ids.filter(|&id| id != 0).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The interrupt by which `vm` rings the main Linux, if it is an isolated Linux.
    pub fn doorbell_of(&self, vm: VmId) -> Option<u32> {
        self.doorbells.iter().find(|(owner, _)| *owner == vm).map(|&(_, interrupt)| interrupt)
    }

    /// The functions that `tee` borrows.
    pub fn loans_of(&self, tee: VmId) -> impl Iterator<Item = &Loan> {
        self.loans.iter().filter(move |loan| u64::from(loan.borrower) == tee.number())
    }

    /// Whether `vm` ever holds a device that can do DMA.
    pub fn has_dma(&self, vm: VmId) -> bool {
        let lends = vm == VmId::LINUX && !self.loans.is_empty();
        lends || self.streams.iter().any(|stream| u64::from(stream.owner) == vm.number())
    }
}
