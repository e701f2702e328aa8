//! An EFI system partition that starts `lull.efi`, GRUB and a Linux in a RAM disk, in that order.

use std::path::{Path, PathBuf};

use lull_boards::TRAPPED_EXTENSIONS;
use miette::Result;

use super::fat::Contents;
use super::{INITRD, KERNEL, grub};
use crate::Toolchain;
use crate::build::system::BuiltSystem;
use crate::host::files;

/// What UEFI starts from a disk that no boot entry names.
pub const DEFAULT_LOADER: &str = "EFI/BOOT/BOOTAA64.EFI";
/// GRUB, where Debian installs it.
pub const GRUB: &str = "EFI/debian/grubaa64.efi";

/// Writes the partition for `system`. Without Lull, GRUB comes first.
pub fn for_system(toolchain: &Toolchain, system: &BuiltSystem) -> Result<PathBuf> {
    let program = grub::program(toolchain)?;
    let settings = system.folder().join("grub.cfg");
    let cmdline = grub::quoted(&format!("{} {}", TRAPPED_EXTENSIONS.join(" "), system.cmdline));
    files::write(&settings, format!("linux /{KERNEL} {cmdline}\ninitrd /{INITRD}\nboot\n"))?;
    let image = system.folder().join("esp.img");
    let contents = [
        (DEFAULT_LOADER, system.bundle_file().unwrap_or(&program)),
        (GRUB, &program),
        (&format!("{}/grub.cfg", grub::FOLDER), &settings),
        (KERNEL, &system.kernel),
        (INITRD, &system.initrd),
    ];
    write(toolchain, &contents, &image).map(|()| image)
}

/// Makes `image` a FAT volume that starts `bundle`, and has room for its updates.
pub fn for_updates(toolchain: &Toolchain, bundle: &Path, image: &Path) -> Result<()> {
    let contents = Contents::new(toolchain)?;
    contents.copy(DEFAULT_LOADER, bundle)?;
    contents.format(toolchain, "ESP", image, 0, contents.size_for_updates(DEFAULT_LOADER)?)
}

/// Makes `image` a FAT volume that holds each file under its name.
pub fn write(toolchain: &Toolchain, files: &[(&str, &Path)], image: &Path) -> Result<()> {
    let contents = Contents::new(toolchain)?;
    files.iter().try_for_each(|(name, file)| contents.copy(name, file))?;
    contents.format(toolchain, "ESP", image, 0, contents.volume_size()?)
}
