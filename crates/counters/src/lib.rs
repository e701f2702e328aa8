//! Monotonic counters in two sectors of NOR flash. docs/internals/counters.md has the format.
//! Two more sectors can hold a [`Shelf`].
//!
//! The power may fail at any instant. A raise that has returned is kept, one that has not may be
//! kept or lost, and no counter ever reads lower than it has read before.
//!
//! ```
//! use lull_counters::{Class, Counters, MemoryFlash};
//!
//! let mut flash = MemoryFlash::default();
//! Counters::open(&mut flash)?.raise(Class::Tee, &[7; 32], 3)?;
//! assert_eq!(Counters::open(&mut flash)?.read(Class::Tee, &[7; 32]), 3);
//! # Ok::<(), lull_counters::Error>(())
//! ```
//!
//! # Layout
//!
//! Two sectors of 256 KiB take turns to hold a log of 64-byte slots. The first slot is a header,
//! and each later one a counter's new value. When the log is full, or a power cut has left its end
//! in doubt, the values move to the other sector, whose header is written last. The header with the
//! higher generation counts.
//!
//! | Offset | Bytes | A slot |
//! |---|---|---|
//! | 0 | 32 | The counter's ID; in a header, `Lull monotonic counters` padded with NULs |
//! | 32 | 8 | Its value, little-endian; in a header, the generation |
//! | 40 | 1 | 0 for a header, or the class: 1 signer, 2 OP-TEE, 3 TEE, 4 PAL |
//! | 41 | 1 | The format: 1 |
//! | 52 | 4 | The CRC-32 of the bytes before |
//! | 56 | 8 | `complete`, written after all the rest |
//!
//! A chip that is all zeros or all ones is formatted. Any other without a sound log is refused as
//! damaged, since starting afresh would lower every counter.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod cfi;
mod flash;
mod sector;
mod shelf;
mod slot;
mod store;

pub use cfi::{Bus, Cfi};
pub use flash::{Flash, FlashError, MemoryFlash};
pub use shelf::{Shelf, ShelfError};
pub use store::Counters;

use core::fmt;

/// Names a counter within its class. Its user derives it, as a rule by hashing.
pub type Id = [u8; 32];

/// Whose a counter is. Each class has its own names and its own room.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
#[repr(u8)]
pub enum Class {
    /// The loader's: the security version of a signer.
    Boot = 1,
    /// An OP-TEE's: the version of its secure storage.
    Optee = 2,
    /// A native TEE's.
    Tee = 3,
    /// A PAL's. Any user of Linux can make these.
    Pal = 4,
}

impl Class {
    /// Every class.
    pub const ALL: [Self; 4] = [Self::Boot, Self::Optee, Self::Tee, Self::Pal];

    /// How many of every 32 counters that a store has room for are this class's.
    const fn share(self) -> usize {
        match self {
            Self::Boot | Self::Optee => 1,
            Self::Tee => 6,
            Self::Pal => 24,
        }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Boot => "signers",
            Self::Optee => "OP-TEEs",
            Self::Tee => "TEEs",
            Self::Pal => "PALs",
        })
    }
}

/// Why the counters cannot be opened or raised.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("the counters' flash is damaged at offset {offset:#x}")]
    Damaged { offset: usize },
    #[error("the counters' flash has format {0}, and this Lull reads format {v}", v = slot::VERSION)]
    Version(u8),
    #[error("all {quota} counters that the flash keeps for {class} are taken")]
    Full { class: Class, quota: usize },
    #[error(transparent)]
    Flash(#[from] FlashError),
}
