//! Takes a system's parts out of the bundle that `dist` shipped, in place of building them.

use std::path::Path;

use lull_bundle::Bundle;
use miette::Result;

use super::tees::TeeImage;
use super::{Parts, vms};
use crate::Toolchain;
use crate::dist::prebuilt::{BUNDLE, symbols_of};
use crate::files::{self, FileContext};
use crate::rootfs::Extras;

/// Unpacks the system in `shipped` into `folder`, and adds `extras` to its root file system.
pub(super) fn unpack(
    toolchain: &Toolchain,
    shipped: &Path,
    extras: &Extras,
    folder: &Path,
) -> Result<Parts> {
    let path = shipped.join(BUNDLE);
    let bytes = files::read(&path)?;
    let contents = Bundle::parse(&bytes).cannot("use", &path)?.contents;
    let [kernel, base, initrd] =
        ["Image", "base.cpio", "initrd.cpio"].map(|name| folder.join(name));
    files::write(&kernel, contents.kernel)?;
    files::write(&base, contents.initrd)?;
    toolchain.extend_rootfs(&base, extras, &initrd)?;
    let image = |tee: &lull_bundle::Tee| TeeImage {
        flat: tee.image.to_vec(),
        elf: tee.linux.is_none().then(|| shipped.join(symbols_of(tee.name))),
        optee: None,
        linux: tee.linux.as_ref().map(|linux| vms::Boot {
            initrd: linux.initrd.to_vec(),
            cmdline: linux.cmdline.to_owned(),
        }),
    };
    Ok(Parts { kernel, initrd, images: contents.tees.iter().map(image).collect() })
}
