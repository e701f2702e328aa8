//! Finds the volume that the device starts from, and mounts it if nobody has.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Failure;

/// Init links this to the volume's block device.
const DEVICE: &str = "/run/lull-boot-medium";
const OWN_PLACE: &str = "/run/lull-boot";
/// Where a distribution mounts the EFI system partition.
const USUAL_PLACES: [&str; 3] = ["/boot/efi", "/efi", "/boot"];

pub struct Mounted {
    path: PathBuf,
    is_own: bool,
}

impl Mounted {
    pub fn find(for_writing: bool) -> Result<Self, Failure> {
        let Ok(device) = fs::canonicalize(DEVICE) else {
            let path =
                USUAL_PLACES.map(PathBuf::from).into_iter().find(|it| it.join("EFI").is_dir());
            let why = "this machine has no boot medium that Linux can write; in QEMU, give it --boot-disk";
            return path.map(|path| Self { path, is_own: false }).ok_or(Failure::Vm(why.into()));
        };
        // A run that was killed may have left it, perhaps read-only.
        let _ = Command::new("umount").arg(OWN_PLACE).output();
        if let Some(path) = place_of(&device) {
            return Ok(Self { path, is_own: false });
        }
        if for_writing {
            // After a power cut there may be clusters to free. Its status only says what it has mended.
            let _ = Command::new("fsck.fat").arg("-a").arg(&device).output();
        }
        fs::create_dir_all(OWN_PLACE).map_err(Failure::file("create", OWN_PLACE.as_ref()))?;
        let options = if for_writing { "umask=077" } else { "umask=077,ro" };
        let mount = Command::new("mount")
            .args(["-t", "vfat", "-o", options])
            .arg(&device)
            .arg(OWN_PLACE)
            .output();
        let mount = mount.map_err(Failure::file("mount", &device))?;
        if !mount.status.success() {
            return Err(Failure::Vm(String::from_utf8_lossy(&mount.stderr).trim().into()));
        }
        let mounted = Self { path: OWN_PLACE.into(), is_own: true };
        if for_writing {
            mounted.drop_salvage();
        }
        Ok(mounted)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `fsck.fat` makes files of lost clusters, which are the remains of an update.
    fn drop_salvage(&self) {
        for entry in fs::read_dir(&self.path).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().to_uppercase();
            if name.starts_with("FSCK") && name.ends_with(".REC") {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        if self.is_own {
            let _ = Command::new("umount").arg(&self.path).output();
        }
    }
}

fn place_of(device: &Path) -> Option<PathBuf> {
    let (number, mounts) =
        (device.metadata().ok()?.rdev(), fs::read_to_string("/proc/mounts").ok()?);
    let mut places = mounts.lines().filter_map(|line| line.split(' ').nth(1)).map(PathBuf::from);
    places.find(|place| place.metadata().is_ok_and(|found| found.dev() == number))
}
