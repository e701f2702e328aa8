//! The networks that the sandbox joins by itself, as the main Linux stores them.
//!
//! The data is a byte for the format's version, and then [`Known`] in postcard's format.

use lull_sandbox_protocol::wifi::{Password, Ssid};
use lull_sandbox_protocol::{decode, encode};
use serde::{Deserialize, Serialize};

const VERSION: u8 = 1;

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
}

impl Known {
    pub fn parse(data: &[u8]) -> Result<Self, String> {
        match data.split_first() {
            None => Ok(Self::default()),
            Some((&VERSION, rest)) => decode(rest).map_err(|_| "they are damaged".into()),
            Some((other, _)) => Err(format!("they have format {other}, and not {VERSION}")),
        }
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
    use lull_sandbox_protocol::wifi::MAX_KNOWN;

    use super::*;

    fn network(ssid: &[u8], password: Option<&str>) -> Credentials {
        Credentials {
            ssid: ssid.to_vec().try_into().unwrap(),
            password: password.map(|text| text.as_bytes().to_vec().try_into().unwrap()),
            is_hidden: password.is_none(),
        }
    }

    #[test]
    fn version_1_is_still_read_and_written() {
        let fixture = b"\x01\x02\x04home\x01\x08password\x00\x02\xff\n\x00\x01\x01";
        let networks = vec![network(b"home", Some("password")), network(b"\xff\n", None)];
        let known = Known { networks, is_disconnected: true };
        assert_eq!(Known::parse(fixture).as_ref(), Ok(&known));
        assert_eq!(known.to_bytes(), fixture);
        for length in 1..fixture.len() {
            assert!(Known::parse(&fixture[..length]).is_err(), "{length}");
        }
        assert!(Known::parse(b"\x02").unwrap_err().contains("format 2"));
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
        let networks = vec![network(&[1; 32], Some(&"a".repeat(64))); MAX_KNOWN];
        assert!(Known { networks, is_disconnected: true }.to_bytes().len() <= MAX_STORED);
    }
}
