//! The machine that an isolated Linux sees. Its device tree says the same.
//!
//! Its memory, window and devices are where [`layout`](crate::layout) has any TEE's.

use crate::layout::MEMORY;
use crate::{BLOCK, MIB, PAGE, Region};

/// The distributor of its emulated GICv2.
pub const GIC_DISTRIBUTOR: Region = Region::new(0x0080_0000, PAGE);
/// That GIC's CPU interface.
pub const GIC_CPU_INTERFACE: Region = Region::new(0x0081_0000, 2 * PAGE);
/// An SBSA UART that writes to its log.
pub const CONSOLE: Region = Region::new(0x0082_0000, PAGE);

/// The start of its private memory, which stands in for a PCI bus's configuration space.
pub const PCI_CONFIGURATION: Region = Region::new(MEMORY, MIB);
/// The room for its device tree. Its RAM starts here.
pub const TREE: Region = Region::new(PCI_CONFIGURATION.end(), 8 * PAGE);
/// Its kernel is loaded at this address plus the kernel's `text_offset`.
pub const KERNEL_BASE: u64 = MEMORY + BLOCK;

/// The interrupt of the virtual timer.
pub const TIMER_INTERRUPT: u32 = 27;
/// The interrupt that [`Function::Notify`](crate::Function::Notify) raises.
pub const DOORBELL_INTERRUPT: u32 = 32;
/// The console's interrupt, which is never raised.
pub const CONSOLE_INTERRUPT: u32 = 33;
/// The interrupt of its first device. Those of the others follow.
pub const FIRST_DEVICE_INTERRUPT: u32 = 34;
