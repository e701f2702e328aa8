//! Authorising devices and their interfaces, through sysfs.
//!
//! A device is authorised only if it lists an allowed interface. Its interfaces then start
//! unauthorised, so a keyboard that is also a disk gets only a keyboard's driver.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use lull_client::Escaped;
use lull_sandbox_protocol::UsbClass;
use lull_sandbox_protocol::usb::Device;

use crate::class::Class;

/// The most interfaces that are named for one device. It can claim thousands.
const MAX_LISTED: usize = 32;

pub struct Gate {
    bus: PathBuf,
    allowed: Vec<UsbClass>,
    /// By port and address. A device that is plugged in again gets a new address.
    judged: BTreeMap<(String, String), Device>,
}

impl Gate {
    /// `bus` is `/sys/bus/usb`.
    pub fn new(bus: PathBuf, allowed: Vec<UsbClass>) -> Self {
        Self { bus, allowed, judged: BTreeMap::new() }
    }

    pub fn devices(&self) -> Vec<Device> {
        self.judged.values().cloned().collect()
    }

    /// Judges whatever is new, and gives a line for each device. Any may vanish meanwhile.
    pub fn admit(&mut self) -> io::Result<Vec<String>> {
        let (mut verdicts, mut present) = (Vec::new(), BTreeMap::new());
        for port in self.names()?.into_iter().filter(|name| is_device(name)) {
            let folder = self.folder(&port);
            // Until the kernel has bound it, its set-up would undo ours.
            if !folder.join("driver").exists() {
                continue;
            }
            let key = (port, text(&folder, "devnum"));
            let device = match self.judged.remove(&key) {
                Some(device) => device,
                None => {
                    let Ok(device) = self.describe(&key.0) else { continue };
                    verdicts.push(self.judge(&device));
                    device
                }
            };
            present.insert(key, device);
        }
        self.judged = present;
        for interface in self.names()?.iter().filter(|name| name.contains(':')) {
            // If this fails, it stays blocked.
            let _ = self.admit_interface(interface);
        }
        Ok(verdicts)
    }

    fn describe(&self, port: &str) -> io::Result<Device> {
        let folder = self.folder(port);
        let classes = Class::all_in(&fs::read(folder.join("descriptors"))?);
        let verdict = |class: &Class| (class.to_string(), class.is_among(&self.allowed));
        let id = |file| u16::from_str_radix(&text(&folder, file), 16).map_err(io::Error::other);
        let names = ["manufacturer", "product", "serial"].map(|file| text(&folder, file));
        Ok(Device {
            port: port.to_owned(),
            id: [id("idVendor")?, id("idProduct")?],
            name: names.join(" ").trim().to_owned(),
            interfaces: classes.iter().take(MAX_LISTED).map(verdict).collect(),
        })
    }

    fn judge(&self, device: &Device) -> String {
        let Device { port, id: [vendor, product], .. } = device;
        let verdict = |(class, is_allowed): &(String, bool)| {
            format!("{class} {}", if *is_allowed { "allowed" } else { "blocked" })
        };
        let mut verdicts: Vec<_> = device.interfaces.iter().map(verdict).collect();
        if verdicts.is_empty() {
            verdicts.push("no interface, blocked".into());
        }
        if device.interfaces.iter().any(|(_, is_allowed)| *is_allowed)
            && let Err(error) = self.authorise(port)
        {
            verdicts.push(format!("but it cannot be set up: {error}"));
        }
        let name = Escaped::line(device.name.as_bytes());
        format!("{}: port {port}, {vendor:04x}:{product:04x}, {name}", verdicts.join(", "))
    }

    fn authorise(&self, port: &str) -> io::Result<()> {
        let root_hub = format!("usb{}", port.split('-').next().unwrap_or_default());
        fs::write(self.folder(&root_hub).join("interface_authorized_default"), "0")?;
        fs::write(self.folder(port).join("authorized"), "1")
    }

    fn admit_interface(&self, name: &str) -> io::Result<()> {
        let folder = self.folder(name);
        if text(&folder, "authorized") != "0" {
            return Ok(());
        }
        let number = |file| u8::from_str_radix(&text(&folder, file), 16).map_err(io::Error::other);
        let [class, subclass] = [number("bInterfaceClass")?, number("bInterfaceSubClass")?];
        if Class([class, subclass, number("bInterfaceProtocol")?]).is_among(&self.allowed) {
            fs::write(folder.join("authorized"), "1")?;
            fs::write(self.bus.join("drivers_probe"), name)?;
        }
        Ok(())
    }

    fn names(&self) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(self.bus.join("devices"))?.flatten();
        Ok(entries.filter_map(|entry| entry.file_name().into_string().ok()).collect())
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.bus.join("devices").join(name)
    }
}

/// `1-2.3` is a device, `1-2.3:1.0` an interface and `usb1` a controller's own hub.
fn is_device(name: &str) -> bool {
    name.contains('-') && !name.contains(':')
}

/// An attribute, or nothing if the device has none or has gone.
fn text(folder: &Path, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(folder.join(file)).unwrap_or_default()).trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYBOARD: [u8; 3] = [3, 1, 1];
    const STORAGE: [u8; 3] = [8, 6, 0x50];

    fn plug(gate: &Gate, port: &str, classes: &[[u8; 3]]) {
        let write = |name: &str, file: &str, bytes: &[u8]| {
            fs::create_dir_all(gate.folder(name)).unwrap();
            fs::write(gate.folder(name).join(file), bytes).unwrap();
        };
        write("usb1", "interface_authorized_default", b"1");
        let files = [("driver", ""), ("authorized", "0"), ("product", "Key\n\x1b[2J\n")];
        for (file, text) in files.into_iter().chain([("idVendor", "12ab"), ("idProduct", "0001")]) {
            write(port, file, text.as_bytes());
        }
        let descriptors = classes.iter().flat_map(|&[a, b, c]| [9, 4, 0, 0, 1, a, b, c, 0]);
        write(port, "descriptors", &descriptors.collect::<Vec<_>>());
        for (number, class) in classes.iter().enumerate() {
            let name = format!("{port}:1.{number}");
            write(&name, "authorized", b"0");
            for (field, value) in ["Class", "SubClass", "Protocol"].iter().zip(class) {
                write(&name, &format!("bInterface{field}"), format!("{value:02x}\n").as_bytes());
            }
        }
    }

    #[test]
    fn a_keyboard_that_is_also_a_disk_is_only_a_keyboard() {
        let bus = tempfile::tempdir().unwrap();
        let mut gate = Gate::new(bus.path().into(), vec![UsbClass::Keyboard]);
        plug(&gate, "1-1", &[STORAGE, KEYBOARD]);
        assert_eq!(
            gate.admit().unwrap(),
            [r"storage blocked, keyboard allowed: port 1-1, 12ab:0001, Key\n\x1b[2J"]
        );
        assert_eq!(text(&gate.folder("usb1"), "interface_authorized_default"), "0");
        plug(&gate, "1-2", &[STORAGE]);
        assert_eq!(gate.admit().unwrap().len(), 1);
        let authorised = ["1-1", "1-1:1.0", "1-1:1.1", "1-2", "1-2:1.0"];
        let authorised = authorised.map(|name| text(&gate.folder(name), "authorized"));
        assert_eq!(authorised, ["1", "0", "1", "0", "0"]);

        fs::remove_dir_all(gate.folder("1-1")).unwrap();
        assert!(gate.admit().unwrap().is_empty());
        assert_eq!(gate.devices().iter().map(|d| d.port.as_str()).collect::<Vec<_>>(), ["1-2"]);
    }
}
