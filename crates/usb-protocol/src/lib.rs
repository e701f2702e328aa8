//! All that the untrusted relay of the USB channel understands: frames, the reasons for which a
//! channel closes, and its calls to a TEE. docs/guides/usb-channel.md describes them.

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

pub use lull_service::wire::encode;
use serde::Deserialize;

/// The version of the protocol. A greeting and a call start with it.
pub const VERSION: u8 = 1;
/// The size of a [`header`].
pub const HEADER: usize = 8;
/// The TCP port on which a proxy listens, unless it is told otherwise.
pub const PROXY_PORT: u16 = 3241;
/// The same, for a verifier.
pub const VERIFIER_PORT: u16 = 3242;

/// The message that `bytes` hold, with nothing after it.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Error> {
    lull_service::wire::decode(bytes).map_err(|_| Error::Malformed)
}

/// Two big-endian numbers, which is the form of every header. Data then stays aligned, and a TEE
/// copies that several times faster.
pub fn header(first: u32, second: u32) -> [u8; HEADER] {
    (u64::from(first) << 32 | u64::from(second)).to_be_bytes()
}

/// The numbers of the [`header`] at the start of `bytes`, and what follows it.
pub fn split_header(bytes: &[u8]) -> Option<(u32, u32, &[u8])> {
    let (header, rest) = bytes.split_first_chunk()?;
    let both = u64::from_be_bytes(*header);
    Some(((both >> 32) as u32, both as u32, rest))
}
