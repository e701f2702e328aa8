//! What `lullctl`, the daemon `lull-vmd` and the agent in an isolated Linux VM say to each other.
//!
//! [`control`] and [`input`] cross the channel, and [`local`] the daemon's socket. Each sandbox adds a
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

pub use lull_service::wire::{Malformed, decode, encode};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use settings::{Passed, Settings, UsbClass};

/// A sandbox's own requests, and the replies of which each may get any number.
pub trait Protocol: 'static {
    /// The name of the sandbox that speaks it.
    const SANDBOX: &'static str;
    /// From `lullctl`.
    type Request: Serialize + DeserializeOwned;
    /// From the sandbox, and so not to be trusted. At most [`control::MAX_REPLY`] bytes.
    type Reply: Serialize + DeserializeOwned;
}
