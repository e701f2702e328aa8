//! What sysfs says of a network interface.

use std::path::Path;
use std::{fs, io};

const INTERFACES: &str = "/sys/class/net";

/// A MAC address.
pub type Address = [u8; 6];

/// The first interface that is a radio's, whatever its driver.
pub fn find_radio() -> Option<String> {
    find(|folder| folder.join("phy80211").exists())
}

/// The first interface of a card whose driver is `driver`.
pub fn find_driven_by(driver: &str) -> Option<String> {
    find(|folder| folder.join("device/driver").read_link().is_ok_and(|to| to.ends_with(driver)))
}

fn find(is_wanted: impl Fn(&Path) -> bool) -> Option<String> {
    let entries = fs::read_dir(INTERFACES).ok()?.flatten();
    let wanted = entries.filter(|entry| is_wanted(&entry.path()));
    wanted.filter_map(|entry| entry.file_name().into_string().ok()).min()
}

pub fn index(name: &str) -> io::Result<i32> {
    attribute(name, "ifindex")?.parse().map_err(io::Error::other)
}

pub fn address(name: &str) -> io::Result<Address> {
    let text = attribute(name, "address")?;
    parse_address(&text).ok_or_else(|| io::Error::other(format!("{name} has no MAC address")))
}

/// Reads six pairs of hexadecimal digits with colons between them.
pub fn parse_address(text: &str) -> Option<Address> {
    let bytes = text.split(':').map(|pair| u8::from_str_radix(pair, 16).ok());
    bytes.collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn attribute(name: &str, attribute: &str) -> io::Result<String> {
    let text = fs::read_to_string(Path::new(INTERFACES).join(name).join(attribute));
    let text = text.map_err(|cause| io::Error::other(format!("cannot find {name}: {cause}")))?;
    Ok(text.trim_end().to_owned())
}
