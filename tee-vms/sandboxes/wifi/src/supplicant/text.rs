//! What wpa_supplicant prints. The names in it come from the air.

use lull_sandbox_protocol::wifi::{Address, Network, Scheme, Security, Ssid};

use crate::interface;

/// What the supplicant announces.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// It has joined the network of this number.
    Connected(u32),
    Disconnected,
    /// The network of this number does not share its password.
    WrongPassword(u32),
    /// This access point has refused the proof of a WPA3 password.
    ProofRefused(Address),
    /// This access point has turned the station away for another reason, with this status code.
    Rejected(Address, u16),
    ScanEnded,
}

/// Lines of `key=value`.
pub struct Fields(pub String);

impl Event {
    /// Where a line holds a name, which can hold any words, only those around it are read.
    pub fn parse(line: &str) -> Option<Self> {
        let (_priority, line) = line.split_once('>')?;
        let mut words = line.split_whitespace();
        Some(match words.next()?.strip_prefix("CTRL-EVENT-")? {
            "CONNECTED" => {
                Self::Connected(words.find_map(|word| word.strip_prefix("[id="))?.parse().ok()?)
            }
            "DISCONNECTED" => Self::Disconnected,
            "SSID-TEMP-DISABLED" if words.next_back() == Some("reason=WRONG_KEY") => {
                Self::WrongPassword(words.next()?.strip_prefix("id=")?.parse().ok()?)
            }
            "AUTH-REJECT" => {
                let access_point = Address(interface::parse_address(words.next()?)?);
                let is_proof = words.by_ref().take(2).eq(["auth_type=3", "auth_transaction=2"]);
                match status(words)? {
                    // An unspecified failure from older access points, and a failed challenge from newer.
                    1 | 15 if is_proof => Self::ProofRefused(access_point),
                    code => Self::Rejected(access_point, code),
                }
            }
            "ASSOC-REJECT" => {
                let address = interface::parse_address(words.next()?.strip_prefix("bssid=")?)?;
                Self::Rejected(Address(address), status(words)?)
            }
            "SCAN-RESULTS" | "SCAN-FAILED" => Self::ScanEnded,
            _ => return None,
        })
    }
}

fn status<'a>(mut words: impl Iterator<Item = &'a str>) -> Option<u16> {
    words.find_map(|word| word.strip_prefix("status_code="))?.parse().ok()
}

impl Fields {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn number<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse().ok()
    }

    /// The access point that a reply to `BSS` describes, unless it hides its name.
    pub fn network(&self) -> Option<Network> {
        let name = unescape(self.get("ssid")?)?;
        Some(Network {
            ssid: Ssid::try_from(name).ok().filter(|ssid| ssid.bytes().iter().any(|&b| b != 0))?,
            bssid: Address(interface::parse_address(self.get("bssid")?)?),
            frequency: self.number("freq")?,
            signal: self.number("level")?,
            security: security(self.get("flags")?),
        })
    }
}

fn security(flags: &str) -> Security {
    let schemes = flags
        .split(['[', ']'])
        .filter(|flag| flag.starts_with("WPA2-") || flag.starts_with("RSN-"));
    let methods = schemes.flat_map(|scheme| scheme.split_once('-')).flat_map(|s| s.1.split('+'));
    // Those for fast roaming (`FT/`) and longer keys come beside the plain ones, which are used.
    let offers =
        |name| methods.clone().any(|one| one.starts_with(name) && !one.contains("EXT-KEY"));
    if flags.contains("[IBSS]") || flags.contains("[MESH]") {
        Security::Unsupported(Scheme::NoAccessPoint)
    } else if offers("PSK") && offers("SAE") {
        Security::Wpa2Or3
    } else if offers("PSK") {
        Security::Wpa2
    } else if offers("SAE") {
        Security::Wpa3
    } else {
        let marks = [
            ("EAP", Scheme::Enterprise),
            ("OSEN", Scheme::Enterprise),
            // `[OWE-TRANS-OPEN]` marks the open twin of such a network.
            ("-OWE", Scheme::EnhancedOpen),
            ("WPA2", Scheme::Other),
            ("RSN", Scheme::Other),
            ("WPA", Scheme::Wpa1),
            ("WEP", Scheme::Wep),
        ];
        let found = marks.into_iter().find(|(mark, _)| flags.contains(mark));
        found.map_or(Security::Open, |(_, scheme)| Security::Unsupported(scheme))
    }
}

