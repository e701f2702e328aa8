//! A VM's log: the newest bytes that were written to it.

use core::fmt;
use lull_abi::LOG_CHUNK;

/// How many bytes a log keeps.
pub const CAPACITY: usize = 16 * 1024;

/// Starts each of the hypervisor's lines, and appears in nothing that a guest writes.
pub const MARK: &str = "lull:";

/// A ring of bytes. Whoever shows them must escape them.
pub struct Log {
    bytes: [u8; CAPACITY],
    written: u64,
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
    pub const EMPTY: Self = Self { bytes: [0; CAPACITY], written: 0 };

    /// Appends `bytes`, dropping the oldest if there is no room.
    pub fn append(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.bytes[self.written as usize % CAPACITY] = byte;
            self.written += 1;
        }
    }

    /// Appends what a guest says. A [`MARK`] in it gets a backslash before its last byte.
    pub fn append_from_guest(&mut self, bytes: &[u8]) {
        let (start, end) = MARK.as_bytes().split_at(MARK.len() - 1);
        for &byte in bytes {
            if [byte] == end && self.ends_with(start) {
                self.append(b"\\");
            }
            self.append(&[byte]);
        }
    }

    /// Ends the line that a guest has left open, if any.
    pub fn end_line(&mut self) {
        if self.written > 0 && !self.ends_with(b"\n") {
            self.append(b"\n");
        }
    }

    fn ends_with(&self, bytes: &[u8]) -> bool {
        let Some(start) = self.written.checked_sub(bytes.len() as u64) else { return false };
        (start..).zip(bytes).all(|(place, &byte)| self.bytes[place as usize % CAPACITY] == byte)
    }

    /// Reads from `position`, or from the nearest byte that is kept.
    pub fn read(&self, position: u64) -> Chunk {
        let position = position.max(self.written.saturating_sub(CAPACITY as u64)).min(self.written);
        let count = LOG_CHUNK.min((self.written - position) as usize);
        let mut bytes = [0; LOG_CHUNK];
        for (offset, byte) in bytes[..count].iter_mut().enumerate() {
            *byte = self.bytes[(position as usize + offset) % CAPACITY];
        }
        Chunk { position, count, bytes }
    }
}

impl fmt::Write for Log {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.append(text.as_bytes());
        Ok(())
    }
}
