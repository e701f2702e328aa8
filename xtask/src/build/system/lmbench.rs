//! LMBench, for a manifest that names its package.

use std::path::Path;

use miette::Result;

use crate::Toolchain;
use crate::build::cross::{Build, Target};
use crate::build::rootfs::{Package, Rootfs};
use crate::host::debian::Dependencies;
use crate::host::files;

/// The program that runs LMBench's rows on a board.
const RUNNER: &str = "lull-bench";

/// If `rootfs` has LMBench, adds its runner, and leaves out the compiler and Perl that only its
/// scripts need.
pub fn complete(toolchain: &Toolchain, rootfs: &mut Rootfs, folder: &Path) -> Result<()> {
    let lmbench = Package::new("lmbench");
    let Some(package) = rootfs.packages.iter_mut().find(|package| **package == lmbench) else {
        return Ok(());
    };
    package.dependencies = Dependencies::Omitted;
    rootfs.packages.push(Package::new("libtirpc3t64"));
    let runner = folder.join(RUNNER);
    files::copy(&toolchain.build(&Build::package(RUNNER, Target::Linux))?, &runner)?;
    rootfs.files.push((format!("/usr/bin/{RUNNER}"), runner));
    Ok(())
}
