//! What the model must be told of a machine, since it sees no page table.

use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Where the runtime sees itself, and how much of that lies in one piece.
const RUNTIME: Range<u64> = 1 << 47..(1 << 47) + (2 << 20);

/// Addresses are physical unless they are said not to be.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Layout {
    /// All else is a device.
    pub ram: Range<u64>,
    /// The loader's own code and variables.
    pub loader: Range<u64>,
    /// Where the runtime starts.
    pub runtime: u64,
    /// What the native TEEs see.
    pub spaces: Vec<Space>,
    /// The SMMU's registers.
    pub smmu: Range<u64>,
    /// The register that hands the Pi's firmware a buffer.
    pub mailbox: u64,
    /// The one that resets the Pi.
    pub reset: u64,
    /// Set if UEFI starts the loader. `loader` then counts from a start that the firmware chooses.
    pub uefi: Option<Entry>,
}

/// The way to know the loader among all that UEFI runs.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Entry {
    /// The distance of its entry point from its start.
    pub offset: u64,
    /// The instructions there.
    pub code: Vec<u32>,
}

/// A part of a TEE's address space.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Space {
    /// Its VMID.
    pub vm: u16,
    /// Its own addresses, which its stage 1 maps to themselves.
    pub seen_at: Range<u64>,
    /// Where they start.
    pub start: u64,
    /// What they are for.
    pub purpose: Purpose,
}

/// What a [`Space`] is for.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Purpose {
    /// The VM alone reaches it.
    Private,
    /// Another VM does too.
    Window,
    /// Its devices do.
    Dma,
    /// Registers.
    Device,
    /// EL2's own variables.
    Runtime,
}

impl Layout {
    /// The first space that fits decides. EL2's stacks and its table are left out.
    pub(crate) fn translate(&self, vm: Option<u16>, address: u64) -> Option<(u64, Purpose)> {
        match vm {
            None if RUNTIME.contains(&address) => {
                Some((self.runtime + address - RUNTIME.start, Purpose::Runtime))
            }
            None if address >= RUNTIME.start => None,
            None | Some(0) if self.ram.contains(&address) => Some((address, Purpose::Private)),
            None | Some(0) => Some((address, Purpose::Device)),
            Some(vm) => {
                let space =
                    self.spaces.iter().find(|it| it.vm == vm && it.seen_at.contains(&address))?;
                Some((space.start + address - space.seen_at.start, space.purpose))
            }
        }
    }

    /// The TEE whose private memory this is.
    pub(crate) fn owner(&self, address: u64) -> Option<u16> {
        let holds =
            |it: &&Space| address.wrapping_sub(it.start) < it.seen_at.end - it.seen_at.start;
        self.spaces.iter().filter(|it| it.purpose == Purpose::Private).find(holds).map(|it| it.vm)
    }
}
