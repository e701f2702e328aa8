//! Decides who owns which memory.
//!
//! The loader and `cargo xtask check` run the same function, so the printed map is the one that
//! boots. Everything but Linux is packed at the top of RAM, in whole 2 MiB blocks, except that the
//! hypervisor stays where firmware will start a core.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod copies;
mod io;
mod region_set;
mod stage2;

pub use copies::LinuxCopies;
pub use io::{Io, TeeDevice};
pub use region_set::RegionSet;
pub use stage2::Grant;

use alloc::{string::String, vec::Vec};
use lull_abi::{BLOCK, Kind, MIB, PAGE, Region, VmId, layout};
use lull_bundle::TeeEntry;

/// What Linux must be left with, beyond the memory that it is loaded in.
pub const MIN_LINUX_MEMORY: u64 = 128 * MIB;

/// With more RAM than this, Linux's stage-2 and SMMU tables outgrow the hypervisor's first block.
const LARGE_MACHINE: u64 = 16 * 1024 * MIB;

/// The firmware starts and resumes every core at the hypervisor's first byte. HiKey's TF-A refuses
/// any address outside this range, however much RAM the board has.
const ENTRY_POINTS: Region = Region::between(BLOCK, 1024 * MIB);

/// A machine's memory before anything is given out.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// All RAM that the firmware offers.
    pub ram: RegionSet,
    /// RAM that can only go to Linux: the bundle, and what the firmware has reserved.
    pub occupied: RegionSet,
    /// Whether Linux's RAM is to be mapped in 4 KiB pages, which takes more tables.
    pub small_pages: bool,
}

/// Who owns what.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Plan {
    /// The runtime with its stacks, logs and page tables.
    pub hypervisor: Region,
    /// The protected copies from which TEEs are restarted.
    pub images: Region,
    /// Each TEE's place, in the manifest's order.
    pub tees: Vec<Placement>,
    /// The only memory that has two owners.
    pub windows: Vec<Window>,
    /// The rest.
    pub linux: RegionSet,
    /// Whether Linux's RAM is mapped in 4 KiB pages.
    pub small_pages: bool,
}

/// Where one TEE is.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Placement {
    /// Its private memory.
    pub memory: Region,
    /// The page of its `BootInfo`, inside [`Plan::images`].
    pub boot_info: u64,
    /// The copy of its image, inside [`Plan::images`].
    pub image: Region,
    /// The copies of the other parts of an isolated Linux, there too.
    pub linux: Option<LinuxCopies>,
}

/// Memory that a caller shares with a TEE.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Window {
    /// Who sends requests.
    pub caller: VmId,
    /// Who answers them.
    pub service: VmId,
    /// Where it is.
    pub memory: Region,
}

/// Why a system does not fit a machine. Sizes are in bytes.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("`{tee}` is placed at {wanted}, which does not start on a 2 MiB boundary")]
    Misaligned { tee: String, wanted: Region },
    #[error("`{tee}` is placed at {wanted}, which is not all RAM")]
    OutsideRam { tee: String, wanted: Region },
    #[error("`{tee}` is placed at {wanted}, which the boot image or the firmware occupies")]
    Occupied { tee: String, wanted: Region },
    #[error("`{tee}` is placed at {wanted}, which overlaps `{other}`")]
    Overlap { tee: String, wanted: Region, other: String },
    #[error("`{tee}` needs {} MiB in one piece, and the largest free piece is {} MiB", .size / MIB, .largest / MIB)]
    NoRoom { tee: String, size: u64, largest: u64 },
    #[error("no room is left for the hypervisor and its copies of the TEEs' images")]
    NoRoomForHypervisor,
    #[error(
        "the shared memory of `{tee}` would lie at {window}, where `{tee}` sees its own memory"
    )]
    SharedMemoryTooLow { tee: String, window: Region },
    #[error("Linux is left with {} MiB beside its boot image, and needs {} MiB", .left / MIB, MIN_LINUX_MEMORY / MIB)]
    LinuxTooSmall { left: u64 },
}

