//! What the two ends say to each other, apart from USB/IP.

use crate::Error;
use alloc::string::String;
use core::fmt;
use serde::{Deserialize, Serialize};

/// Every record is padded to at least this much content, and a keyboard's hold no more.
pub const CELL: usize = 256;
/// The most bytes in a purpose or a notice, so that any control message fits in a cell.
pub const MAX_TEXT: usize = 200;

/// A kind of device.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Class {
    /// A HID keyboard with the boot protocol.
    Keyboard,
    /// SCSI storage with the Bulk-Only Transport.
    Storage,
}

impl Class {
    /// The class, subclass and protocol of its interface.
    pub fn interface(self) -> [u8; 3] {
        match self {
            Self::Keyboard => [0x03, 0x01, 0x01],
            Self::Storage => [0x08, 0x06, 0x50],
        }
    }

    /// Whether its records go at a fixed rate and size, so that they do not show when it is used.
    pub fn is_paced(self) -> bool {
        self == Self::Keyboard
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Keyboard => "keyboard",
            Self::Storage => "storage device",
        })
    }
}

/// The content of a control record.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Control {
    /// The TEE's first record: what it wants, and for what purpose.
    Request(Class, String),
    /// The user has approved. USB/IP knows the device by this number.
    Granted(u32),
    /// Text from the TEE for the proxy's user.
    Notice(String),
    /// The sender's last record, with the reason if something went wrong.
    Close(Option<Error>),
}
