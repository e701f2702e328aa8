//! A small NOR chip whose power fails in the middle of a chosen operation.

use fastrand::Rng;
use lull_counters::{Flash, FlashError};

pub const SECTOR: usize = 4096;

#[derive(Clone)]
pub struct Chip {
    bytes: Vec<u8>,
    /// The bits that were left between 0 and 1, and read as either.
    weak: Vec<u8>,
    /// How many operations finish before the one that is cut short.
    fuel: Option<usize>,
    has_power: bool,
    pub leaves_weak_bits: bool,
    pub erases: usize,
    pub random: Rng,
}

impl Chip {
    pub fn filled_with(byte: u8) -> Self {
        Self {
            bytes: vec![byte; 2 * SECTOR],
            weak: vec![0; 2 * SECTOR],
            fuel: None,
            has_power: true,
            leaves_weak_bits: false,
            erases: 0,
            random: Rng::with_seed(0),
        }
    }

    pub fn power_on(&mut self, fuel: Option<usize>) {
        (self.has_power, self.fuel) = (true, fuel);
    }

    /// Moves the bits of `mask(index)` to `level`, in `size` bytes from `offset`.
    fn operate(
        &mut self,
        (offset, size): (usize, usize),
        level: u8,
        mask: impl Fn(usize) -> u8,
    ) -> Result<(), FlashError> {
        assert!(self.has_power, "the store went on after an error");
        if self.fuel != Some(0) {
            self.fuel = self.fuel.map(|fuel| fuel - 1);
            (0..size).for_each(|index| self.set(offset + index, mask(index), level));
            return Ok(());
        }
        self.has_power = false;
        // An erase first clears every bit, and may get no further.
        let level = if self.random.bool() { level } else { 0 };
        let (pattern, edge) = (self.random.u8(..6), self.random.usize(..size));
        for index in 0..size {
            let (at, some) = (offset + index, self.random.u8(..));
            let lone = if index == edge { some } else { 0 };
            let (done, weak) = match pattern {
                0 => (0, lone),
                1 => (!lone, lone),
                2 => (if index < edge { 0xff } else { 0 }, lone),
                3 => (if index > edge { 0xff } else { 0 }, lone),
                4 => (some, !some & self.random.u8(..)),
                _ => (0, 0xff),
            };
            self.set(at, mask(index) & done, level);
            if self.leaves_weak_bits {
                self.weak[at] |= mask(index) & weak & (self.bytes[at] ^ level);
            }
        }
        Err(FlashError::Timeout)
    }

    fn set(&mut self, at: usize, bits: u8, level: u8) {
        self.bytes[at] = self.bytes[at] & !bits | level & bits;
        self.weak[at] &= !bits;
    }
}

impl Flash for Chip {
    fn sector_size(&self) -> usize {
        SECTOR
    }

    fn read(&mut self, offset: usize, bytes: &mut [u8]) {
        bytes.copy_from_slice(&self.bytes[offset..][..bytes.len()]);
        let weak = &self.weak[offset..][..bytes.len()];
        if weak != &[0; SECTOR][..weak.len()] {
            // Neighbours tend to read alike, which is what lets a torn slot look blank or whole.
            let leaning = self.random.u8(..3);
            for (byte, weak) in bytes.iter_mut().zip(weak) {
                *byte = *byte & !weak | [0, 0xff, self.random.u8(..)][leaning as usize] & weak;
            }
        }
    }

    fn program(&mut self, offset: usize, bytes: &[u8]) -> Result<(), FlashError> {
        assert!(offset.is_multiple_of(8) && bytes.len().is_multiple_of(8));
        self.operate((offset, bytes.len()), 0, |index| !bytes[index])
    }

    fn erase(&mut self, offset: usize) -> Result<(), FlashError> {
        self.erases += 1;
        self.operate((offset, SECTOR), 0xff, |_| 0xff)
    }
}
