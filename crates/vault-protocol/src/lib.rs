//! The requests that the vault answers, and its replies.
//!
//! A request is a byte for the operation, a byte for [`VERSION`], then that operation's fields.
//! Each request has one encoding. A [`Refusal`] comes back as the call's error code.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod disk;
mod policy;
mod refusal;
mod request;
mod wire;

pub use policy::{Expected, PcrPolicy};
pub use refusal::Refusal;
pub use request::{Request, registration};

/// The protocol's version.
pub const VERSION: u8 = 1;
/// How many PCRs each TEE and PAL has.
pub const PCR_COUNT: usize = 8;
/// The most bytes that can be sealed at once. With this, 2 MiB of memory is enough for the vault.
pub const MAX_SEALED_DATA: usize = 256 * 1024;
/// How much longer sealing makes data.
pub const SEAL_OVERHEAD: usize = 104;
/// The longest label, in bytes.
pub const MAX_LABEL: usize = 64;
/// The most random bytes in one reply.
pub const MAX_RANDOM: usize = 64 * 1024;

/// A SHA-256 digest, or the value of a PCR.
pub type Digest = [u8; 32];
/// The values of a caller's PCRs.
pub type Pcrs = [Digest; PCR_COUNT];
/// Which of the copies sealed under a guarded label this is. 0 stands for none.
pub type Serial = u32;
/// A user of Linux, by number.
pub type User = u32;
/// The user whose PALs have no limit but the flash's own.
pub const ROOT: User = 0;

/// What the vault's random bytes rest on. It is the first byte of the reply.
#[derive(Clone, Copy, Debug, Eq, PartialEq, num_enum::TryFromPrimitive)]
#[repr(u8)]
pub enum Entropy {
    /// A seed from the firmware.
    Good = 0,
    /// Only the device's secret and the clock. The vault refuses with [`Refusal::NoEntropy`] instead.
    Weak = 1,
}
