//! A borrowed PCI function's configuration space: what a hand-over writes, and what Linux may do.

use crate::pci::{self, Header};
use lull_abi::Region;

const COMMAND: u64 = 0x04;
const FIRST_BAR: u64 = 0x10;
const ROM: u64 = 0x30;
/// No I/O ports, and no interrupt whose timing Linux could see.
const MEMORY_DMA_AND_SILENCE: u32 = 0b110 | 1 << 10;

/// The registers that differ between Linux and a borrower.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Setup {
    command: u32,
    bars: [u32; 6],
}

impl Setup {
    /// That of a function which Linux has yet to see.
    pub const OFF: Self = Self { command: 0, bars: [0; 6] };

    /// A borrower's.
    pub fn lent(bars: [u32; 6]) -> Self {
        Self { command: MEMORY_DMA_AND_SILENCE, bars }
    }

    /// The one in `header`.
    pub fn of(header: &Header) -> Self {
        // The upper half is the status, in which writing a 1 clears a bit.
        let command = header[COMMAND as usize / 4] & 0xffff;
        Self { command, bars: core::array::from_fn(|bar| header[FIRST_BAR as usize / 4 + bar]) }
    }

    /// The offsets and words that put it in place. Nothing is decoded while the BARs move.
    pub fn writes(self) -> impl Iterator<Item = (u64, u32)> {
        let bars = (FIRST_BAR..).step_by(4).zip(self.bars);
        [(COMMAND, 0)].into_iter().chain(bars).chain([(COMMAND, self.command)])
    }
}

/// One of Linux's accesses to the page.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Access {
    /// Where, within the page.
    pub offset: u64,
    /// 1, 2, 4 or 8 bytes.
    pub size: u8,
    /// What it stores; `None` for a load.
    pub written: Option<u64>,
}

/// What becomes of an access.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Verdict {
    /// Configuration space takes no such access. Linux gets an abort.
    Abort,
    /// A load gives all ones and a store is dropped, as if the register were not there.
    Absent,
    /// The store is dropped and logged.
    Deny,
    /// It is made.
    Make,
}

/// Decides about `access` to a function. Its `header` is read only to judge a write, since a read
/// that the bus refuses costs EL2 the syndrome that [`Verdict::Abort`] must pass on.
pub fn decide(
    access: Access,
    is_lent: bool,
    header: impl Fn() -> Header,
    reserved: Region,
) -> Verdict {
    let Access { offset, size, written } = access;
    if size > 4 || !offset.is_multiple_of(size.into()) {
        return Verdict::Abort;
    }
    // Through capabilities, Linux could leave messages, resets or sleep armed for the next loan.
    let is_linuxs = matches!(offset & !3, COMMAND | FIRST_BAR..0x28 | ROM);
    match written {
        // Even a load could tell: the status register shows when the device wants attention.
        None if is_lent => Verdict::Absent,
        None => Verdict::Make,
        Some(_) if is_lent => Verdict::Deny,
        Some(_) if !is_linuxs => Verdict::Absent,
        Some(value) if pci::allows(&header(), offset, size, value, reserved) => Verdict::Make,
        Some(_) => Verdict::Deny,
    }
}
