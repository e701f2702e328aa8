//! Decides who owns which device, and builds the SMMU's tables to match.
//!
//! The loader runs this on the real machine. `cargo xtask check` runs it without PCI, which only
//! the machine itself can list.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod assign;
mod dma;
mod error;
mod gic;
pub mod pci;
mod watch;

pub use assign::assign;
pub use dma::{DmaTables, build_dma_tables, build_tables_for_linux_alone};
pub use error::{Error, Owned};
pub use gic::Gic;

use lull_abi::Region;
use lull_boards::Board;
use lull_plan::RegionSet;

/// What a machine has beside its cores.
#[derive(Clone, Debug)]
pub struct Machine<'a> {
    /// Its board.
    pub board: &'a Board,
    /// Its RAM.
    pub ram: RegionSet,
    /// Its interrupt controller.
    pub gic: Gic,
    /// Its PCI bus, if Lull can list it.
    pub pci: Option<pci::Bus>,
    /// What its device tree lists, if it has no board file.
    pub listed: Option<Listed>,
}

/// What a device tree gives Linux, in whole pages outside RAM.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Listed {
    /// The devices' registers.
    pub registers: RegionSet,
    /// Memory that is shared with the firmware.
    pub memory: RegionSet,
    /// Stands in for [`Board::first_doorbell`].
    pub first_doorbell: Option<u32>,
}

/// What the usual firmware of `board` offers of `size` bytes of RAM.
pub fn usual_ram(board: &Board, size: u64) -> RegionSet {
    let ram = RegionSet::from_iter([Region::new(board.ram_start, size)]);
    ram.without(&board.usual_holes.into()).without(&board.hidden_memory.into())
}
