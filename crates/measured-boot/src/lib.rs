//! What a boot puts in the TPM's PCRs, and the log from which a verifier works them out again.
//!
//! The formats are those of the TCG's PC Client Platform Firmware Profile, with SHA-256 alone.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod image;
mod log;
mod system;

pub use image::image_digest;
pub use log::{Event, Log};
pub use system::{LOG_ROOM, SystemEvent, system_events};

use lull_ring::digest::{Context, SHA256};

/// A SHA-256 digest.
pub type Digest = [u8; 32];

/// The types of event that Lull makes or treats apart.
pub mod kind {
    /// It is logged, and extends nothing.
    pub const NO_ACTION: u32 = 3;
    /// Ends the platform's own events in a PCR.
    pub const SEPARATOR: u32 = 4;
    /// A variable of UEFI.
    pub const VARIABLE: u32 = 0x8000_0001;
    /// An EFI application. The digest is its [`image_digest`](crate::image_digest).
    pub const APPLICATION: u32 = 0x8000_0003;
    /// A line of text.
    pub const ACTION: u32 = 0x8000_0007;
}

/// The data of a separator.
pub const SEPARATOR: [u8; 4] = [0; 4];
/// The PCRs that get one.
pub const PLATFORM_PCRS: core::ops::Range<u8> = 0..8;

/// The digest of `parts`, one after the other.
pub fn digest_of(parts: &[&[u8]]) -> Digest {
    let mut context = Context::new(&SHA256);
    parts.iter().for_each(|part| context.update(part));
    context.finish().as_ref().try_into().expect("SHA-256 fixes the length")
}
