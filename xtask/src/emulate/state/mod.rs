//! The folder of `cargo xtask qemu --state`: what a device keeps while it is off.
//!
//! It gets its marker, then its secret, its flash and its disk. Each appears whole or not at all,
//! so the next run finishes what an interrupted one began. Only an older marker is ever replaced.
//! The first boot of Lull adds the signer.

mod disk;
mod flash;
mod folder;
mod marker;
mod root;
mod secret;
mod signer;
#[cfg(test)]
mod signer_tests;
#[cfg(test)]
mod tests;
mod traces;

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use miette::Result;
use uuid::Uuid;

use crate::Toolchain;
pub use flash::{SIZE as FLASH_SIZE, firmware_part};
use folder::Folder;
pub use folder::InUse;
pub use secret::DeviceSecret;
pub use secret::Secret;

/// How Linux tells the disk from others: see [`lull_boards::STATE_DISK_ARGUMENT`].
const SERIAL: &str = "lull-state";
/// Far from the slots that QEMU hands out, so that the user's devices keep their names.
/// Its interrupt line is that of slot 0, which leaves those of slots 1 to 3 free for VMs.
const PCI_SLOT: &str = "0x1c";

/// A state folder that is complete, and that no other run is using.
#[derive(Debug)]
pub struct State {
    folder: Folder,
    /// The format that it was found in.
    version: u64,
    /// Whether what this run writes to the flash is kept.
    keeps_counters: bool,
}

impl State {
    /// Opens the folder at `path`, creating whatever it does not have yet.
    pub fn open(toolchain: &Toolchain, path: &Path) -> Result<Self> {
        Self::open_with(path, |image, uuid| crate::build::ext4::format(toolchain, image, uuid))
    }

    fn open_with(path: &Path, format: impl FnOnce(&Path, Uuid) -> Result<()>) -> Result<Self> {
        let folder = Folder::lock(path)?;
        let version = marker::check_or_create(&folder)?;
        let has_disk = folder.has(disk::NAME)?;
        let uuid = secret::read_or_create(&folder, has_disk)?.disk_uuid();
        if has_disk {
            disk::check(&folder, uuid)?;
        }
        flash::check_or_create(&folder, !has_disk || version == marker::WITHOUT_FLASH)?;
        if !has_disk {
            if flash::guards_secure_storage(&folder)? {
                eprintln!(
                    "warning: OP-TEE will refuse a new disk, since {:?} counts the old one's secure \
                     storage; put the old disk back, or delete both files to reset every counter",
                    folder.file(flash::NAME)
                );
            }
            folder.create(disk::NAME, |image| format(image, uuid))?;
        }
        if version == marker::WITHOUT_FLASH {
            marker::write(&folder, marker::WITHOUT_SIGNER)?;
        }
        Ok(Self { folder, version, keeps_counters: true })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.folder.path
    }

    /// Has the machine read the counters, and raise only a copy of them that goes when it stops.
    pub fn freeze_counters(&mut self) {
        self.keeps_counters = false;
    }

    /// QEMU's arguments for the disk. `writeback` passes each of Linux's flushes on to the host.
    pub fn disk_arguments(&self) -> [OsString; 4] {
        let drive = "if=none,id=lull-state,format=raw,cache=writeback,werror=report,file.filename=";
        let device = format!("virtio-blk-pci,drive=lull-state,serial={SERIAL},addr={PCI_SLOT}");
        let drive = with_path(drive, &self.folder.file(disk::NAME));
        ["-drive".into(), drive, "-device".into(), device.into()]
    }

    /// QEMU's arguments for the flash, whose start is set to `firmware_data`. With `writethrough`,
    /// a write is on the host's disk before the guest sees it end.
    pub fn flash_arguments(&self, firmware_data: &[u8]) -> Result<[OsString; 2]> {
        let file = self.folder.file(flash::NAME);
        flash::reset_firmware_part(&file, firmware_data)?;
        let writes = if self.keeps_counters { "cache=writethrough" } else { "snapshot=on" };
        let drive = format!("if=pflash,index=1,id=lull-flash,format=raw,{writes},file.filename=");
        Ok(["-drive".into(), with_path(&drive, &file)])
    }

    /// The device's secret.
    pub fn secret(&self) -> Result<Secret> {
        secret::read_or_create(&self.folder, true)
    }

    /// A descriptor that keeps other runs out for as long as any process has it open.
    pub fn into_lock(self) -> OwnedFd {
        self.folder.into_lock()
    }
}

/// Appends a path to a QEMU option, in which a single comma would end it.
pub(crate) fn with_path(option: &str, path: &Path) -> OsString {
    let pieces: Vec<_> = path.as_os_str().as_encoded_bytes().split(|&byte| byte == b',').collect();
    OsString::from_vec([option.as_bytes(), &pieces.join(&b",,"[..])].concat())
}
