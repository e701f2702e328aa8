//! Why devices cannot be shared out as a manifest asks.

use alloc::string::String;
use core::fmt;
use lull_abi::{DeviceName, MAX_TEE_DEVICES, MIB, layout};
use lull_handoff::MAX_STREAMS;

use crate::pci::{MAX_BUSES, RESERVED_SIZE};

/// A device and the name of its owner.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Owned {
    /// The device.
    pub device: DeviceName,
    /// Its owner.
    pub owner: String,
}

impl fmt::Display for Owned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` of `{}`", self.device, self.owner)
    }
}

/// Why devices cannot be shared out as a manifest asks.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("the machine has no device `{0}`")]
    Unknown(DeviceName),
    #[error("`{}` is assigned to both `{}` and `{second}`", .first.device, .first.owner)]
    AssignedTwice { first: Owned, second: String },
    #[error("{0} shares a page with {1}")]
    SharedPage(Owned, Owned),
    #[error("{0} shares interrupt {2} with {1}")]
    SharedInterrupt(Owned, Owned, u32),
    #[error("{0} shares a slot with {1}")]
    SharedSlot(Owned, Owned),
    #[error("`{0}` is a bridge or lies behind one, so it cannot be assigned")]
    NotAnEndpoint(DeviceName),
    #[error("`{0}` cannot be assigned, since no SMMU would confine its DMA")]
    Unconfined(DeviceName),
    #[error("`{0}` cannot be borrowed, since it is no PCI device")]
    CannotLend(DeviceName),
    #[error("{0} is one too many: a TEE has up to {MAX_TEE_DEVICES} devices, in {size} MiB of registers", size = layout::DEVICES.size / MIB)]
    TooMuch(Owned),
    #[error("`{0}` does not fit in the {size} MiB of PCI addresses that are kept for TEEs", size = RESERVED_SIZE / MIB)]
    NoPciAddresses(DeviceName),
    #[error("Linux's `{0}` has a BAR of over {size} MiB, which could cover a TEE's device", size = RESERVED_SIZE / MIB)]
    HugeBar(DeviceName),
    #[error("{0} cannot be watched, since Linux does not own it")]
    WatchOnAssigned(Owned),
    #[error("the watch at {offset:#x} reaches past the {size:#x} bytes of `{device}`")]
    WatchOutside { device: DeviceName, offset: u32, size: u64 },
    #[error("the page of `{device}` is reported to both `{first}` and `{second}`")]
    TwoWatchers { device: DeviceName, first: String, second: String },
    #[error(
        "the virtio device `{0}` would bypass the SMMU; give it iommu_platform=on,disable-legacy=on"
    )]
    BypassesSmmu(DeviceName),
    #[error("the machine has more than {MAX_BUSES} PCI buses or {MAX_STREAMS} PCI functions")]
    TooManyFunctions,
    #[error("the firmware has not numbered the PCI buses depth first and without gaps")]
    FirmwareBusNumbers,
    #[error("the device tree leaves no interrupts free, and an isolated Linux needs one")]
    NoDoorbell,
}
