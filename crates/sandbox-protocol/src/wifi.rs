//! The WiFi sandbox's messages. Names and passwords are checked as they are decoded.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Protocol;

/// How many networks the sandbox remembers.
pub const MAX_KNOWN: usize = 64;
/// The longest password, in bytes. WPA3 has no limit, and so many of these fit in the store.
pub const MAX_PASSWORD: usize = 384;

/// The WiFi sandbox's protocol.
pub struct Wifi;

impl Protocol for Wifi {
    const SANDBOX: &'static str = "wifi";
    type Request = Request;
    type Reply = Reply;
}

/// What `lullctl wifi` asks.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Request {
    /// A [`Reply::Network`] for each access point in range.
    Scan,
    /// One [`Reply::State`].
    Status,
    /// A [`Reply::Known`] for each stored network, the favourite first.
    Known,
    /// Joins a network, and stores it if that works.
    Connect(Connect),
    /// Leaves the network, and joins no other until the next [`Request::Connect`].
    Disconnect,
    /// Removes a stored network, and leaves it.
    Forget(Ssid),
}

/// A network to join.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Connect {
    /// The network's name, as it is on the air.
    pub ssid: Ssid,
    /// Its password, if the user has given one.
    pub password: Option<Password>,
    /// Whether a stored password may stand in for that.
    pub may_use_stored: bool,
    /// Whether its beacons leave the name out.
    pub is_hidden: bool,
}

/// What the sandbox answers.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Reply {
    /// The change has been made.
    Done,
    /// It has not.
    Refused(Refusal),
    /// An access point in range.
    Network(Network),
    /// The link's state.
    State(State),
    /// A stored network.
    Known(Ssid),
}

/// Why a request changed nothing.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Refusal {
    /// No access point of that name is in range.
    NotFound,
    /// The network is protected, and there is no password to try.
    NeedsPassword,
    /// The access point does not share the password.
    WrongPassword,
    /// There is a password, but the network in range is open.
    NotProtected,
    /// The network's security is [`Security::Unsupported`].
    Unsupported(Scheme),
    /// The access point did not let the station in.
    TimedOut,
    /// [`MAX_KNOWN`] networks are stored already.
    TooMany,
    /// No network of that name is stored.
    NotKnown,
    /// The network has been joined with WPA3, and none of that name in range offers it.
    Downgraded,
    /// Only WPA2 can be had, which takes no password of this length.
    NotForWpa2,
    /// WPA3 is needed, and the radio's driver lacks it.
    RadioLacksWpa3,
    /// The access point keeps turning the station away, with this status code of IEEE 802.11.
    Rejected(u16),
}

/// The link's state.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum State {
    /// It is down, and will stay so.
    Disconnected,
    /// It is down until a stored network is in range.
    Searching,
    /// It is up, through this access point.
    Connected(Network),
}

/// An access point.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Network {
    /// Its network's name.
    pub ssid: Ssid,
    /// Its own address.
    pub bssid: Address,
    /// Its channel's centre, in MHz.
    pub frequency: u16,
    /// How well it is heard, in dBm.
    pub signal: i16,
    /// What it asks of a station.
    pub security: Security,
}

/// How a network is protected.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Security {
    /// Not at all.
    Open,
    /// By WPA2 with a password.
    Wpa2,
    /// By WPA3 with a password.
    Wpa3,
    /// In a way that the sandbox cannot join.
    Unsupported(Scheme),
    /// By WPA3, or by WPA2 for stations that lack it. It is shown as WPA3.
    Wpa2Or3,
}

/// A kind of network that the sandbox cannot join.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Scheme {
    /// WEP.
    Wep,
    /// The first WPA.
    Wpa1,
    /// A login at an enterprise's server.
    Enterprise,
    /// Encryption without a password.
    EnhancedOpen,
    /// An ad hoc or mesh network.
    NoAccessPoint,
    /// Any other, such as fast roaming alone.
    Other,
}

impl Security {
    /// Whether a station can use WPA2.
    pub fn has_wpa2(self) -> bool {
        matches!(self, Self::Wpa2 | Self::Wpa2Or3)
    }

    /// Whether a station can use WPA3.
    pub fn has_wpa3(self) -> bool {
        matches!(self, Self::Wpa3 | Self::Wpa2Or3)
    }
}

/// A MAC address.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Address(pub [u8; 6]);

/// A network's name: from 1 to 32 bytes, which need not be text. `{:x}` shows them in hexadecimal.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(try_from = "Vec<u8>")]
pub struct Ssid(Vec<u8>);

/// From 1 to [`MAX_PASSWORD`] bytes of text without control characters.
#[derive(Clone, Deserialize, Eq, PartialEq, Serialize)]
#[serde(try_from = "Vec<u8>")]
pub struct Password(String);

impl Ssid {
    /// The name. Escape it before showing it.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl TryFrom<Vec<u8>> for Ssid {
    type Error = String;

    fn try_from(bytes: Vec<u8>) -> Result<Self, String> {
        match bytes.len() {
            1..=32 => Ok(Self(bytes)),
            length => Err(format!("a network's name has 1 to 32 bytes, and this one has {length}")),
        }
    }
}

impl fmt::LowerHex for Ssid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl Password {
    /// The secret itself.
    pub fn text(&self) -> &str {
        &self.0
    }

    /// Whether WPA2 can use it.
    pub fn suits_wpa2(&self) -> bool {
        (8..=63).contains(&self.0.len()) || self.is_key()
    }

    /// Whether WPA2 would take it for the key itself. To WPA3 it is a password like any other.
    pub fn is_key(&self) -> bool {
        self.0.len() == 64 && self.0.bytes().all(|byte| byte.is_ascii_hexdigit())
    }
}

impl TryFrom<Vec<u8>> for Password {
    type Error = String;

    fn try_from(bytes: Vec<u8>) -> Result<Self, String> {
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains(char::is_control));
        let password = Self(text.ok_or("a password must be text without control characters")?);
        match password.0.len() {
            1..=MAX_PASSWORD => Ok(password),
            length => {
                Err(format!("a password has 1 to {MAX_PASSWORD} bytes, and this one has {length}"))
            }
        }
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password(..)")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map(|byte| format!("{byte:02x}")).join(":"))
    }
}

impl fmt::Display for Security {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Open => "open",
            Self::Wpa2 => "wpa2",
            Self::Wpa3 | Self::Wpa2Or3 => "wpa3",
            Self::Unsupported(_) => "unsupported",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{decode, encode};

    #[test]
    fn a_name_has_1_to_32_bytes_however_it_arrives() {
        for length in 0..40 {
            let bytes = vec![0xff_u8; length];
            assert_eq!(decode::<Ssid>(&encode(&bytes)).is_ok(), (1..=32).contains(&length));
        }
    }

    #[test]
    fn a_password_is_what_wpa_takes_and_cannot_end_a_line() {
        let is_valid = |text: &[u8]| decode::<Password>(&encode(&text)).is_ok();
        for length in 0..400 {
            let password = decode::<Password>(&encode(&vec![b'z'; length])).ok();
            assert_eq!(password.is_some(), (1..=384).contains(&length), "{length}");
            assert_eq!(password.is_some_and(|it| it.suits_wpa2()), (8..=63).contains(&length));
        }
        assert!(is_valid(&[b'F'; 64]) && is_valid("pä\"ss; $word".as_bytes()));
        for text in [&b"password\nPING"[..], b"password\0", b"password\xff"] {
            assert!(!is_valid(text), "{text:?}");
        }
    }
}
