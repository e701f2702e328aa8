//! A VM's log: the newest bytes that were written to it.

use core::fmt;
use core::hint::select_unpredictable;
use lull_abi::LOG_CHUNK;

/// How many bytes a log keeps.
pub const CAPACITY: usize = 16 * 1024;

/// Starts each of the hypervisor's lines, and appears in nothing that a guest writes.
pub const MARK: &str = "lull:";

/// A ring of bytes. Whoever shows them must escape them.
pub struct Log {
    bytes: [u8; CAPACITY],
    written: u64,
    /// The last four bytes, which is all of the mark but its end.
    tail: u32,
}

/// Part of a log.
#[derive(Debug, Eq, PartialEq)]
pub struct Chunk {
    /// How many bytes were written before this part.
    pub position: u64,
    /// How many of `bytes` are in use.
    pub count: usize,
    /// The bytes, then zeros.
    pub bytes: [u8; LOG_CHUNK],
}

impl Log {
    /// A log with nothing in it.
    pub const EMPTY: Self = Self { bytes: [0; CAPACITY], written: 0, tail: 0 };

    /// Appends `bytes`, dropping the oldest if there is no room.
    pub fn append(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.push_if(true, byte));
    }

    /// Appends what a guest says. A [`MARK`] in it gets a backslash before its last byte.
    pub fn append_from_guest(&mut self, bytes: &[u8]) {
        let mark = MARK.bytes().fold(0, |tail, byte| tail << 8 | u64::from(byte));
        for &byte in bytes {
            self.push_if(u64::from(self.tail) << 8 | u64::from(byte) == mark, b'\\');
            self.push_if(true, byte);
        }
    }

    /// Ends the line that a guest has left open, if any.
    pub fn end_line(&mut self) {
        if self.written > 0 && self.tail as u8 != b'\n' {
            self.append(b"\n");
        }
    }

    /// It has no branch, so that a proof need not follow one for each byte. A byte that is not
    /// wanted spoils the oldest, and so another must follow.
    fn push_if(&mut self, is_wanted: bool, byte: u8) {
        self.bytes[self.written as usize % CAPACITY] = byte;
        self.written += u64::from(is_wanted);
        self.tail = select_unpredictable(is_wanted, self.tail << 8 | u32::from(byte), self.tail);
    }

    /// Reads from `position`, or from the nearest byte that is kept.
    pub fn read(&self, position: u64) -> Chunk {
        let position = position.max(self.written.saturating_sub(CAPACITY as u64)).min(self.written);
        let count = LOG_CHUNK.min((self.written - position) as usize);
        let bytes = core::array::from_fn(|offset| {
            let byte = self.bytes[(position as usize + offset) % CAPACITY];
            select_unpredictable(offset < count, byte, 0)
        });
        Chunk { position, count, bytes }
    }
}

impl fmt::Write for Log {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.append(text.as_bytes());
        Ok(())
    }
}
