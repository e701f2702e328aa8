//! Whether this machine is using a USB device's disks, which lending it would tear away.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, open};
use rustix::io::Errno;

/// Keeps everything from mounting the disks of the device at `port` while the files are open.
/// Fails if one is in use.
pub fn claim(port: &str) -> io::Result<Vec<File>> {
    claim_under(Path::new("/"), port)
}

fn claim_under(root: &Path, port: &str) -> io::Result<Vec<File>> {
    let device = root.join(&crate::devices::DEVICES[1..]).join(port).canonicalize()?;
    let is_its = |block: &PathBuf| block.canonicalize().is_ok_and(|at| at.starts_with(&device));
    let blocks: Vec<_> = list(&root.join("sys/class/block")).filter(is_its).collect();
    if blocks.is_empty() {
        return Ok(Vec::new());
    }
    let node = |block: &PathBuf| root.join("dev").join(block.file_name().unwrap_or_default());
    let nodes: Vec<_> = blocks.iter().map(node).collect();
    if let Some(node) = opened_without_claim(root).find(|opened| nodes.contains(opened)) {
        return Err(in_use(&node, "a program or a loop device has it open; close it"));
    }
    let disks = blocks.iter().filter(|block| !block.join("partition").exists());
    disks.map(|disk| claim_disk(&node(disk))).collect()
}

/// Linux refuses this while a file system in any namespace, swap, dm or md has the disk or any of
/// its partitions.
fn claim_disk(node: &Path) -> io::Result<File> {
    // Without `NONBLOCK`, a card reader's empty slot could not be opened.
    let flags = OFlags::RDONLY | OFlags::EXCL | OFlags::NONBLOCK | OFlags::CLOEXEC;
    open(node, flags, Mode::empty()).map(File::from).map_err(|cause| match cause {
        Errno::BUSY => in_use(node, "it is mounted, swap, or part of a volume; release it"),
        _ => io::Error::other(format!("cannot tell whether {} is in use: {cause}", node.display())),
    })
}

/// Every file that a loop device or a process has open.
fn opened_without_claim(root: &Path) -> impl Iterator<Item = PathBuf> {
    let backing = |block: PathBuf| fs::read_to_string(block.join("loop/backing_file")).ok();
    let looped = list(&root.join("sys/class/block")).filter_map(backing);
    let descriptors = list(&root.join("proc")).flat_map(|process| list(&process.join("fd")));
    looped.map(|line| line.trim_end().into()).chain(descriptors.flat_map(fs::read_link))
}

fn list(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn in_use(node: &Path, how: &str) -> io::Error {
    io::Error::other(format!("{} is in use: {how} first", node.display()))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// A model of sysfs, in which `1-1` has two disks, `1-10` has one, and `1-2` has none.
    fn machine() -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let link = |from: PathBuf, target: &str| {
            let target = root.join("sys/devices").join(target);
            fs::create_dir_all(&target).unwrap();
            fs::create_dir_all(&from).unwrap();
            symlink(&target, from.join(target.file_name().unwrap())).unwrap();
        };
        for port in ["1-1", "1-10", "1-2"] {
            link(root.join("sys/bus/usb/devices"), port);
        }
        for block in ["1-1/0/sda", "1-1/0/sda/sda1", "1-1/1/sdb", "1-10/0/sdc", "virtual/loop0"] {
            link(root.join("sys/class/block"), block);
        }
        for made in ["dev", "proc/7/fd", "sys/class/block/loop0/loop"] {
            fs::create_dir_all(root.join(made)).unwrap();
        }
        for file in ["dev/sda", "dev/sdb", "dev/sdc", "sys/class/block/sda1/partition"] {
            fs::write(root.join(file), "").unwrap();
        }
        folder
    }

    fn claims(root: &Path) -> [Option<usize>; 3] {
        ["1-1", "1-10", "1-2"].map(|port| claim_under(root, port).ok().map(|files| files.len()))
    }

    #[test]
    fn each_of_a_devices_disks_is_claimed_and_no_other() {
        assert_eq!(claims(machine().path()), [Some(2), Some(1), Some(0)]);
    }

    #[test]
    fn a_disk_that_is_open_or_cannot_be_checked_stays() {
        let uses: [fn(&Path) -> io::Result<()>; 3] = [
            |root| symlink(root.join("dev/sda1"), root.join("proc/7/fd/3")),
            |root| {
                let line = format!("{}/dev/sdb\n", root.display());
                fs::write(root.join("sys/class/block/loop0/loop/backing_file"), line)
            },
            |root| fs::remove_file(root.join("dev/sdb")),
        ];
        for start_using in uses {
            let root = machine();
            start_using(root.path()).unwrap();
            assert_eq!(claims(root.path()), [None, Some(1), Some(0)]);
        }
    }
}
