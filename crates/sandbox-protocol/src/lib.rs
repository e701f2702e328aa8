//! What `lullctl`, the daemon `lull-vmd` and the agent in an isolated Linux VM say to each other.
//!
//! [`control`] and [`input`] cross the channel, and [`local`] the daemon's socket. Each role adds a
//! [`Protocol`], whose messages the daemon passes on unread. All but input events are in
//! postcard's format, which numbers an enum's variants by their order: add new ones at the end.

#![forbid(unsafe_code)]

pub mod bluetooth;
pub mod control;
pub mod input;
pub mod local;
mod settings;
pub mod stored;
pub mod usb;
pub mod wifi;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use settings::{Role, Settings, UsbClass};

/// A role's requests, and the replies of which each may get any number.
pub trait Protocol: 'static {
    /// The role that speaks it.
    const ROLE: Role;
    /// From `lullctl`.
    type Request: Serialize + DeserializeOwned;
    /// From the sandbox, and so not to be trusted. At most [`control::MAX_REPLY`] bytes.
    type Reply: Serialize + DeserializeOwned;
}

/// Bytes that are not one whole message.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[error("a malformed message")]
pub struct Malformed;

/// A message's bytes.
pub fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(message).expect("every message has a known length")
}

/// The message that takes up all of `bytes`.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Malformed> {
    match postcard::take_from_bytes(bytes) {
        Ok((message, [])) => Ok(message),
        _ => Err(Malformed),
    }
}
