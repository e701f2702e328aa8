//! Disks that are overlays on one another.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use lull_abi::Region;
use miette::Result;

use crate::Toolchain;
use crate::emulate::state::with_path;
use crate::host::process;

/// A file that QEMU takes as the boot disk.
pub struct Disk {
    file: PathBuf,
    format: &'static str,
}

impl Disk {
    pub(super) fn raw(file: PathBuf) -> Self {
        Self { file, format: "raw" }
    }

    /// One that [`Self::overlay`] has made.
    pub(super) fn layered(file: PathBuf) -> Self {
        Self { file, format: "qcow2" }
    }

    /// The value of `-drive`, less its interface.
    pub fn drive(&self) -> OsString {
        with_path(&format!("format={},discard=unmap,file.filename=", self.format), &self.file)
    }

    /// A new disk at `file`, which reads as this one until it is written.
    pub(super) fn overlay(&self, toolchain: &Toolchain, file: PathBuf) -> Result<Self> {
        let mut create = qemu_img(toolchain)?;
        create.args(["create", "-q", "-f", "qcow2", "-F", self.format, "-b"]).arg(&self.file);
        process::run(create.arg(&file)).map(|_| Self::layered(file))
    }

    /// Writes its bytes at `place` to the sparse file `copy`.
    pub(super) fn copy(&self, toolchain: &Toolchain, place: Region, copy: &Path) -> Result<()> {
        let (Region { start, size }, format) = (place, self.format);
        let part = format!("driver=raw,offset={start},size={size},file.driver={format}");
        let mut convert = qemu_img(toolchain)?;
        convert.args(["convert", "-O", "raw", "--image-opts"]);
        convert.arg(with_path(&format!("{part},file.file.filename="), &self.file));
        // It would take a relative path with a colon for an address.
        process::run(convert.arg(Path::new(".").join(copy))).map(drop)
    }
}

fn qemu_img(toolchain: &Toolchain) -> Result<Command> {
    Ok(toolchain.debian().tools("qemu-img", &["qemu-utils"])?.command("qemu-img"))
}
