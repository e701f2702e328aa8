//! All that the untrusted relay of the USB channel understands: frames, the reasons for which a
//! channel closes, and its calls to a TEE. docs/usb-channel.md describes them.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod call;
mod error;
mod frame;
#[cfg(feature = "std")]
mod link;

pub use call::{Answer, Call, Job, MAX_JOB, Progress};
pub use error::Error;
pub use frame::{Frame, Kind};
#[cfg(feature = "std")]
pub use link::{Link, LinkError};

use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// The version of the protocol. It is the first byte of a greeting and of a call.
pub const VERSION: u8 = 1;
/// The TCP port on which a proxy listens, unless it is told otherwise.
pub const PROXY_PORT: u16 = 3241;
/// The same, for a verifier.
pub const VERIFIER_PORT: u16 = 3242;

/// A message in postcard's encoding.
pub fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(message).expect("a vector takes any message")
}

/// The message that `bytes` hold, with nothing after it.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Error> {
    match postcard::take_from_bytes(bytes) {
        Ok((message, [])) => Ok(message),
        _ => Err(Error::Malformed),
    }
}
