//! A PCI bus with memory-mapped configuration space.
//!
//! A function's ID is its bus, slot and function number, and is its stream ID too.

mod firmware;
mod scan;
mod share;
mod stand_in;
mod virtio;

pub use firmware::{Setting, restore, survey};
pub use scan::{ConfigSpace, enable_assigned, scan};

use alloc::{format, vec::Vec};
use lull_abi::{DeviceName, MIB, PAGE, Region};
use lull_plan::{Io, TeeDevice};

/// The most buses that Lull numbers.
pub const MAX_BUSES: u16 = 16;
/// How much of the 32-bit window is kept from Linux once a TEE has a PCI device. It is aligned to
/// its size, so a BAR that is no larger can overlap it only by pointing into it.
pub const RESERVED_SIZE: u64 = 256 * MIB;

pub(crate) const FUNCTIONS_IN_SLOT: u16 = 8;
const FUNCTIONS_ON_BUS: u16 = 256;

/// A host bridge, as the firmware's tree describes it.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Host {
    /// Its configuration space, from bus 0 on.
    pub config: Region,
    /// Its window of 32-bit memory, at the same addresses for PCI and for the cores.
    pub memory: Region,
    /// The GIC interrupt of INTA to INTD, for each slot of the root bus.
    pub interrupts: [[Option<u32>; 4]; 32],
    /// Whether all of its DMA goes through an SMMU that Lull drives.
    pub is_confined: bool,
}

/// A host bridge with all that is behind it.
#[derive(Clone, Debug)]
pub struct Bus {
    /// The bridge.
    pub host: Host,
    /// What [`scan`] found.
    pub functions: Vec<Function>,
}

/// One function.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Function {
    /// Its bus, slot and function number.
    pub id: u16,
    /// Its vendor and device IDs.
    pub pci_id: [u16; 2],
    /// Its class and revision, as configuration space has them.
    pub class: u32,
    /// Its subsystem's vendor and device IDs, likewise.
    pub subsystem: u32,
    /// Whether it is a bridge of any kind, the host bridge included.
    pub is_bridge: bool,
    /// The GIC interrupt that its pin leads to.
    pub interrupt: Option<u32>,
    /// The size of each memory BAR; 0 for the others.
    pub bars: [u64; 6],
    /// Whether it is a virtio device that would use physical addresses, whatever the SMMU says.
    pub bypasses_smmu: bool,
}

impl Bus {
    /// The functions that TEEs own or borrow.
    pub fn assigned<'a>(
        &'a self,
        io: &'a Io,
    ) -> impl Iterator<Item = (&'a Function, &'a TeeDevice)> {
        self.functions.iter().filter_map(|function| {
            let own = io.devices.iter().find(|device| device.info.name == name(function.id));
            own.map(|device| (function, device))
        })
    }

    /// A bus with the functions `ids` and nothing else known, for checking a manifest off the machine.
    pub fn assuming(ids: impl Iterator<Item = u16>) -> Self {
        let config = Region::new(0, u64::from(MAX_BUSES * FUNCTIONS_ON_BUS) * PAGE);
        let functions = ids.map(|id| Function { id, ..Function::default() }).collect();
        Self { host: Host { config, is_confined: true, ..Host::default() }, functions }
    }
}

impl Host {
    /// The page of a function's configuration space.
    pub fn config_page(&self, id: u16) -> Region {
        Region::new(self.config.start + u64::from(id) * PAGE, PAGE)
    }
}

/// `pci:SLOT.FUNCTION` on the root bus, and `pci:BUS:SLOT.FUNCTION` on others, in hexadecimal.
pub fn name(id: u16) -> DeviceName {
    let (bus, function) = (id / FUNCTIONS_ON_BUS, id % FUNCTIONS_IN_SLOT);
    let slot = id % FUNCTIONS_ON_BUS / FUNCTIONS_IN_SLOT;
    let text = match bus {
        0 => format!("pci:{slot:02x}.{function}"),
        _ => format!("pci:{bus:02x}:{slot:02x}.{function}"),
    };
    DeviceName::new(&text).unwrap_or_default()
}

/// The ID of the function on the root bus that `text` names. It may be spelled as `lspci` or QEMU
/// do: `pci:0000:00:05.0`, `pci:00:05.0`, `pci:05.0` and `pci:5` are the same.
pub fn parse_name(text: &str) -> Option<u16> {
    let mut fields = text.strip_prefix("pci:")?.rsplit(':');
    let last = fields.next()?;
    let (slot, function) = last.split_once('.').unwrap_or((last, "0"));
    let number =
        |digits: &str| u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'));
    let (slot, function) = (number(slot)?, number(function)?);
    let is_on_root_bus =
        fields.clone().count() <= 2 && fields.all(|field| number(field) == Some(0));
    let exists = slot < FUNCTIONS_ON_BUS / FUNCTIONS_IN_SLOT && function < FUNCTIONS_IN_SLOT;
    (is_on_root_bus && exists).then(|| slot * FUNCTIONS_IN_SLOT + function)
}
