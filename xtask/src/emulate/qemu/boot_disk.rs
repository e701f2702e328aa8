//! `--boot-disk`: the disk that a device on `virt` starts from, and that its updates go to.

use std::path::Path;

use miette::{Result, bail};

use super::Options;
use crate::Toolchain;
use crate::build::firmware::Firmware;
use crate::build::image::esp::{self, DEFAULT_LOADER};
use crate::build::image::fat;
use crate::host::files;

/// Writes the disk from `--bundle` if it is new, and then copies the bundle that it starts to `copy`.
pub(super) fn prepare(
    toolchain: &Toolchain,
    options: &Options,
    disk: &Path,
    copy: &Path,
) -> Result<()> {
    if options.firmware == Some(Firmware::TfA) {
        bail!(help = "choose `uefi` or `u-boot`", "--boot-disk needs a firmware that offers UEFI");
    }
    match (&options.bundle, disk.exists()) {
        (None, true) => {}
        (None, false) => bail!(help = "make it by giving --bundle too", "{disk:?} does not exist"),
        (Some(_), true) => bail!(
            help = "leave --bundle out, and install it with `lullctl update`; or name a new disk",
            "{disk:?} holds a system already"
        ),
        (Some(bundle), false) if !lull_bundle::holds_linux(&files::read(bundle)?) => {
            bail!(help = "make one with `build`", "{bundle:?} is not a bundle with Linux in it")
        }
        (Some(bundle), false) => {
            files::replace(disk, |new| esp::for_updates(toolchain, bundle, new))?
        }
    }
    fat::copy_out(toolchain, disk, DEFAULT_LOADER, copy)
}
