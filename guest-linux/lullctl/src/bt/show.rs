//! Prints what devices say about themselves, which is never to be trusted.

use std::io::{self, Write};

use lull_client::Escaped;
use lull_sandbox_protocol::bluetooth::{Characteristic, Device};
use serde_json::{Value, json};

use crate::table;

/// Prints a list of devices.
pub fn devices(devices: &[Device], as_json: bool, out: &mut impl Write) -> io::Result<()> {
    if as_json {
        let entry = |device: &Device| {
            json!({
                "address": device.address.to_string(),
                "name": device.name,
                "rssi": device.rssi,
                "paired": device.is_paired,
                "connected": device.is_connected,
            })
        };
        return write_json(devices.iter().map(entry).collect(), out);
    }
    let yes_or_no = |flag| if flag { "yes" } else { "no" }.to_owned();
    let row = |device: &Device| {
        vec![
            device.address.to_string(),
            device.rssi.map_or("-".into(), |rssi| rssi.to_string()),
            yes_or_no(device.is_paired),
            yes_or_no(device.is_connected),
            Escaped::line(device.name.as_deref().unwrap_or("-").as_bytes()).to_string(),
        ]
    };
    let rows: Vec<_> = devices.iter().map(row).collect();
    table::write(&["address", "rssi", "paired", "connected", "name"], &rows, out)
}

/// Prints a list of characteristics.
pub fn characteristics(
    all: &[Characteristic],
    as_json: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    if as_json {
        let entry = |one: &Characteristic| {
            json!({
                "service": one.service.to_string(),
                "characteristic": one.uuid.to_string(),
                "handle": one.handle,
                "properties": one.property_names(),
            })
        };
        return write_json(all.iter().map(entry).collect(), out);
    }
    let row = |one: &Characteristic| {
        let (handle, properties) = (format!("@{}", one.handle), one.property_names().join(","));
        vec![one.service.to_string(), one.uuid.to_string(), handle, properties]
    };
    let rows: Vec<_> = all.iter().map(row).collect();
    table::write(&["service", "characteristic", "handle", "properties"], &rows, out)
}

/// A characteristic's value, on one line.
pub fn value(bytes: &[u8], as_text: bool) -> String {
    if as_text {
        return Escaped::line(bytes).to_string();
    }
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Writes ASCII alone, since JSON lets DEL, the C1 controls and bidi marks stand unescaped.
fn write_json(value: Value, out: &mut impl Write) -> io::Result<()> {
    for unit in format!("{value:#}\n").encode_utf16() {
        match unit {
            ..0x7f => out.write_all(&[unit as u8])?,
            _ => write!(out, "\\u{unit:04x}")?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use lull_sandbox_protocol::bluetooth::Address;

    use super::*;

    #[test]
    fn a_name_cannot_steer_the_terminal_yet_survives_in_json() {
        let text = "\x1b[2J\x7f\u{9b}\u{202e}\r\n🦷";
        let (address, name) = (Address([0; 6]), Some(text.into()));
        let list = [Device { address, name, rssi: None, is_paired: false, is_connected: false }];
        let [table, json] = [false, true].map(|as_json| {
            let mut out = Vec::new();
            devices(&list, as_json, &mut out).unwrap();
            String::from_utf8(out).unwrap()
        });
        assert!(table.ends_with("\\x1b[2J\\x7f\\u{9b}\\u{202e}\\r\\n🦷\n"), "{table}");
        assert!(json.bytes().all(|byte| matches!(byte, b'\n' | b' '..=b'~')), "{json}");
        assert_eq!(serde_json::from_str::<Value>(&json).unwrap()[0]["name"], text);
    }
}
