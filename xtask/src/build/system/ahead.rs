//! Fetches and builds beside the main work what that will need later. Much of each uses one core.

use std::thread;

use lull_manifest::Manifest;

use super::Options;
use crate::Toolchain;
use crate::build::cross::{Target, sysroot};
use crate::host::prebuilt;

/// Nothing waits for these threads. The main work waits at the cache's lock for an entry that one
/// of them is making, and makes it again, with the error, if that has failed.
pub(super) fn start(toolchain: &Toolchain, manifest: &Manifest, options: &Options) {
    if prebuilt::program("lullctl").is_none() {
        let (toolchain, is_native) = (toolchain.clone(), options.native);
        thread::spawn(move || {
            let rustc = sysroot::Rustc::find()?;
            sysroot::provide(&toolchain, &rustc, Target::Linux)?;
            (!is_native)
                .then(|| sysroot::provide(&toolchain, &rustc, Target::SoftFloat))
                .transpose()
        });
    }
    let (toolchain, will_boot) = (toolchain.clone(), options.will_boot);
    let has_stock_kernel = manifest.linux.kernel.is_none();
    thread::spawn(move || {
        has_stock_kernel.then(|| toolchain.kernel()).transpose()?;
        will_boot.then(|| toolchain.qemu()).transpose()
    });
}
