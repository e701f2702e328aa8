//! The memory that this TEE shares with one other VM.
//!
//! The other side can change it at any moment, so no reference to it is ever made: a message is
//! copied out once, and only the copy is looked at.

use crate::machine::{cache, copy};
use crate::{Error, MAX_MESSAGE};
use alloc::vec::Vec;
use lull_abi::{Region, layout::REPLY_OFFSET};

/// One half of a window: room for one message.
#[derive(Clone, Copy)]
pub struct Mailbox(*mut u8);

impl Mailbox {
    /// The request's half and the reply's half.
    ///
    /// # Safety
    ///
    /// One of this TEE's windows must start at `window`.
    pub unsafe fn pair(window: u64) -> (Self, Self) {
        (Self(window as *mut u8), Self((window + REPLY_OFFSET) as *mut u8))
    }

    /// Copies out a message of `length` bytes.
    pub fn read(self, length: u64) -> Result<Vec<u8>, Error> {
        let length = length as usize;
        if length > MAX_MESSAGE {
            return Err(too_large());
        }
        let mut copy = Vec::new();
        copy.try_reserve_exact(length).map_err(|_| {
            Error::with_code(
                Error::OUT_OF_MEMORY,
                "the TEE's heap has no room for the message; give it more memory",
            )
        })?;
        // SAFETY: both sides have room for `length` bytes, and any bytes will do.
        unsafe {
            copy_once(self.0, copy.as_mut_ptr(), length);
            copy.set_len(length);
        }
        Ok(copy)
    }

    /// Copies `bytes` in, from `offset` on.
    pub fn write(self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        if offset.saturating_add(bytes.len()) > MAX_MESSAGE {
            return Err(too_large());
        }
        // SAFETY: the range lies inside the mailbox, which no reference points into.
        unsafe { copy(bytes.as_ptr(), self.0.add(offset), bytes.len()) };
        Ok(())
    }

    /// Overwrites a message of `length` bytes with zeros.
    pub fn wipe(self, length: usize) {
        let message = Region::new(self.0 as u64, length.min(MAX_MESSAGE) as u64);
        // SAFETY: the range lies inside the mailbox, which no reference points into.
        unsafe { self.0.write_bytes(0, message.size as usize) };
        // The other side can turn its caches off, and read what is in DRAM.
        cache::flush(message);
    }
}

/// Copies from memory that somebody else can change.
///
/// # Safety
///
/// As for [`core::ptr::copy_nonoverlapping`].
#[inline]
pub unsafe fn copy_once(source: *const u8, target: *mut u8, length: usize) {
    // SAFETY: the caller's promise. The empty `asm!` may change any memory, so the compiler cannot
    // read the source again in place of the copy.
    unsafe {
        copy(source, target, length);
        core::arch::asm!("/* {} */", in(reg) target, options(nostack, preserves_flags));
    }
}

fn too_large() -> Error {
    Error::with_code(Error::TOO_LARGE, "the message is larger than the limit of 1 MiB")
}
