//! Reads the firmware's device tree, and builds each Linux's from what that Linux owns.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod blob;
mod bus;
mod console;
mod hardware;
mod isolated;
mod keepers;
mod linux;
mod listed;
mod pci;
mod protection;
mod this_boot;
mod tree;

pub use bus::Bus;
pub use console::find_console;
pub use hardware::{Gic, Hardware, Start, find_board, find_initrd, has_psci};
pub use isolated::isolated_tree;
pub use linux::{Chosen, linux_tree};
pub use protection::{Dma, withheld_devices};
pub use this_boot::ThisBoot;
pub use tree::{Node, Tree};

use lull_abi::MAX_CORES;

/// Why a machine's tree is of no use.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("the firmware passed no device tree, or a damaged one")]
    NotATree,
    #[error("the firmware's device tree has no usable {0}")]
    Missing(&'static str),
    #[error("the machine has {0} cores, and Lull runs on at most {MAX_CORES}")]
    TooManyCores(usize),
    #[error("the firmware has no PSCI, and Lull cannot reset this board without it")]
    NoReset,
    #[error("the firmware's device tree has the GIC's registers inside RAM")]
    GicInRam,
}
