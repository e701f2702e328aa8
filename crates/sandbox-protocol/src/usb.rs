//! The USB sandbox's messages.

use serde::{Deserialize, Serialize};

use crate::Protocol;

/// The USB sandbox's protocol.
pub struct Usb;

impl Protocol for Usb {
    const SANDBOX: &'static str = "usb";
    type Request = Request;
    type Reply = Device;
}

/// What `lullctl usb` asks.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Request {
    /// One reply for each device that is plugged in.
    List,
}

/// A device, as it describes itself.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Device {
    /// Its bus and port, such as `1-2`.
    pub port: String,
    /// Its vendor's and product's numbers.
    pub id: [u16; 2],
    /// Its maker, its name and its serial number.
    pub name: String,
    /// The class of each interface, and whether it is let through.
    pub interfaces: Vec<(String, bool)>,
}
