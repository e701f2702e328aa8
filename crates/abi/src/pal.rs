//! What Linux and the vault hear from the stub that waits in each slot for a PAL.
//!
//! Each request from Linux appends to the image, and an empty one starts it. The reply to that is
//! the PAL's own first. With the empty request, the window's first 4 bytes hold the ID of the user
//! whom the vault charges for the PAL's counters.

use crate::MIB;

/// How much of a slot's memory an image must leave free.
pub const RESERVE: u64 = MIB;

/// The error code for an image that is empty, or too large for the slot.
pub const BAD_SIZE: u32 = 1;
/// The error code for an image that the vault has not taken note of.
pub const NOT_REGISTERED: u32 = 2;

/// The vault's request `Register` is this, and then the image's SHA-256.
pub const REGISTER: [u8; 2] = [0, 1];
