//! Takes a system's parts out of the bundle that `dist` shipped, in place of building them.

use std::path::{Path, PathBuf};

use lull_bundle::Bundle;
use lull_manifest::Manifest;
use miette::Result;

use super::tees::TeeImage;
use super::{Parts, vms};
use crate::Toolchain;
use crate::build::boards::Model;
use crate::build::optee;
use crate::build::rootfs::{Extras, Rootfs};
use crate::host::files::{self, FileContext};
use crate::host::prebuilt::{BUNDLE, symbols_of, tas_of};

/// The folder that `dist` made, if `manifest` is the usual one for `model`.
pub(super) fn find(manifest: &Manifest, model: Model) -> Option<PathBuf> {
    let name = model.description().usual_system;
    let is_usual = manifest.path == super::shipped().join(name).with_extension("toml");
    crate::host::prebuilt::system(name).filter(|_| is_usual)
}

/// Unpacks the system in `shipped` into `folder`, gives its OP-TEEs the user's TA key, and adds
/// `extras` to its root file system.
pub(super) fn unpack(
    toolchain: &Toolchain,
    shipped: &Path,
    extras: &Extras,
    folder: &Path,
) -> Result<Parts> {
    let path = shipped.join(BUNDLE);
    let bytes = files::read(&path)?;
    let contents = Bundle::parse(&bytes).cannot("use", &path)?.contents;
    let [kernel, base, tas, with_tas, initrd] =
        ["Image", "base.cpio", "tas", "with-tas.cpio", "initrd.cpio"].map(|name| folder.join(name));
    files::write(&kernel, contents.kernel)?;
    files::write(&base, contents.initrd)?;
    let image = |tee: &lull_bundle::TeeEntry| TeeImage {
        flat: tee.image.to_vec(),
        elf: tee.linux.is_none().then(|| shipped.join(symbols_of(tee.name))),
        optee: None,
        linux: tee.linux.as_ref().map(|linux| vms::Boot {
            initrd: linux.initrd.to_vec(),
            cmdline: linux.cmdline.to_owned(),
        }),
    };
    let mut images: Vec<_> = contents.tees.iter().map(image).collect();

    files::create_folder(&tas)?;
    for (tee, image) in Manifest::parse(&path, contents.manifest)?.tees.iter().zip(&mut images) {
        if let Some(settings) = tee.optee() {
            optee::adopt(&mut image.flat, settings, &shipped.join(tas_of(&tee.name)), &tas)?;
        }
    }
    // Linux unpacks these after the shipped ones, which they replace.
    let files = vec![("/".into(), tas)];
    let rootfs = Rootfs { own_initrd: Some(base), files, ..Rootfs::default() };
    toolchain.build_rootfs(&rootfs, &with_tas)?;
    toolchain.extend_rootfs(&with_tas, extras, &initrd)?;
    Ok(Parts { kernel, initrd, images })
}
