//! What a TEE and Linux's module leave in their window, beside a call's messages.

use crate::layout::WINDOW_SIZE;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// Whose program is calling. The module writes it before each request, where a reply would end.
#[derive(Clone, Copy, Debug, Eq, PartialEq, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Login {
    /// The bitwise complement of the effective user ID, so that a window of zeros names nobody.
    pub not_uid: u32,
    /// The effective group ID.
    pub gid: u32,
}

impl Login {
    /// Its place in the window.
    pub const OFFSET: u64 = WINDOW_SIZE - size_of::<Self>() as u64;
}

/// Starts the window while the vault waits for Linux's disk. A question follows it, then the answer.
#[derive(Clone, Copy, Debug, Eq, PartialEq, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Errand {
    /// Differs for each question since boot, so that one which is asked again is not done again.
    pub ticket: u64,
    /// How many bytes follow. An answer of none means that nothing in Linux has answered.
    pub length: u32,
    /// The TEE clears it, and the module sets it to 1.
    pub is_answered: u32,
}

impl Errand {
    /// The longest question or answer.
    pub const MAX_LENGTH: usize = 512 * 1024;
}
