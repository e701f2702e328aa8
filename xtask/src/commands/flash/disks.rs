//! Tells a spare card from a disk that the host depends on.

use std::fs;
use std::path::{Path, PathBuf};

use indicatif::HumanBytes;
use miette::{Result, bail};

use crate::host::files::{self, FileContext};
use crate::host::text;

/// What Linux says of its disks, in `sys` and `proc`.
pub(super) struct Host<'a> {
    root: &'a Path,
}

impl<'a> Host<'a> {
    pub fn at(root: &'a Path) -> Self {
        Self { root }
    }

    /// Describes the removable disks that have a medium.
    pub fn cards(&self) -> Vec<String> {
        let disks = files::list(&self.root.join("sys/block"));
        let describe = |disk: &PathBuf| {
            let size = 512 * attribute(disk, "size").parse::<u64>().ok().filter(|&n| n > 0)?;
            Some(format!("/dev/{} ({}, {})", files::name(disk), model(disk), HumanBytes(size)))
        };
        disks.iter().filter(|disk| is_removable(disk)).filter_map(describe).collect()
    }

    /// Refuses the block device `MAJOR:MINOR` unless it is a whole, idle, removable disk.
    /// Returns its model.
    pub fn check_disk(&self, number: &str) -> Result<String> {
        let link = self.root.join("sys/dev/block").join(number);
        let disk = link.canonicalize().cannot("learn what the disk is from", &link)?;
        let name = files::name(&disk);
        if is_partition(&disk) {
            let whole = files::name(disk.parent().unwrap_or(&disk));
            bail!(help = format!("the whole disk is /dev/{whole}"), "{name} is a partition");
        }
        let partitions = files::list(&disk).into_iter().filter(|path| is_partition(path));
        for part in [disk.clone()].into_iter().chain(partitions) {
            if let Some(usage) = self.usage(&part)? {
                let part = files::name(&part);
                bail!(help = "if it is the right card, unmount it first", "{part} is {usage}");
            }
        }
        if !is_removable(&disk) {
            bail!(
                help = "give an SD card, or a disk on USB",
                "{name} ({}) is one of this machine's own disks",
                model(&disk)
            );
        }
        Ok(model(&disk))
    }

    /// Refuses a file that Linux uses as a disk.
    pub fn check_file(&self, file: &Path) -> Result<()> {
        let is_file = |path: &str| Path::new(path) == file;
        for disk in files::list(&self.root.join("sys/block")) {
            if is_file(&attribute(&disk, "loop/backing_file")) {
                bail!(
                    help = "detach it first",
                    "{file:?} is in use as /dev/{}",
                    files::name(&disk)
                );
            }
        }
        if self.swap_areas().iter().any(|area| is_file(area)) {
            bail!("{file:?} is in use as swap");
        }
        Ok(())
    }

    /// How a disk or partition is being used, if it is.
    fn usage(&self, part: &Path) -> Result<Option<String>> {
        let (number, node) = (attribute(part, "dev"), format!("/dev/{}", files::name(part)));
        let mounts = files::read(&self.root.join("proc/self/mountinfo"))?;
        for mount in String::from_utf8_lossy(&mounts).lines() {
            let fields: Vec<_> = mount.split(' ').collect();
            // Btrfs gives a number of its own, so the source counts too.
            if let [_, _, device, _, place, .., source, _] = fields[..]
                && (device == number || source == node)
            {
                return Ok(Some(format!("mounted at {}", text::escape(&unescape(place)))));
            }
        }
        if self.swap_areas().contains(&node) {
            return Ok(Some("in use as swap".into()));
        }
        let holders = files::list(&part.join("holders"));
        Ok(holders.first().map(|holder| format!("part of {}", files::name(holder))))
    }

    fn swap_areas(&self) -> Vec<String> {
        let table = attribute(self.root, "proc/swaps");
        table
            .lines()
            .skip(1)
            .filter_map(|line| line.split_whitespace().next())
            .map(unescape)
            .collect()
    }
}

fn attribute(folder: &Path, name: &str) -> String {
    let bytes = fs::read(folder.join(name)).unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim().to_owned()
}

fn is_partition(path: &Path) -> bool {
    path.join("partition").exists()
}

/// Linux does not mark a card in a built-in slot as removable, nor every disk on USB.
fn is_removable(disk: &Path) -> bool {
    let path = disk.canonicalize().unwrap_or_default();
    let is_on_usb = path.ancestors().any(|device| device.join("idVendor").exists());
    is_on_usb || attribute(disk, "removable") == "1" || attribute(disk, "device/type") == "SD"
}

