//! The networks that the sandbox joins by itself, as the main Linux stores them.
//!
//! The data is a byte for the format's version, and then [`Known`] in postcard's format.

use lull_sandbox_protocol::wifi::{Password, Ssid};
use lull_sandbox_protocol::{decode, encode};
use lull_vm_agent::Unopened;
use serde::{Deserialize, Serialize};

const VERSION: u8 = 2;

/// What outlives a restart.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Known {
    /// The one that was chosen last comes last.
    pub networks: Vec<Credentials>,
    /// Whether the user has said to stay off them all.
    pub is_disconnected: bool,
}

/// What it takes to join a network.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Credentials {
    pub ssid: Ssid,
    /// An open network has none.
    pub password: Option<Password>,
    /// Whether it must be asked for by name.
    pub is_hidden: bool,
    /// Whether it has been joined with WPA3, after which nothing else will do.
    pub is_wpa3: bool,
}

impl Known {
    pub fn parse(data: &[u8]) -> Result<Self, Unopened> {
        match data.split_first() {
            None => Ok(Self::default()),
            Some((&VERSION, rest)) => decode(rest).map_err(|_| Unopened::Damaged),
            Some((1, rest)) => Self::parse_version_1(rest).ok_or(Unopened::Damaged),
            Some((0, _)) => Err(Unopened::Damaged),
            Some((&newer, _)) => Err(Unopened::Newer(newer.into())),
        }
    }

    /// It does not say how each network was joined.
    fn parse_version_1(bytes: &[u8]) -> Option<Self> {
        let (networks, is_disconnected): (Vec<_>, _) = decode(bytes).ok()?;
        let network =
            |(ssid, password, is_hidden)| Credentials { ssid, password, is_hidden, is_wpa3: false };
        Some(Self { networks: networks.into_iter().map(network).collect(), is_disconnected })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        [vec![VERSION], encode(self)].concat()
    }

    pub fn get(&self, ssid: &Ssid) -> Option<&Credentials> {
        self.networks.iter().find(|network| network.ssid == *ssid)
    }

    /// Makes `network` the favourite, in place of any of the same name.
    pub fn remember(&mut self, network: Credentials) {
        self.forget(&network.ssid);
        self.networks.push(network);
    }

    pub fn forget(&mut self, ssid: &Ssid) {
        self.networks.retain(|network| network.ssid != *ssid);
    }
}

#[cfg(test)]
mod tests {
    use lull_sandbox_protocol::control::MAX_STORED;
    use lull_sandbox_protocol::wifi::{MAX_KNOWN, MAX_PASSWORD};

    use super::*;

    fn network(ssid: &[u8], password: Option<&str>) -> Credentials {
        Credentials {
            ssid: ssid.to_vec().try_into().unwrap(),
            password: password.map(|text| text.as_bytes().to_vec().try_into().unwrap()),
            is_hidden: password.is_none(),
            is_wpa3: false,
        }
    }

    #[test]
    fn version_1_is_still_read_and_version_2_keeps_its_bytes() {
        let fixture = b"\x01\x02\x04home\x01\x08password\x00\x02\xff\n\x00\x01\x01";
        let networks = vec![network(b"home", Some("password")), network(b"\xff\n", None)];
        let mut known = Known { networks, is_disconnected: true };
        assert_eq!(Known::parse(fixture).as_ref(), Ok(&known));

        let version_2 = b"\x02\x02\x04home\x01\x08password\x00\x01\x02\xff\n\x00\x01\x00\x01";
        known.networks[0].is_wpa3 = true;
        assert_eq!(known.to_bytes(), version_2);
        assert_eq!(Known::parse(version_2), Ok(known));
        for data in [&fixture[..], version_2] {
            for length in 1..data.len() {
                assert_eq!(Known::parse(&data[..length]), Err(Unopened::Damaged), "{length}");
            }
        }
        assert_eq!(Known::parse(b"\x03"), Err(Unopened::Newer(3)));
        assert_eq!(Known::parse(b""), Ok(Known::default()));
    }

    #[test]
    fn a_network_that_is_joined_again_moves_to_the_end_with_its_new_password() {
        let mut known = Known::default();
        for (ssid, password) in [(b"a", "old password"), (b"b", "password"), (b"a", "new password")]
        {
            known.remember(network(ssid, Some(password)));
        }
        let expected = [network(b"b", Some("password")), network(b"a", Some("new password"))];
        assert_eq!(known.networks, expected);
    }

    #[test]
    fn the_largest_list_fits_in_the_main_linuxs_store() {
        let networks = vec![network(&[1; 32], Some(&"a".repeat(MAX_PASSWORD))); MAX_KNOWN];
        assert!(Known { networks, is_disconnected: true }.to_bytes().len() <= MAX_STORED);
    }
}
