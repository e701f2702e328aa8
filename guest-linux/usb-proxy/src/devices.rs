//! The USB devices that are plugged in, as sysfs lists them.

use std::fs;
use std::path::Path;

use lull_usb_channel::Class;
use lull_usb_drivers::descriptors::Interface;

/// Has a folder for each device, named after its port.
pub const DEVICES: &str = "/sys/bus/usb/devices";

#[derive(Clone, Debug, PartialEq)]
pub struct UsbDevice {
    /// Such as `1-2`.
    pub port: String,
    /// The vendor's and the product's.
    pub id: String,
    /// What it calls itself.
    pub name: String,
    /// Its bus and address, as USB/IP joins them. Plugging anything in again gives a new one.
    pub number: u32,
}

impl UsbDevice {
    /// Each device of `class` in `folder`, in the order of their ports.
    pub fn all(folder: &Path, class: Class) -> Vec<Self> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut found: Vec<_> =
            entries.filter_map(|entry| Self::at(&entry.path(), class)).collect();
        found.sort_by(|a, b| a.port.cmp(&b.port));
        found
    }

    fn at(folder: &Path, class: Class) -> Option<Self> {
        Interface::find(&fs::read(folder.join("descriptors")).ok()?, class.interface())?;
        let text = |file: &str| {
            let bytes = fs::read(folder.join(file)).ok()?;
            Some(String::from_utf8_lossy(&bytes).trim().to_owned())
        };
        let number = |file| text(file)?.parse::<u16>().ok().map(u32::from);
        Some(Self {
            port: folder.file_name()?.to_str()?.to_owned(),
            id: format!("{}:{}", text("idVendor")?, text("idProduct")?),
            name: text("product").unwrap_or_else(|| "unnamed".into()),
            number: number("busnum")? << 16 | number("devnum")?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_found_by_its_descriptors_and_not_by_its_name() {
        let root = tempfile::tempdir().unwrap();
        for (port, class, name) in
            [("2-1", Class::Keyboard, "Disk"), ("1-1", Class::Storage, "Keys")]
        {
            let folder = root.path().join(port);
            fs::create_dir(&folder).unwrap();
            let [a, b, c] = class.interface();
            let descriptors = [9, 2, 18, 0, 1, 1, 0, 0x80, 50, 9, 4, 0, 0, 0, a, b, c, 0];
            fs::write(folder.join("descriptors"), descriptors).unwrap();
            let ids = [("idVendor", "0627"), ("idProduct", "0001"), ("product", name)];
            for (file, text) in ids.into_iter().chain([("busnum", &port[..1]), ("devnum", "7")]) {
                fs::write(folder.join(file), format!("{text}\n")).unwrap();
            }
        }
        fs::create_dir(root.path().join("2-1:1.0")).unwrap();
        let (port, id, name) = ("2-1".into(), "0627:0001".into(), "Disk".into());
        let keyboard = UsbDevice { port, id, name, number: 0x2_0007 };
        assert_eq!(UsbDevice::all(root.path(), Class::Keyboard), [keyboard]);
    }
}
