//! The state of every cache line.

use crate::LINE;
use std::collections::BTreeMap;

const PER_BLOCK: usize = 1 << 15;

/// Who last wrote a line that is dirty.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Writer {
    /// The loader or the runtime, to its own variables.
    ItsOwn,
    /// EL2 on this core, to memory that is for somebody else.
    El2(u8),
    Tee,
    /// UEFI, which has cleaned code only as far as a fetch with the MMU on needs.
    Firmware,
}

#[derive(Clone, Copy, Default)]
pub struct Line {
    pub dirty: Option<Writer>,
    /// The bytes that are newer in memory than in a copy that a cache may hold.
    pub stale: u64,
    /// When its last change reached memory; 0 if it has never changed.
    pub clean_at: u32,
}

#[derive(Default)]
pub struct Lines {
    blocks: Vec<Vec<Line>>,
    dirty: BTreeMap<Writer, usize>,
    /// A line that nothing has been seen to touch.
    untouched: Line,
}

impl Lines {
    pub fn all_left_by_firmware() -> Self {
        let untouched = Line { dirty: Some(Writer::Firmware), ..Line::default() };
        Self { untouched, dirty: [(Writer::Firmware, usize::MAX)].into(), ..Self::default() }
    }

    pub fn at(&mut self, address: u64) -> &mut Line {
        let number = (address / LINE) as usize;
        if self.blocks.len() <= number / PER_BLOCK {
            self.blocks.resize(number / PER_BLOCK + 1, Vec::new());
        }
        let block = &mut self.blocks[number / PER_BLOCK];
        block.resize(PER_BLOCK, self.untouched);
        &mut block[number % PER_BLOCK]
    }

    pub fn set_dirty(&mut self, address: u64, writer: Option<Writer>) {
        let old = std::mem::replace(&mut self.at(address).dirty, writer);
        if old != writer {
            old.into_iter().for_each(|old| *self.dirty.entry(old).or_default() -= 1);
            writer.into_iter().for_each(|new| *self.dirty.entry(new).or_default() += 1);
        }
    }

    /// The address of a line that `writer` has left dirty.
    pub fn left_by(&self, writer: Writer) -> Option<u64> {
        self.dirty.get(&writer).filter(|&&count| count > 0)?;
        self.blocks.iter().enumerate().find_map(|(number, block)| {
            let index = block.iter().position(|line| line.dirty == Some(writer))?;
            Some((number * PER_BLOCK + index) as u64 * LINE)
        })
    }
}
