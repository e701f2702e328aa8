//! Each way in which a boot can fail.

use alloc::string::String;
use lull_abi::{DeviceName, Region};
use lull_keys::device_file;
use lull_paging::PHYSICAL_BITS;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this core has {0}, which Lull does not support")]
    UnsupportedExtension(&'static str),
    #[error("this core lacks {PHYSICAL_BITS}-bit physical addresses or 4 KiB pages")]
    UnsupportedCore,
    #[error("a kernel in the bundle uses {0} KiB pages, which this core lacks")]
    UnsupportedPages(u64),
    #[error("the boot core, {0:#x}, is not in the device tree")]
    UnlistedCore(u64),
    #[error("the bundle holds no Linux, so UEFI must start it")]
    NeedsUefi,
    #[error("the firmware has a TPM of its own; turn that off, or take Lull's out of the manifest")]
    SecondTpm,
    #[error("no next loader can be started: {0}")]
    NoNextLoader(String),
    #[error("cannot read the boot volume: {0}")]
    Unreadable(String),
    #[error("UEFI's memory map is larger than 64 KiB")]
    MemoryMapTooLarge,
    #[error("UEFI will not reserve the memory at {0}")]
    NotReserved(Region),
    #[error("UEFI will not let go of {0}, which the manifest gives to a TEE")]
    DeviceInUse(DeviceName),
    #[error("the bundle lies at {0}, which is not all free RAM")]
    BundleMisplaced(Region),
    #[error("core {0:#x} has no GIC redistributor")]
    NoRedistributor(u64),
    #[error("the firmware left the GIC's LPIs on, with tables in memory that Lull cannot move")]
    LpisEnabled,
    #[error("the SMMU does not answer")]
    SmmuSilent,
    #[error("the device secret has {0} bytes, and must have 32")]
    DeviceSecretSize(u32),
    #[error(
        "the firmware does not say whether the OTP has a key; use the start4.elf that `image` writes, without lock_device_private_key in config.txt"
    )]
    OtpWithheld,
    #[error(
        "the firmware cannot lock the OTP's key against Linux; use the start4.elf that `image` writes"
    )]
    OtpUnlocked,
    #[error("the secret's file, {name}, {0}; put back a copy, or start anew with `flash --erase`", name = device_file::NAME)]
    DeviceFile(device_file::Error),
    #[error(
        "there is no entropy to make keys from; the firmware must give an rng-seed, or pass the {name} that one boot without Lull makes on HiKey", name = device_file::NAME
    )]
    NoEntropy,
    #[error("the bundle's runtime is damaged, or too large for the hypervisor's memory")]
    BadRuntime,
    #[error("the TEEs' memory is in too many pieces; fix fewer of their addresses")]
    TooManyPieces,
    #[error("the machine has too many ranges of registers to watch")]
    TooManyWatches,
    #[error("the device tree of `{0}` is too large")]
    TreeTooLarge(String),
    #[error("`{tee}` cannot have core {core}: the machine lacks it, or boots on it")]
    UnavailableCore { tee: String, core: usize },
    #[error(transparent)]
    Outdated(#[from] lull_bundle::Outdated),
    #[error("cannot guard the bundle's security version: {0}")]
    Counters(#[from] lull_counters::Error),
    #[error(transparent)]
    Bundle(#[from] lull_bundle::Error),
    #[error(transparent)]
    Tree(#[from] lull_devicetree::Error),
    #[error(transparent)]
    Devices(#[from] lull_devices::Error),
    #[error(transparent)]
    Plan(#[from] lull_plan::Error),
    #[error(transparent)]
    Paging(#[from] lull_paging::Error),
}
