//! What the vault asks of the daemon in Linux that keeps each TEE's storage, as one sealed file.
//!
//! An answer is an [`Outcome`], then the file if it was read.

use crate::Refusal;
use crate::wire::{Reader, Writer};
use alloc::vec::Vec;

/// A question about the file of the TEE `owner`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Question<'a> {
    /// The TEE's name.
    pub owner: &'a str,
    /// What to put in place of the file, durably. Without it, the file is read.
    pub replacement: Option<&'a [u8]>,
}

impl<'a> Question<'a> {
    /// The bytes to send.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Writer(Vec::new());
        out.bytes(self.owner.as_bytes()).optional(self.replacement, Writer::bytes);
        out.0
    }

    /// Reads one.
    pub fn decode(bytes: &'a [u8]) -> Result<Self, Refusal> {
        let input = &mut Reader(bytes);
        Ok(Self { owner: input.text()?, replacement: input.optional(Reader::bytes)? })
    }
}

/// The first byte of an answer.
#[derive(Clone, Copy, Debug, Eq, PartialEq, num_enum::TryFromPrimitive)]
#[repr(u8)]
pub enum Outcome {
    /// The file follows, or has been replaced.
    Done,
    /// The TEE has never had a file here.
    NeverWritten,
    /// It has had one, which is gone.
    Lost,
    /// The disk has failed, or is not there. The daemon has logged why.
    Failed,
}