fn model(disk: &Path) -> String {
    let parts = ["device/vendor", "device/model", "device/name"].map(|name| attribute(disk, name));
    let model = text::escape(parts.join(" ").trim());
    if model.is_empty() { "no model".into() } else { model }
}

fn unescape(path: &str) -> String {
    path.replace(r"\040", " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A host with an internal disk, eMMC, a card in a slot, a card on USB and a loop device.
    fn host_with(changes: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| files::write(&root.path().join(path), text).unwrap();
        let link = |place: &str, name: &str, device: &str| {
            let place = root.path().join(place);
            files::create_folder(&place).unwrap();
            files::symlink(root.path().join(device), &place.join(name)).unwrap();
        };
        let devices = [
            ("ata/sda", "8:0"),
            ("usb/sdb", "8:16"),
            ("usb/sdb/sdb1", "8:17"),
            ("mmc/mmcblk0", "179:0"),
            ("mmc/mmcblk1", "179:8"),
            ("virtual/loop0", "7:0"),
        ];
        for (device, number) in devices {
            write(&format!("{device}/dev"), number);
            write(&format!("{device}/size"), "2097152");
            link("sys/dev/block", number, device);
            if let [_, disk] = device.split('/').collect::<Vec<_>>()[..] {
                link("sys/block", disk, device);
            }
        }
        let usual = [
            ("usb/idVendor", "05e3\n"),
            ("usb/sdb/device/model", "Card Reader  \n"),
            ("usb/sdb/sdb1/partition", "1\n"),
            ("mmc/mmcblk0/device/type", "MMC\n"),
            ("mmc/mmcblk1/device/type", "SD\n"),
            ("mmc/mmcblk1/device/name", "SC\x1b32\n"),
            ("proc/self/mountinfo", "1 0 254:0 / / rw shared:1 - ext4 /dev/sdb10 rw\n"),
        ];
        usual.iter().chain(changes).for_each(|(path, text)| write(path, text));
        root
    }

    fn verdict(changes: &[(&str, &str)], number: &str) -> String {
        let outcome = Host::at(host_with(changes).path()).check_disk(number);
        outcome.unwrap_or_else(|refusal| format!("refused: {refusal}"))
    }

    #[test]
    fn only_whole_removable_disks_are_cards() {
        assert_eq!(verdict(&[], "8:16"), "Card Reader");
        assert_eq!(verdict(&[], "179:8"), r"SC\x1b32");
        assert_eq!(verdict(&[], "8:17"), "refused: sdb1 is a partition");
        for own in ["8:0", "179:0", "7:0"] {
            assert!(verdict(&[], own).ends_with("is one of this machine's own disks"), "{own}");
        }
        assert!(verdict(&[], "9:9").starts_with("refused: cannot learn"));
        assert_eq!(
            Host::at(host_with(&[]).path()).cards(),
            [r"/dev/mmcblk1 (SC\x1b32, 1.00 GiB)", "/dev/sdb (Card Reader, 1.00 GiB)"]
        );
    }

    #[test]
    fn a_card_in_use_is_refused() {
        let mounts = "proc/self/mountinfo";
        let cases = [
            (mounts, "1 0 8:17 / / rw - ext4 /dev/root rw", "sdb1 is mounted at /"),
            (mounts, r"1 0 0:33 / /a\040b rw - btrfs /dev/sdb rw", "sdb is mounted at /a b"),
            ("proc/swaps", "Filename Type\n/dev/sdb1\tpartition", "sdb1 is in use as swap"),
            ("usb/sdb/sdb1/holders/dm-0", "", "sdb1 is part of dm-0"),
        ];
        for (path, text, reason) in cases {
            assert_eq!(verdict(&[(path, text)], "8:16"), format!("refused: {reason}"));
        }
    }

    #[test]
    fn a_file_that_serves_as_a_disk_is_refused() {
        let root = host_with(&[
            ("virtual/loop0/loop/backing_file", "/a.img\n"),
            ("proc/swaps", "Filename Type\n/my\\040swap file"),
        ]);
        let is_spare = |file: &str| Host::at(root.path()).check_file(file.as_ref()).is_ok();
        assert_eq!(["/a.img", "/my swap", "/b.img"].map(is_spare), [false, false, true]);
    }
}
