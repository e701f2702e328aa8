//! What the runtime knows about devices.

use lull_abi::{DeviceName, MAX_DEVICES, MAX_VMS, Region};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The most PCI functions in a machine.
pub const MAX_STREAMS: usize = 128;
/// Room for the manifest's watches, one for each assigned device, and those of the GIC and PCI.
pub const MAX_WATCHES: usize = 3 * MAX_DEVICES;

/// Registers that Linux cannot write freely. Unused entries of each list are zeros.
#[derive(Clone, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Watched {
    /// The pages that Linux can only read. EL2 maps them for writing.
    pub pages: [Region; MAX_WATCHES],
    /// The rules. A write to those pages is made if every rule that it touches allows it.
    pub watches: [Watch; MAX_WATCHES],
    /// The PCI addresses that are kept for the TEEs' devices.
    pub pci_reserved: Region,
}

/// A rule for some registers.
#[derive(
    Clone, Copy, Debug, Default, Eq, PartialEq, FromBytes, Immutable, IntoBytes, KnownLayout,
)]
#[repr(C)]
pub struct Watch {
    /// The registers, in whole 32-bit words.
    pub registers: Region,
    /// Their device, for the log.
    pub device: DeviceName,
    /// Where that device starts.
    pub base: u64,
    /// The bits that Linux must write as they are in `fixed_value`.
    pub fixed_bits: u32,
    /// See `fixed_bits`.
    pub fixed_value: u32,
    /// [`Watch::DENY`], [`Watch::FILTER`] or [`Watch::PCI_CONFIGURATION`].
    pub kind: u32,
    /// The TEE that must also allow each write; 0 for none.
    pub watcher: u16,
    /// The device's place in that TEE's list.
    pub watchers_index: u16,
}

impl Watch {
    /// No write is made.
    pub const DENY: u32 = 0;
    /// A write is made if it keeps to the fixed bits, and the watcher agrees.
    pub const FILTER: u32 = 1;
    /// A write is made if it leaves the TEEs' PCI devices undisturbed.
    pub const PCI_CONFIGURATION: u32 = 2;
}

/// The SMMU, or zeros. EL2 maps all of these addresses.
#[derive(Clone, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Smmu {
    /// Its registers.
    pub registers: Region,
    /// Its stream table.
    pub stream_table: Region,
    /// Its event queue.
    pub events: Region,
    /// The stage-2 table of each VM's devices; 0 if it has none.
    pub roots: [u64; MAX_VMS],
    /// The devices that were there at boot, then entries without a name.
    pub streams: [Stream; MAX_STREAMS],
}

/// A device that can do DMA.
#[derive(
    Clone, Copy, Debug, Default, Eq, PartialEq, FromBytes, Immutable, IntoBytes, KnownLayout,
)]
#[repr(C)]
pub struct Stream {
    /// What the log calls its device.
    pub name: DeviceName,
    /// Its vendor and device IDs.
    pub pci_id: [u16; 2],
    /// Its stream ID: the bus, slot and function.
    pub id: u16,
    /// The VM whose memory it sees. A borrower's sees Linux's once it has been given back.
    pub owner: u16,
}

/// A PCI function that passes between Linux and a borrower, which holds it at boot.
#[derive(
    Clone, Copy, Debug, Default, Eq, PartialEq, FromBytes, Immutable, IntoBytes, KnownLayout,
)]
#[repr(C)]
pub struct Loan {
    /// The page of its configuration space, which Linux's stage 2 leaves out.
    pub page: u64,
    /// Its BARs while it is lent: addresses that only the borrower maps.
    pub bars: [u32; 6],
    /// Its slot and function number.
    pub function: u32,
    /// The TEE; 0 in an unused entry.
    pub borrower: u32,
}
