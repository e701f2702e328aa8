//! The registers and tables of an SMMUv3 that translates at stage 2 alone.
//!
//! Lull needs one operation of it after boot: forget everything. So the command queue is written
//! once, with [`FORGET_ALL`], and each use only sends the SMMU round it again.

#![no_std]
#![forbid(unsafe_code)]

pub mod registers;

use core::fmt;
use lull_paging::registers::VTCR_EL2;

/// How often to poll a register before giving the SMMU up.
pub const PATIENCE: u32 = 1_000_000;

const FORGET_STREAMS: [u64; 2] = [0x04, 31];
const FORGET_TRANSLATIONS: [u64; 2] = [0x30, 0];
const SYNC: [u64; 2] = [0x46, 0];
/// The whole command queue. Once the SMMU has consumed it, no DMA goes by older tables.
pub const FORGET_ALL: [[u64; 2]; 4] = [FORGET_STREAMS, SYNC, FORGET_TRANSLATIONS, SYNC];
/// Flipping this bit of `CMDQ_PROD` offers the whole queue.
pub const COMMAND_WRAP: u32 = FORGET_ALL.len() as u32;

/// How many events the queue holds: one page.
pub const EVENT_COUNT: u32 = 128;

/// A stream table entry. Its first word is [`BLOCKED`] or [`TRANSLATED`].
pub type StreamEntry = [u64; 8];
/// An invalid entry: the SMMU aborts the stream's DMA, and records an event.
pub const BLOCKED: u64 = 0;
/// A valid entry that skips stage 1 and uses stage 2.
pub const TRANSLATED: u64 = 0b110 << 1 | 1;

const INCOMING_SHAREABILITY: u64 = 0b01 << 44;
/// The fields that an entry shares with `VTCR_EL2`.
const WALK_SETTINGS: u64 = (VTCR_EL2 & ((1 << 19) - 1)) << 32;
const AARCH64_TABLES: u64 = 1 << 51;
const RECORD_FAULTS: u64 = 1 << 58;

/// The entry of a stream that sees the stage-2 table at `root` while `state` is [`TRANSLATED`].
pub const fn stream_entry(state: u64, vmid: u16, root: u64) -> StreamEntry {
    let stage2 = vmid as u64 | WALK_SETTINGS | AARCH64_TABLES | RECORD_FAULTS;
    [state, INCOMING_SHAREABILITY, stage2, root, 0, 0, 0, 0]
}

/// How many bits of a stream's number a table of two levels takes in.
pub const DIRECTORY_BITS: u32 = 20;
/// How many of those its second level does.
pub const LEAF_BITS: u32 = 8;

/// An entry of the first level, for a full table at `leaves`.
pub const fn directory_entry(leaves: u64) -> u64 {
    leaves | (LEAF_BITS as u64 + 1)
}

/// An entry of the event queue.
pub type EventRecord = [u64; 4];

/// A DMA that the SMMU refused.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Refusal {
    /// Who tried it.
    pub stream: u32,
    /// Whether it was a write, and its address; `None` if the whole stream is blocked.
    pub access: Option<(bool, u64)>,
}

impl Refusal {
    /// Reads an event.
    pub fn decode([header, flags, address, _]: EventRecord) -> Self {
        const TRANSLATION_FAULTS: core::ops::RangeInclusive<u8> = 0x10..=0x13;
        const READ: u64 = 1 << 35;
        let is_fault = TRANSLATION_FAULTS.contains(&(header as u8));
        Self {
            stream: (header >> 32) as u32,
            access: is_fault.then_some((flags & READ == 0, address)),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.access {
            Some((true, address)) => write!(f, "DMA write to {address:#x}"),
            Some((false, address)) => write!(f, "DMA read from {address:#x}"),
            None => f.write_str("all DMA"),
        }
    }
}