/// Undoes the supplicant's escapes, which are C's with `\e` added.
fn unescape(text: &str) -> Option<Vec<u8>> {
    let (mut rest, mut bytes) = (text.bytes(), Vec::new());
    while let Some(byte) = rest.next() {
        bytes.push(match (byte == b'\\').then(|| rest.next()) {
            None => byte,
            Some(Some(b'x')) => {
                let mut digit = || char::from(rest.next()?).to_digit(16);
                (digit()? << 4 | digit()?) as u8
            }
            Some(Some(b'e')) => 0x1b,
            Some(Some(b'n')) => b'\n',
            Some(Some(b'r')) => b'\r',
            Some(Some(b't')) => b'\t',
            Some(other) => other?,
        });
    }
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn access_point(flags: &str, ssid: &str) -> Option<Network> {
        let fixed = "id=0\nbssid=02:54:00:4c:00:12\nfreq=2437\nlevel=-50";
        Fields(format!("{fixed}\nflags={flags}\nssid={ssid}\n")).network()
    }

    #[test]
    fn an_access_point_is_read_with_its_exact_name() {
        let network =
            access_point("[WPA2-SAE-CCMP][ESS]", r#"caf\xc3\xa9 \"3\"\e[7m\xff"#).unwrap();
        assert_eq!(network.ssid.bytes(), b"caf\xc3\xa9 \"3\"\x1b[7m\xff");
        assert_eq!(network.bssid.to_string(), "02:54:00:4c:00:12");
        assert_eq!((network.frequency, network.signal), (2437, -50));
        for nameless in ["", r"\x00\x00", r"cut\x4", "cut\\"] {
            assert_eq!(access_point("[ESS]", nameless), None, "{nameless}");
        }
    }

    #[test]
    fn only_a_network_without_any_scheme_is_open() {
        for (flags, expected) in [
            ("[WPS][ESS]", Security::Open),
            ("[WPA-PSK-TKIP][WPA2-PSK-CCMP+TKIP][ESS]", Security::Wpa2),
            ("[WPA2-PSK+SAE-CCMP][ESS]", Security::Wpa2Or3),
            ("[WPA2-PSK-SHA256+FT/SAE+SAE-CCMP][SAE-H2E][ESS]", Security::Wpa2Or3),
            ("[WPA2-PSK+SAE-EXT-KEY-CCMP][ESS]", Security::Wpa2),
            ("[WPA2-SAE-CCMP][ESS]", Security::Wpa3),
            ("[WPA2-EAP-CCMP][ESS]", Security::Unsupported(Scheme::Enterprise)),
            ("[WPA-PSK-TKIP][ESS]", Security::Unsupported(Scheme::Wpa1)),
            ("[WEP][ESS]", Security::Unsupported(Scheme::Wep)),
            ("[WPA2-OWE-CCMP][ESS]", Security::Unsupported(Scheme::EnhancedOpen)),
            ("[OWE-TRANS-OPEN][ESS]", Security::Open),
            ("[WPA2-FT/PSK-CCMP][ESS]", Security::Unsupported(Scheme::Other)),
            ("[IBSS]", Security::Unsupported(Scheme::NoAccessPoint)),
        ] {
            assert_eq!(access_point(flags, "name").unwrap().security, expected, "{flags}");
        }
    }

    #[test]
    fn a_name_cannot_forge_an_event() {
        let disabled = |ssid: &str, reason: &str| {
            let details =
                format!("id=3 ssid=\"{ssid}\" auth_failures=1 duration=10 reason={reason}");
            Event::parse(&format!("<3>CTRL-EVENT-SSID-TEMP-DISABLED {details}"))
        };
        assert_eq!(disabled("a id=4 b", "WRONG_KEY"), Some(Event::WrongPassword(3)));
        assert_eq!(disabled("a reason=WRONG_KEY b", "CONN_FAILED"), None);
        assert_eq!(Event::parse("<3>Trying to associate with '>CTRL-EVENT-DISCONNECTED '"), None);
        let joined =
            "<3>CTRL-EVENT-CONNECTED - Connection to 02:00:00:00:00:01 completed [id=7 id_str=]";
        assert_eq!(Event::parse(joined), Some(Event::Connected(7)));
    }

    #[test]
    fn only_a_refused_proof_blames_a_wpa3_password() {
        let rejected = |details: &str| {
            Event::parse(&format!("<3>CTRL-EVENT-AUTH-REJECT 02:02:02:02:02:02 {details}"))
        };
        let other = |code| Some(Event::Rejected(Address([2; 6]), code));
        let refused = Some(Event::ProofRefused(Address([2; 6])));
        assert_eq!(rejected("auth_type=3 auth_transaction=2 status_code=1"), refused);
        assert_eq!(rejected("auth_type=3 auth_transaction=1 status_code=1"), other(1));
        assert_eq!(rejected("auth_type=0 auth_transaction=2 status_code=1"), other(1));
        let full = "<3>CTRL-EVENT-ASSOC-REJECT bssid=02:02:02:02:02:02 status_code=17";
        assert_eq!(Event::parse(full), other(17));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_name_survives_its_escapes(name in vec(any::<u8>(), 0..33)) {
            prop_assert_eq!(unescape(&name.escape_ascii().to_string()), Some(name));
        }
    }
}
