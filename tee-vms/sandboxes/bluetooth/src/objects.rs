//! What BlueZ knows at one moment.

use std::collections::{BTreeMap, HashMap};

use dbus::Path;
use dbus::arg::{PropMap, prop_cast};
use lull_sandbox_protocol::bluetooth::{Address, Characteristic, Device, PROPERTIES, Uuid};

use crate::bus::{ADAPTER, Bus, CHARACTERISTIC, DEVICE};
use crate::failure::Failure;

const SERVICE: &str = "org.bluez.GattService1";
const HID_OVER_GATT: Uuid = Uuid::assigned(0x1812);

/// Each object's properties, by path and interface.
pub struct Objects(BTreeMap<Path<'static>, HashMap<String, PropMap>>);

/// A device, as BlueZ sees it.
pub struct Remote {
    pub path: String,
    pub device: Device,
    pub is_trusted: bool,
    pub has_services: bool,
    pub is_le_input: bool,
}

impl Objects {
    /// Asks BlueZ.
    pub fn fetch(bus: &mut Bus) -> Result<Self, Failure> {
        let method = ("org.freedesktop.DBus.ObjectManager", "GetManagedObjects");
        bus.call("/", method, ()).map(|(objects,)| Self(objects))
    }

    /// The path of the radio.
    pub fn adapter(&self) -> Result<String, Failure> {
        let powered = self.with(ADAPTER).find(|(_, properties)| flag(properties, "Powered"));
        powered.map(|(path, _)| path.to_owned()).ok_or(Failure::NoAdapter)
    }

    /// Every device, in the order of their addresses.
    pub fn remotes(&self) -> impl Iterator<Item = Remote> {
        self.with(DEVICE).filter_map(|(path, properties)| {
            let device = Device {
                address: text(properties, "Address")?.parse().ok()?,
                name: text(properties, "Name").map(String::from),
                rssi: prop_cast(properties, "RSSI").copied(),
                is_paired: flag(properties, "Bonded"),
                is_connected: flag(properties, "Connected"),
            };
            Some(Remote {
                path: path.to_owned(),
                device,
                is_trusted: flag(properties, "Trusted"),
                has_services: flag(properties, "ServicesResolved"),
                is_le_input: list(properties, "UUIDs").contains(&HID_OVER_GATT.to_string()),
            })
        })
    }

    /// One device. Pairing may reveal a lasting address, and its path then keeps the earlier one.
    pub fn remote(&self, address: Address) -> Result<Remote, Failure> {
        let tail = address.to_string().replace(':', "_");
        let found = self.remotes().find(|r| r.device.address == address || r.path.ends_with(&tail));
        found.ok_or(Failure::UnknownDevice(address))
    }

    /// The path and description of each of a device's characteristics, in the device's order.
    pub fn characteristics(&self, remote: &Remote) -> Vec<(String, Characteristic)> {
        let describe = |(path, properties): (&str, &PropMap)| {
            let service = self.0.get(prop_cast::<Path>(properties, "Service")?)?.get(SERVICE)?;
            let flags = list(properties, "Flags");
            let bits = PROPERTIES.iter().map(|name| flags.iter().any(|flag| flag == name));
            let characteristic = Characteristic {
                service: text(service, "UUID")?.parse().ok()?,
                uuid: text(properties, "UUID")?.parse().ok()?,
                handle: *prop_cast(properties, "Handle")?,
                properties: bits.rev().fold(0, |all, bit| all << 1 | u8::from(bit)),
            };
            Some((path.to_owned(), characteristic))
        };
        let own = self.with(CHARACTERISTIC).filter(|(path, _)| path.starts_with(&remote.path));
        own.filter_map(describe).collect()
    }

    fn with(&self, interface: &'static str) -> impl Iterator<Item = (&str, &PropMap)> {
        self.0.iter().filter_map(move |(path, object)| Some((&**path, object.get(interface)?)))
    }
}

fn flag(properties: &PropMap, name: &str) -> bool {
    prop_cast(properties, name) == Some(&true)
}

fn text<'a>(properties: &'a PropMap, name: &str) -> Option<&'a str> {
    prop_cast::<String>(properties, name).map(String::as_str)
}

fn list<'a>(properties: &'a PropMap, name: &str) -> &'a [String] {
    prop_cast::<Vec<String>>(properties, name).map_or(&[], Vec::as_slice)
}
