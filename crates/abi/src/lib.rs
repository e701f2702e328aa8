//! What Lull and its guests agree on: calls, results, addresses and limits.
//!
//! Guests are built against these values, so they only ever gain entries.
//! `docs/reference/abi.md` describes them, and a test keeps the two in step.

#![no_std]
#![forbid(unsafe_code)]

mod boot_info;
mod call;
mod device;
pub mod isolated;
pub mod layout;
mod name;
pub mod pal;
mod region;
mod uart;
mod vm;
mod window;

pub use boot_info::{BootInfo, Measurements};
pub use call::{AbortKind, Function, LOG_CHUNK, Status, UID, VERSION};
pub use device::{DeviceInfo, DeviceName, Event};
pub use name::Name;
pub use region::Region;
pub use uart::Uart;
pub use vm::{ExitCause, Kind, State, VmId, VmSet};
pub use window::{Errand, Login};

/// One mebibyte.
pub const MIB: u64 = 1 << 20;
/// The smallest unit that can be mapped.
pub const PAGE: u64 = 4096;
/// The unit in which VMs own memory: one stage-2 block.
pub const BLOCK: u64 = 2 * MIB;
/// The most TEEs in one system.
pub const MAX_TEES: usize = 32;
/// The most VMs in one system: Linux and the TEEs.
pub const MAX_VMS: usize = MAX_TEES + 1;
/// The most OP-TEE instances: Linux's driver tells them apart by SMC and HVC alone.
pub const MAX_OPTEES: usize = 2;
/// The most TEEs that are an isolated Linux.
pub const MAX_LINUX_VMS: usize = 8;
/// The most cores that Lull runs on.
pub const MAX_CORES: usize = 16;
/// How many of them an isolated Linux can have, since it sees a GICv2.
pub const MAX_VCPUS: usize = 8;
/// The most devices that one TEE owns or watches.
pub const MAX_TEE_DEVICES: usize = 8;
/// The most devices that are assigned in one system, and the most watches.
pub const MAX_DEVICES: usize = 32;
/// The longest request or reply, in bytes.
pub const MAX_MESSAGE: usize = MIB as usize;
