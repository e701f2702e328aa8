//! The flash of QEMU's `virt`: two 16-bit chips with Intel's command set, side by side.
//!
//! Only buffered programming is used. It changes nothing before it is confirmed, so a command
//! that a restarted vault left half sent can be ended without harm. It also costs QEMU one write
//! to its file for a whole buffer.

use crate::{Flash, FlashError};

pub(crate) const SECTOR_SIZE: usize = 256 * 1024;
const WORD: usize = size_of::<u32>();
/// The smallest write buffer among such chips: 16 words.
const BUFFER_SIZE: usize = 16 * WORD;

const ERASE: u16 = 0x20;
const CLEAR_STATUS: u16 = 0x50;
const SET_LOCK: u16 = 0x60;
const READ_STATUS: u16 = 0x70;
const CONFIRM: u16 = 0xd0;
const WRITE_BUFFER: u16 = 0xe8;
const READ_ARRAY: u16 = 0xff;

const READY: u32 = for_both(0x80);
/// Erasing failed, programming failed, the voltage is low, the sector is locked.
const FAILURES: u32 = for_both(0x20 | 0x10 | 0x08 | 0x02);

// At 50 ns a read or more, these outlast a chip's 4 ms to program and 5 s to erase.
const PROGRAM_POLLS: u32 = 1 << 20;
const ERASE_POLLS: u32 = 1 << 27;

const fn for_both(half: u16) -> u32 {
    (half as u32) << 16 | half as u32
}

/// The counters' two sectors as device memory. Accesses must reach the chips in order.
pub trait Bus {
    /// Reads the aligned word at `offset` bytes.
    fn read(&mut self, offset: usize) -> u32;

    /// Writes the aligned word at `offset` bytes.
    fn write(&mut self, offset: usize, value: u32);
}

/// The driver.
#[derive(Debug)]
pub struct Cfi<B>(B);

impl<B: Bus> Cfi<B> {
    /// Takes over the chips, whatever an earlier driver was in the middle of.
    pub fn new(bus: B) -> Result<Self, FlashError> {
        let mut chips = Self(bus);
        // At worst the first is taken for a buffer's length less one, and the last for its end.
        for _ in 0..READ_STATUS + 3 {
            chips.command(0, READ_STATUS);
        }
        // QEMU's chips do not report ready from CLEAR_STATUS until their next operation.
        chips.command(0, SET_LOCK);
        chips.command(0, CONFIRM);
        chips.command(0, READ_STATUS);
        let status = chips.wait(0, ERASE_POLLS);
        match chips.finish(0, status) {
            Ok(()) | Err(FlashError::Refused { .. }) => Ok(chips),
            Err(error) => Err(error),
        }
    }

    fn command(&mut self, offset: usize, command: u16) {
        self.0.write(offset, for_both(command));
    }

    fn wait(&mut self, offset: usize, polls: u32) -> Result<(), FlashError> {
        match (0..polls).map(|_| self.0.read(offset)).find(|status| status & READY == READY) {
            None => Err(FlashError::Timeout),
            Some(status) if status & FAILURES != 0 => Err(FlashError::Refused { status }),
            Some(_) => Ok(()),
        }
    }

    /// Some chips lock every sector at power-on, and some take as long to unlock as to erase.
    fn unlock(&mut self, offset: usize) -> Result<(), FlashError> {
        self.command(offset, SET_LOCK);
        self.command(offset, CONFIRM);
        self.wait(offset, ERASE_POLLS)
    }

    /// `bytes` are at least two words, since QEMU refuses a buffer of one.
    fn program_buffer(&mut self, offset: usize, bytes: &[u8]) -> Result<(), FlashError> {
        let (words, _) = bytes.as_chunks::<WORD>();
        self.command(offset, WRITE_BUFFER);
        self.wait(offset, PROGRAM_POLLS)?;
        self.command(offset, words.len() as u16 - 1);
        for (index, word) in words.iter().enumerate() {
            self.0.write(offset + index * WORD, u32::from_le_bytes(*word));
        }
        self.command(offset, CONFIRM);
        self.wait(offset, PROGRAM_POLLS)
    }

    fn program_buffers(&mut self, mut offset: usize, mut bytes: &[u8]) -> Result<(), FlashError> {
        while !bytes.is_empty() {
            let (buffer, rest) =
                bytes.split_at(bytes.len().min(BUFFER_SIZE - offset % BUFFER_SIZE));
            self.program_buffer(offset, buffer)?;
            (offset, bytes) = (offset + buffer.len(), rest);
        }
        Ok(())
    }

    /// Leaves the chips readable, with no failure in their status.
    fn finish(&mut self, offset: usize, outcome: Result<(), FlashError>) -> Result<(), FlashError> {
        if outcome.is_err() {
            self.command(offset, CLEAR_STATUS);
        }
        self.command(offset, READ_ARRAY);
        outcome
    }
}

impl<B: Bus> Flash for Cfi<B> {
    fn sector_size(&self) -> usize {
        SECTOR_SIZE
    }

    fn read(&mut self, offset: usize, bytes: &mut [u8]) {
        for (index, word) in bytes.as_chunks_mut::<WORD>().0.iter_mut().enumerate() {
            *word = self.0.read(offset + index * WORD).to_le_bytes();
        }
    }

    fn program(&mut self, offset: usize, bytes: &[u8]) -> Result<(), FlashError> {
        let outcome = self.unlock(offset).and_then(|()| self.program_buffers(offset, bytes));
        self.finish(offset, outcome)
    }

    fn erase(&mut self, offset: usize) -> Result<(), FlashError> {
        let outcome = self.unlock(offset).and_then(|()| {
            self.command(offset, ERASE);
            self.command(offset, CONFIRM);
            self.wait(offset, ERASE_POLLS)
        });
        self.finish(offset, outcome)
    }
}
