//! Why a request failed, in words for the user.

use lull_sandbox_protocol::bluetooth::{Address, Selector};

/// A cause.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("unknown device {0}: `lullctl bt scan` lists those in range")]
    UnknownDevice(Address),
    #[error("the device is not connected: use `lullctl bt connect`")]
    NotConnected,
    #[error("the device has disconnected")]
    Disconnected,
    #[error("the characteristic needs pairing: use `lullctl bt pair`")]
    NeedsPairing,
    #[error("no such characteristic {0}: `lullctl bt services` lists them")]
    NoSuchCharacteristic(Selector),
    #[error("several characteristics are {0}: name one by its handle, such as @{1}")]
    Ambiguous(Selector, u16),
    #[error("the characteristic does not offer `{0}`")]
    NotOffered(&'static str),
    #[error("the device refused, with ATT error {0}")]
    Refused(String),
    #[error("pairing failed: the passkey was wrong, or the device refused")]
    PairingFailed,
    #[error("another device is being paired")]
    PairingBusy,
    #[error("there is no room to keep this pairing: use `lullctl bt forget` on another")]
    StoreFull,
    #[error("timed out: the device does not answer")]
    TimedOut,
    #[error("nobody waits for the answer")]
    Cancelled,
    #[error("the sandbox has no working Bluetooth adapter")]
    NoAdapter,
    #[error("the sandbox's D-Bus has failed")]
    Bus,
    #[error("BlueZ says: {message} ({name})")]
    Other { name: String, message: String },
}

impl Failure {
    /// Whether it is ATT's "unlikely error", which BlueZ also gives for what it could not send.
    pub fn is_vague(&self) -> bool {
        matches!(self, Self::Refused(code) if code == "0x0e")
    }

    /// Whether it is BlueZ's error called `wanted`, such as `InProgress`.
    pub fn is(&self, wanted: &str) -> bool {
        matches!(self, Self::Other { name, .. } if name == wanted)
    }
}

impl From<dbus::Error> for Failure {
    fn from(error: dbus::Error) -> Self {
        let name = error.name().and_then(|name| name.rsplit('.').next()).unwrap_or_default();
        let message = error.message().unwrap_or_default();
        if let Some((_, code)) = message.split_once("ATT error: ") {
            return Self::Refused(code.into());
        }
        match (name, message) {
            ("NotConnected", _) | (_, "Not connected") => Self::NotConnected,
            (_, "Not paired") => Self::NeedsPairing,
            ("AuthenticationFailed" | "AuthenticationRejected", _) => Self::PairingFailed,
            ("AuthenticationTimeout" | "ConnectionAttemptFailed", _) => Self::TimedOut,
            // The kernel gives up on a silent device by aborting the connection.
            (_, "le-connection-abort-by-local") => Self::TimedOut,
            _ if message.ends_with("-timeout") => Self::TimedOut,
            _ => Self::Other { name: name.into(), message: message.into() },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(name: &str, message: &str) -> Failure {
        dbus::Error::new_custom(format!("org.bluez.Error.{name}"), message).into()
    }

    #[test]
    fn the_errors_of_bluez_become_causes() {
        assert_eq!(failure("NotPermitted", "Not paired"), Failure::NeedsPairing);
        assert_eq!(failure("Failed", "br-connection-page-timeout"), Failure::TimedOut);
        let refused = failure("Failed", "Operation failed with ATT error: 0x80");
        assert_eq!(refused, Failure::Refused("0x80".into()));
        assert!(failure("InProgress", "In Progress").is("InProgress"));
    }
}
