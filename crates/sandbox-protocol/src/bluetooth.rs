//! The Bluetooth sandbox: devices, pairings and the values of GATT characteristics. No HCI.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Protocol;

/// The longest value that ATT allows, in bytes.
pub const MAX_VALUE: usize = 512;
/// The longest name that Bluetooth allows, in bytes.
pub const MAX_NAME: usize = 248;
/// The most devices or characteristics in one answer.
pub const MAX_LISTED: usize = 1024;
/// The names of a characteristic's properties, from the lowest bit up.
pub const PROPERTIES: [&str; 6] =
    ["broadcast", "read", "write-without-response", "write", "notify", "indicate"];

/// A 16-bit UUID stands for this one with its number in the top 32 bits.
const BASE_UUID: u128 = 0x0000_0000_0000_1000_8000_0080_5f9b_34fb;

/// The role's protocol.
pub struct Bluetooth;

impl Protocol for Bluetooth {
    const SANDBOX: &'static str = "bluetooth";
    type Request = Request;
    type Reply = Reply;
}

/// What the main Linux can ask.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Request {
    /// Listens for so many seconds, then lists the devices that it heard.
    Scan(u16),
    /// Lists the devices that are paired or connected.
    Devices,
    /// Pairs and connects, with the passkey that the device shows or comes with, if any.
    Pair(Search, Option<Passkey>),
    /// Connects.
    Connect(Search),
    /// Disconnects.
    Disconnect(Address),
    /// Disconnects, and deletes the pairing.
    Forget(Address),
    /// Lists a device's characteristics.
    Services(Address),
    /// Gets a characteristic's value.
    Read(Address, Selector),
    /// Sets it.
    Write(Address, Selector, Vec<u8>),
    /// Gets [`Reply::Subscribed`], then each value that the device sends, until it is cancelled.
    Notify(Address, Selector),
}

/// What the sandbox answers.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Reply {
    /// One of a list.
    Device(Device),
    /// One of a list.
    Characteristic(Characteristic),
    /// The user must type this on the device.
    Passkey(Passkey),
    /// Notifications are on.
    Subscribed,
    /// A characteristic's value.
    Value(Vec<u8>),
}

/// A device that may have to be found first.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Search {
    /// Which.
    pub address: Address,
    /// How long to listen for it, if it is unknown.
    pub seconds: u16,
}

/// A remote device.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Device {
    /// Its address.
    pub address: Address,
    /// What it calls itself.
    pub name: Option<String>,
    /// Its signal's strength in dBm, during a scan.
    pub rssi: Option<i16>,
    /// Whether its keys are stored.
    pub is_paired: bool,
    /// Whether it is connected.
    pub is_connected: bool,
}

/// A value that a device offers.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Characteristic {
    /// The service that it is part of.
    pub service: Uuid,
    /// Its type.
    pub uuid: Uuid,
    /// Its declaration's handle, which tells it from others of its type.
    pub handle: u16,
    /// A bit for each of [`PROPERTIES`].
    pub properties: u8,
}

impl Characteristic {
    /// Those of [`PROPERTIES`] that it has.
    pub fn property_names(&self) -> Vec<&'static str> {
        let names = PROPERTIES.into_iter().enumerate();
        names.filter(|(bit, _)| self.properties >> bit & 1 == 1).map(|(_, name)| name).collect()
    }
}

/// A device's address, most significant byte first.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Address(pub [u8; 6]);

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes: Option<Vec<u8>> =
            text.split(':').map(|pair| Some(hex(pair, 2)? as u8)).collect();
        let bytes = bytes.and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or("an address looks like C0:00:00:00:00:01")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map(|byte| format!("{byte:02X}")).join(":"))
    }
}

/// The type of a service or a characteristic.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Uuid(pub u128);

impl Uuid {
    /// One of those that the Bluetooth SIG assigns.
    pub const fn assigned(number: u16) -> Self {
        Self(BASE_UUID | (number as u128) << 96)
    }
}

impl FromStr for Uuid {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let short = hex(text, 4).map(|number| Self::assigned(number as u16));
        let is_grouped = text.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
        let long = hex(&text.replace('-', ""), 32).filter(|_| is_grouped).map(Self);
        short.or(long).ok_or("a UUID looks like 2a19 or 00002a19-0000-1000-8000-00805f9b34fb")
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = format!("{:032x}", self.0);
        f.write_str(&[0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-"))
    }
}

/// Names one of a device's characteristics.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Selector {
    /// The only one of this type.
    Uuid(Uuid),
    /// The one with this [`Characteristic::handle`], written `@` and a decimal number.
    Handle(u16),
}

impl FromStr for Selector {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.strip_prefix('@') {
            Some(number) => number.parse().map(Self::Handle).or(Err("a handle looks like @17")),
            None => text.parse().map(Self::Uuid),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uuid(uuid) => uuid.fmt(f),
            Self::Handle(handle) => write!(f, "@{handle}"),
        }
    }
}

/// Up to six digits. Leading zeros count, since an old device's PIN is text.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(try_from = "String")]
pub struct Passkey(String);

impl TryFrom<String> for Passkey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_valid = (1..=6).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_digit());
        is_valid.then_some(Self(text)).ok_or("a passkey has one to six digits")
    }
}

impl FromStr for Passkey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for Passkey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn hex(text: &str, digits: usize) -> Option<u128> {
    let is_hex = text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    u128::from_str_radix(text, 16).ok().filter(|_| is_hex)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{decode, encode};

    #[test]
    fn what_is_printed_can_be_typed() {
        let mut chance = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let address = Address(std::array::from_fn(|_| chance.u8(..)));
            assert_eq!(address.to_string().to_lowercase().parse(), Ok(address));
            for selector in
                [Selector::Uuid(Uuid(chance.u128(..))), Selector::Handle(chance.u16(..))]
            {
                assert_eq!(selector.to_string().parse(), Ok(selector));
            }
        }
        assert_eq!("2A19".parse::<Uuid>(), "00002a19-0000-1000-8000-00805f9b34fb".parse());
    }

    #[test]
    fn near_misses_are_refused() {
        for text in ["", "C0:00:00:00:00", "C0:00:00:00:00:01:", "+0:00:00:00:00:01", "é:0:0:0:0:0"]
        {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
        for text in ["", "+a19", "2a190", "@", "@65536", "00002a190-000-1000-8000-00805f9b34fb"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_sandbox_cannot_pass_other_text_off_as_a_passkey() {
        assert_eq!(decode(&encode(&"004711")), Ok("004711".parse::<Passkey>().unwrap()));
        for text in ["", "1234567", "\x1b[2J"] {
            assert!(decode::<Passkey>(&encode(&text)).is_err());
        }
    }
}
