//! The 64 bytes that hold a sector's header or one value of a counter.
//!
//! A slot is a body with a checksum, then a mark. The mark is begun only when the body is done,
//! so even one bit of it proves that the body was not cut short.

use crate::{Class, Id};
use core::ops::Range;

pub(crate) const SIZE: usize = 64;
pub(crate) const BODY_SIZE: usize = 56;
pub(crate) const VERSION: u8 = 1;

const ID: Range<usize> = 0..32;
const VALUE: Range<usize> = 32..40;
const KIND: usize = 40;
const FORMAT: usize = 41;
const CHECKSUM: Range<usize> = 52..BODY_SIZE;

const HEADER_KIND: u8 = 0;
const HEADER_ID: Id = *b"Lull monotonic counters\0\0\0\0\0\0\0\0\0";
const MARK: [u8; SIZE - BODY_SIZE] = *b"complete";

#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) struct Slot(pub [u8; SIZE]);

/// What a body with a good checksum says.
pub(crate) enum Entry {
    Header { version: u8, generation: u64 },
    Value { class: Class, id: Id, value: u64 },
}

impl Slot {
    pub fn header(generation: u64) -> Self {
        Self::new(HEADER_KIND, &HEADER_ID, generation)
    }

    pub fn value(class: Class, id: &Id, value: u64) -> Self {
        Self::new(class as u8, id, value)
    }

    fn new(kind: u8, id: &Id, value: u64) -> Self {
        let mut bytes = [0; SIZE];
        bytes[ID].copy_from_slice(id);
        bytes[VALUE].copy_from_slice(&value.to_le_bytes());
        (bytes[KIND], bytes[FORMAT]) = (kind, VERSION);
        let checksum = crc32fast::hash(&bytes[..CHECKSUM.start]);
        bytes[CHECKSUM].copy_from_slice(&checksum.to_le_bytes());
        bytes[BODY_SIZE..].copy_from_slice(&MARK);
        Self(bytes)
    }

    pub fn entry(&self) -> Option<Entry> {
        if self.0[CHECKSUM] != crc32fast::hash(&self.0[..CHECKSUM.start]).to_le_bytes() {
            return None;
        }
        let id = self.0[ID].try_into().ok()?;
        let value = u64::from_le_bytes(self.0[VALUE].try_into().ok()?);
        if self.0[KIND] == HEADER_KIND && id == HEADER_ID {
            return Some(Entry::Header { version: self.0[FORMAT], generation: value });
        }
        let class = Class::ALL.into_iter().find(|class| *class as u8 == self.0[KIND])?;
        Some(Entry::Value { class, id, value })
    }

    pub fn body(&self) -> &[u8] {
        &self.0[..BODY_SIZE]
    }

    pub fn mark(&self) -> &[u8] {
        &self.0[BODY_SIZE..]
    }

    pub fn is_blank(&self) -> bool {
        self.0 == [0xff; SIZE]
    }

    /// Whether its body has been cleared, so that it says nothing.
    pub fn is_void(&self) -> bool {
        self.body() == [0; BODY_SIZE]
    }

    pub fn has_any_mark(&self) -> bool {
        self.mark() != [0xff; MARK.len()]
    }

    pub fn has_whole_mark(&self) -> bool {
        self.mark() == MARK
    }
}
