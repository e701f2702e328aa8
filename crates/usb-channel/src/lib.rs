//! A channel from a USB proxy to a TEE, through a Linux that neither trusts.
//! docs/guides/usb-channel.md describes it.
//!
//! The handshake and the records do no I/O: each step takes frames and gives frames.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

pub mod allowed;
mod certificate;
#[cfg(feature = "std")]
pub mod files;
pub mod handshake;
mod message;
mod pem;
mod record;

pub use certificate::{Appointment, Certificate};
pub use lull_bundle::{PublicKey, SigningKey};
pub use lull_usb_protocol::Error;
pub use message::{CELL, Class, Control, MAX_TEXT};
pub use pem::{FormatError, Stored};
pub use record::{Channel, Cipher, Content, Gcm, MAX_DATA};

/// Whether a device or a proxy may be called `name`. A person reads it, so it has no look-alikes
/// beyond ASCII's own.
pub fn is_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-@".contains(&byte);
    (1..=MAX_NAME).contains(&name.len()) && name.bytes().all(is_allowed)
}

/// The most bytes in a name.
pub const MAX_NAME: usize = 32;
/// What [`is_name`] asks, for an error message.
pub const NAME_RULE: &str = "a name has 1 to 32 of A-Z, a-z, 0-9 and . _ - @";
