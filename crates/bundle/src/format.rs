//! The table that follows the loader. All numbers are little-endian.

use lull_abi::{Name, Region, VmSet};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

pub const MAGIC: [u8; 8] = *b"LULLBNDL";
pub const VERSION: u32 = 1;

/// In [`Header::flags`]: map Linux's RAM in 4 KiB pages.
pub const SMALL_PAGES: u16 = 1;

/// In [`Header::flags`]: [`Devices`](crate::Devices) follow the TEEs' entries.
pub const HAS_DEVICES: u16 = 2;

/// Stands in [`TeeEntry::address`] when the planner may choose.
pub const ANY_ADDRESS: u64 = u64::MAX;

/// Each [`Region`] is a range of the file.
#[derive(FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Header {
    pub magic: [u8; 8],
    pub version: u32,
    /// How many [`TeeEntry`]s follow.
    pub tee_count: u16,
    pub flags: u16,
    pub runtime: Region,
    pub cmdline: Region,
    pub initrd: Region,
    pub kernel: Region,
}

#[derive(FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct TeeEntry {
    pub name: Name,
    pub kind: u16,
    pub role: u16,
    pub watchdog_ms: u32,
    pub memory: u64,
    pub address: u64,
    pub callers: VmSet,
    pub shared_memory: u64,
    pub image: Region,
}

/// One follows the [`TeeEntry`]s for each of them that is an isolated Linux.
#[derive(FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct LinuxEntry {
    pub initrd: Region,
    pub cmdline: Region,
    pub cores: u64,
}
