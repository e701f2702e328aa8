//! The pairings that the main Linux keeps for the sandbox.
//!
//! BlueZ holds each in a text file, `ADAPTER/DEVICE/info`. The stored data is a version, then the
//! two addresses and the text of each, in postcard's format.

use std::fs;
use std::path::{Path, PathBuf};

use lull_sandbox_protocol::bluetooth::Address;
use lull_sandbox_protocol::{decode, encode};
use lull_vm_agent::Unopened;

/// Where BlueZ looks.
pub const FOLDER: &str = "/var/lib/bluetooth";

const VERSION: u8 = 1;

type Pairing = (Address, Address, String);

/// Writes BlueZ's files in `folder` from `stored`, which is empty at first.
pub fn unpack(stored: &[u8], folder: &Path) -> Result<(), Unopened> {
    let unusable = |cause: std::io::Error| Unopened::Unreadable(cause.to_string());
    fs::create_dir_all(folder).map_err(unusable)?;
    let pairings: Vec<Pairing> = match stored {
        [] => Vec::new(),
        [VERSION, rest @ ..] => decode(rest).map_err(|_| Unopened::Damaged)?,
        [0, ..] => return Err(Unopened::Damaged),
        [newer, ..] => return Err(Unopened::Newer((*newer).into())),
    };
    for (adapter, device, info) in pairings {
        let folder = folder.join(adapter.to_string()).join(device.to_string());
        fs::create_dir_all(&folder).map_err(unusable)?;
        fs::write(folder.join("info"), info).map_err(unusable)?;
    }
    Ok(())
}

/// The data to store for the files in `folder`, but for those of a device that is `leaving`.
pub fn pack(folder: &Path, leaving: Option<Address>) -> Vec<u8> {
    let mut pairings = pairings(folder);
    pairings.retain(|pairing| Some(pairing.1) != leaving);
    encode(&(VERSION, pairings))
}

/// Whether [`pack`] would include `device`.
pub fn holds(folder: &Path, device: Address) -> bool {
    pairings(folder).iter().any(|pairing| pairing.1 == device)
}

/// BlueZ also has files for devices that were merely connected. Only `pair` makes one trusted.
fn pairings(folder: &Path) -> Vec<Pairing> {
    let mut pairings = Vec::new();
    for (adapter, folder) in named_by_address(folder) {
        for (device, folder) in named_by_address(&folder) {
            let info = fs::read_to_string(folder.join("info")).unwrap_or_default();
            if info.lines().any(|line| line == "Trusted=true") {
                pairings.push((adapter, device, info));
            }
        }
    }
    pairings.sort();
    pairings
}

fn named_by_address(folder: &Path) -> impl Iterator<Item = (Address, PathBuf)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path())))
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &[u8] =
        b"\x01\x01\x02LULL\0\xc0\0\0\0\0\x02\x2a[General]\nName=Lull Keyboard\nTrusted=true\n";

    #[test]
    fn version_1_is_read_and_written_without_unpaired_devices() {
        let folder = tempfile::tempdir().unwrap();
        unpack(VERSION_1, folder.path()).unwrap();
        let adapter = folder.path().join("02:4C:55:4C:4C:00");
        let info = fs::read_to_string(adapter.join("C0:00:00:00:00:02/info")).unwrap();
        assert!(info.contains("Name=Lull Keyboard"));

        let visitor = adapter.join("C0:00:00:00:00:01");
        fs::create_dir(&visitor).unwrap();
        fs::write(visitor.join("info"), "[General]\nName=Trusted=true\nTrusted=false\n").unwrap();
        assert_eq!(pack(folder.path(), None), VERSION_1);
        assert_eq!(pack(folder.path(), "C0:00:00:00:00:02".parse().ok()), [VERSION, 0]);
    }

    #[test]
    fn damaged_or_newer_data_is_refused_whole() {
        let folder = tempfile::tempdir().unwrap();
        for length in 1..VERSION_1.len() {
            assert!(unpack(&VERSION_1[..length], folder.path()).is_err());
        }
        assert_eq!(unpack(&[2, 0], folder.path()), Err(Unopened::Newer(2)));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