/// Places `tees` and the hypervisor in `machine`.
pub fn plan(machine: &Machine, tees: &[TeeEntry]) -> Result<Plan, Error> {
    let mut free = machine.ram.without(&machine.occupied).rounded_in(BLOCK);
    reserve_fixed(machine, tees, &mut free)?;

    let hypervisor = place_hypervisor(machine, &free).ok_or(Error::NoRoomForHypervisor)?;
    free.remove(hypervisor);
    let images_size = copies::place(tees, 0).1.next_multiple_of(BLOCK);
    let images = free.take_highest(images_size).ok_or(Error::NoRoomForHypervisor)?;

    // Windows go first, so that OP-TEE's lie as high as they can.
    let mut windows = Vec::new();
    for (service, tee) in VmId::tees().zip(tees) {
        for caller in tee.callers.iter() {
            windows.push(Window { caller, service, memory: take_window(&mut free, tee)? });
        }
    }

    let (mut placements, _) = copies::place(tees, images.start);
    for (tee, placement) in tees.iter().zip(&mut placements) {
        placement.memory = match fixed_memory(tee) {
            Some(memory) => memory,
            None => take(&mut free, tee, tee.memory)?,
        };
    }

    let taken: RegionSet = [hypervisor, images]
        .into_iter()
        .chain(placements.iter().map(|tee| tee.memory))
        .chain(windows.iter().map(|window| window.memory))
        .collect();
    let linux = machine.ram.without(&taken);
    let left = linux.without(&machine.occupied).size();
    if left < MIN_LINUX_MEMORY {
        return Err(Error::LinuxTooSmall { left });
    }
    let small_pages = machine.small_pages;
    Ok(Plan { hypervisor, images, tees: placements, windows, linux, small_pages })
}

fn place_hypervisor(machine: &Machine, free: &RegionSet) -> Option<Region> {
    let mut places = free.clone();
    if machine.ram.iter().any(|ram| ram.overlaps(ENTRY_POINTS)) {
        places.remove(Region::between(0, ENTRY_POINTS.start));
        places.remove(Region::between(ENTRY_POINTS.end(), u64::MAX));
    }
    places.take_highest(hypervisor_size(machine))
}

fn hypervisor_size(machine: &Machine) -> u64 {
    let usual = if machine.ram.size() > LARGE_MACHINE { 2 * BLOCK } else { BLOCK };
    // Each block that is split into pages takes a table of its own.
    let split_blocks = if machine.small_pages { machine.ram.size() / BLOCK } else { 0 };
    usual + (split_blocks * PAGE).next_multiple_of(BLOCK)
}

fn fixed_memory(tee: &TeeEntry) -> Option<Region> {
    tee.address.map(|start| Region::new(start, tee.memory))
}

fn reserve_fixed(machine: &Machine, tees: &[TeeEntry], free: &mut RegionSet) -> Result<(), Error> {
    for (index, tee) in tees.iter().enumerate() {
        let Some(wanted) = fixed_memory(tee) else {
            continue;
        };
        let name = String::from(tee.name);
        let rival = tees[..index]
            .iter()
            .find(|other| fixed_memory(other).is_some_and(|theirs| theirs.overlaps(wanted)));
        if !wanted.start.is_multiple_of(BLOCK) {
            return Err(Error::Misaligned { tee: name, wanted });
        } else if !machine.ram.contains(wanted) {
            return Err(Error::OutsideRam { tee: name, wanted });
        } else if let Some(other) = rival {
            return Err(Error::Overlap { tee: name, wanted, other: other.name.into() });
        } else if !free.contains(wanted) {
            return Err(Error::Occupied { tee: name, wanted });
        }
        free.remove(wanted);
    }
    Ok(())
}

fn take_window(free: &mut RegionSet, tee: &TeeEntry) -> Result<Region, Error> {
    if tee.kind != Kind::Optee {
        return take(free, tee, layout::WINDOW_SIZE);
    }
    // OP-TEE's messages hold physical addresses, so it must see this memory where Linux does.
    let window = take(free, tee, tee.shared_memory.unwrap_or_default())?;
    if window.start < layout::MEMORY + tee.memory {
        return Err(Error::SharedMemoryTooLow { tee: tee.name.into(), window });
    }
    Ok(window)
}

fn take(free: &mut RegionSet, tee: &TeeEntry, size: u64) -> Result<Region, Error> {
    free.take_highest(size).ok_or_else(|| Error::NoRoom {
        tee: tee.name.into(),
        size,
        largest: free.iter().map(|region| region.size).max().unwrap_or(0),
    })
}
