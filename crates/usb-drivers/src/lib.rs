//! A TEE's end of the USB channel, and its drivers. docs/guides/usb-channel.md describes them.
//!
//! A TEE only answers calls, so its work with a device is a future: a [`Task`]. The [`Endpoint`]
//! resumes it whenever the relay brings a record.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod descriptors;
mod device;
mod endpoint;
pub mod keyboard;
mod session;
pub mod storage;
mod usbip;

pub use device::{Device, Setup, Transfer};
pub use endpoint::{Endpoint, Platform, Task};
pub use keyboard::Keyboard;
pub use lull_usb_channel::Class;
pub use lull_usb_protocol::Job;
pub use storage::Disk;

use alloc::borrow::Cow;

/// Why a task fails. Linux gets the message.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("the device has stalled an endpoint")]
    Stalled,
    #[error("a USB transfer has failed with Linux's error {0}")]
    Transfer(i32),
    #[error("the device took only {taken} of {sent} bytes")]
    ShortWrite { taken: u32, sent: u32 },
    #[error("the device has sent a malformed {0}")]
    Malformed(&'static str),
    #[error("the device is not a {0}")]
    WrongClass(Class),
    #[error("the user pressed Esc")]
    Cancelled,
    #[error("the line has more than {} characters", keyboard::MAX_LINE)]
    LineTooLong,
    #[error("the disk refuses with sense key {0:#x} and code {1:#04x}")]
    Sense(u8, u8),
    #[error("there is no sector {sector}: the disk's last is {last}")]
    NoSuchSector { sector: u32, last: u32 },
    /// A task's own.
    #[error("{0}")]
    Other(Cow<'static, str>),
}
