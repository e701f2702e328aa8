//! Builds Trusted Firmware-A for QEMU's `virt`, from Debian's source.

use std::path::PathBuf;

use miette::Result;

use crate::Toolchain;
use crate::build::optee;
use crate::host::cache::Recipe;
use crate::host::debian::SUITE;
use crate::host::{files, process};

/// Where BL1 looks for the package of the later stages, from the start of the flash.
const PACKAGE_OFFSET: usize = 0x4_0000;

/// The source's folder.
pub fn source(toolchain: &Toolchain) -> Result<PathBuf> {
    toolchain.debian().source(SUITE, "arm-trusted-firmware")
}

/// The folder that holds `bl1.bin`, `bl2.bin` and `bl31.bin` of a release build with `options`.
pub fn stages(toolchain: &Toolchain, options: &[&str]) -> Result<PathBuf> {
    let source = source(toolchain)?;
    let recipe = Recipe::new("tf-a", 1).with_path(&source).with(options.join(" "));
    toolchain.cache().entry(&recipe, "Building TF-A", |entry| {
        let scratch = toolchain.cache().run_folder()?;
        let (mut make, _) = optee::upstream_make(toolchain)?;
        make.current_dir(&source).arg(format!("BUILD_BASE={}", scratch.path().display()));
        process::run(make.args(options).args(["bl1", "bl2", "bl31"]))?;
        let built = scratch.path().join("qemu/release");
        let keep = |stage: &&str| files::copy(&built.join(stage), &entry.join(stage));
        ["bl1.bin", "bl2.bin", "bl31.bin"].iter().try_for_each(keep)
    })
}

/// The flash of a machine with GIC version `gic`. It starts an arm64 `Image` that is already in
/// memory at `entry`.
///
/// TF-A could read its stages by semihosting, but that would open the host's files to every guest.
pub fn flash(toolchain: &Toolchain, gic: u8, entry: u64) -> Result<PathBuf> {
    let driver = format!("QEMU_USE_GIC_DRIVER=QEMU_GICV{gic}");
    let next = format!("PRELOADED_BL33_BASE={entry:#x}");
    let stages = stages(toolchain, &["PLAT=qemu", "ARM_LINUX_KERNEL_AS_BL33=1", &driver, &next])?;
    let recipe = Recipe::new("tf-a-flash", 1).with_path(&stages);
    let folder = toolchain.cache().entry(&recipe, "Packing TF-A", |folder| {
        let tools = toolchain.debian().tools("fiptool", &["arm-trusted-firmware-tools"])?;
        let package = folder.join("fip.bin");
        let mut fiptool = tools.command("fiptool");
        fiptool.current_dir(&stages).args(["create", "--tb-fw", "bl2.bin", "--soc-fw", "bl31.bin"]);
        process::run(fiptool.arg(&package))?;
        let mut flash = files::read(&stages.join("bl1.bin"))?;
        flash.resize(PACKAGE_OFFSET, 0);
        flash.extend(files::read(&package)?);
        files::write(&folder.join("flash.bin"), flash)
    })?;
    Ok(folder.join("flash.bin"))
}
