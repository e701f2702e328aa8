//! The event log.

use crate::{Digest, kind};

const SHA256: [u8; 2] = 0x000b_u16.to_le_bytes();

/// One entry.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    /// The PCR that it has extended.
    pub pcr: u8,
    /// Its [type](crate::kind).
    pub kind: u32,
    /// What it was extended with.
    pub digest: Digest,
    /// The parts of what the log says about it.
    pub data: &'a [&'a [u8]],
}

/// A log that is being written.
#[derive(Debug)]
pub struct Log<'a> {
    room: &'a mut [u8],
    length: usize,
    last: usize,
    is_truncated: bool,
}

impl<'a> Log<'a> {
    /// One of events alone, like UEFI's table of final events.
    pub fn bare(room: &'a mut [u8]) -> Self {
        Self { room, length: 0, last: 0, is_truncated: false }
    }

    /// One that starts by saying which format the rest is in.
    pub fn new(room: &'a mut [u8]) -> Self {
        const CLIENT: [u8; 4] = [0; 4];
        // Version 2.0, with no errata, on a machine whose words have two times four bytes.
        const VERSION: [u8; 4] = [0, 2, 0, 2];
        let (banks, size) = (1_u32.to_le_bytes(), (size_of::<Digest>() as u16).to_le_bytes());
        let data: [&[u8]; _] =
            [b"Spec ID Event03\0", &CLIENT, &VERSION, &banks, &SHA256, &size, &[0]];
        let mut log = Self::bare(room);
        // This one is in the format of TPM 1.2, with the room for a SHA-1.
        log.push(&[&[0; 4], &kind::NO_ACTION.to_le_bytes(), &[0; 20]], &data);
        log
    }

    /// Adds `event`, and says whether it fitted. After one that has not, none does.
    pub fn append(&mut self, event: &Event) -> bool {
        let [pcr, kind, banks] = [event.pcr.into(), event.kind, 1].map(u32::to_le_bytes);
        self.push(&[&pcr, &kind, &banks, &SHA256, &event.digest], event.data)
    }

    /// The same log in other room, which must be no smaller.
    pub fn moved_to<'b>(&self, room: &'b mut [u8]) -> Log<'b> {
        room[..self.length].copy_from_slice(self.bytes());
        Log { room, length: self.length, last: self.last, is_truncated: self.is_truncated }
    }

    /// All that it holds.
    pub fn bytes(&self) -> &[u8] {
        &self.room[..self.length]
    }

    /// The entry that was added last.
    pub fn last_entry(&self) -> &[u8] {
        &self.bytes()[self.last..]
    }

    /// Whether an event is missing.
    pub fn is_truncated(&self) -> bool {
        self.is_truncated
    }

    fn push(&mut self, head: &[&[u8]], data: &[&[u8]]) -> bool {
        let size_of = |parts: &[&[u8]]| parts.iter().map(|part| part.len()).sum::<usize>();
        let size = (size_of(data) as u32).to_le_bytes();
        self.is_truncated |=
            size_of(head) + size.len() + size_of(data) > self.room.len() - self.length;
        if !self.is_truncated {
            self.last = self.length;
            for part in head.iter().chain([&&size[..]]).chain(data) {
                self.room[self.length..][..part.len()].copy_from_slice(part);
                self.length += part.len();
            }
        }
        !self.is_truncated
    }
}
