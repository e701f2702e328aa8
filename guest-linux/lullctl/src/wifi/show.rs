//! Prints what the WiFi sandbox reports.

use std::io::{self, Write};

use lull_client::Escaped;
use lull_sandbox_protocol::wifi::{Network, Ssid, State};
use serde_json::{Value, json};

use crate::table;

/// A network's name, fit for a terminal.
pub fn name(ssid: &Ssid) -> String {
    Escaped::line(ssid.bytes()).to_string()
}

pub fn networks(networks: &[Network], json: bool, out: &mut impl Write) -> io::Result<()> {
    if json {
        return writeln!(out, "{}", networks.iter().map(network_json).collect::<Value>());
    }
    let row = |Network { ssid, bssid, frequency, signal, security }: &Network| {
        let (frequency, signal) = (format!("{frequency} MHz"), format!("{signal} dBm"));
        vec![bssid.to_string(), frequency, signal, security.to_string(), name(ssid)]
    };
    // The name comes last, where it cannot pass for another column.
    let headings = ["bssid", "frequency", "signal", "security", "ssid"];
    table::write(&headings, &networks.iter().map(row).collect::<Vec<_>>(), out)
}

pub fn names(names: &[Ssid], json: bool, out: &mut impl Write) -> io::Result<()> {
    if json {
        return writeln!(out, "{}", names.iter().map(name_json).collect::<Value>());
    }
    names.iter().try_for_each(|ssid| writeln!(out, "{}", name(ssid)))
}

pub fn state(state: &State, json: bool, out: &mut impl Write) -> io::Result<()> {
    let (word, network) = match state {
        State::Disconnected => ("disconnected", None),
        State::Searching => ("searching", None),
        State::Connected(network) => ("connected", Some(network)),
    };
    if json {
        let mut object = network.map_or(json!({}), network_json);
        object["state"] = word.into();
        return writeln!(out, "{object}");
    }
    let Some(Network { ssid, bssid, frequency, signal, security }) = network else {
        return writeln!(out, "{word}");
    };
    writeln!(out, "{word} to {}", name(ssid))?;
    writeln!(out, "{security}, {bssid}, {frequency} MHz, {signal} dBm")
}

fn name_json(ssid: &Ssid) -> Value {
    json!({ "ssid": name(ssid), "ssid_hex": format!("{ssid:x}") })
}

fn network_json(network: &Network) -> Value {
    let mut object = name_json(&network.ssid);
    object["bssid"] = network.bssid.to_string().into();
    object["frequency"] = network.frequency.into();
    object["signal"] = network.signal.into();
    object["security"] = network.security.to_string().into();
    object
}

#[cfg(test)]
mod tests {
    use lull_sandbox_protocol::wifi::{Address, Security};

    use super::*;

    #[test]
    fn no_name_puts_a_control_character_or_a_line_in_any_output() {
        for byte in 0..=u8::MAX {
            let ssid = Ssid::try_from(vec![0xc2, byte, b'x']).unwrap();
            let (bssid, security) = (Address([2; 6]), Security::Open);
            let network = Network { ssid: ssid.clone(), bssid, frequency: 0, signal: 0, security };
            let mut out = Vec::new();
            for json in [false, true] {
                networks(std::slice::from_ref(&network), json, &mut out).unwrap();
                names(std::slice::from_ref(&ssid), json, &mut out).unwrap();
                state(&State::Connected(network.clone()), json, &mut out).unwrap();
            }
            let text = String::from_utf8(out).unwrap();
            assert_eq!(
                text.matches(char::is_control).collect::<String>(),
                "\n".repeat(8),
                "{text}"
            );
        }
    }
}
