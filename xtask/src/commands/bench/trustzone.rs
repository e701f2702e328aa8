//! OP-TEE where it usually runs: in TrustZone, on TF-A. Both are built from Debian's source.

use std::path::PathBuf;

use miette::Result;

use super::peer::{Boot, recorded_version};
use crate::Toolchain;
use crate::build::firmware::tf_a;
use crate::build::optee;
use crate::build::system::BuiltSystem;
use crate::host::cache::Recipe;
use crate::host::files::{self, FileContext};
use crate::host::process;

/// Between OP-TEE's shared memory and the place where TF-A puts Linux.
const INITRD: u64 = 0x5000_0000;

/// QEMU's platform without the statistics and tests that it adds, and with the manifest's window.
const PLATFORM_OPTIONS: [&str; 6] = [
    "PLATFORM=vexpress-qemu_armv8a",
    "CFG_ARM_GICV3=y",
    "CFG_WITH_STATS=n",
    "CFG_ENABLE_EMBEDDED_TESTS=n",
    "CFG_DT_DRIVER_EMBEDDED_TEST=n",
    "CFG_SHMEM_SIZE=0x400000",
];
/// A release build, which is the default.
const FIRMWARE_OPTIONS: [&str; 5] = [
    "PLAT=qemu",
    "SPD=opteed",
    "QEMU_USE_GIC_DRIVER=QEMU_GICV3",
    "BL32_RAM_LOCATION=tdram",
    "ARM_LINUX_KERNEL_AS_BL33=1",
];
/// OP-TEE's files, and the names that TF-A loads them by.
const OPTEE_FILES: [(&str, &str); 3] = [
    ("core/tee-header_v2.bin", "bl32.bin"),
    ("core/tee-pager_v2.bin", "bl32_extra1.bin"),
    ("core/tee-pageable_v2.bin", "bl32_extra2.bin"),
];

/// Makes `boot` start TF-A, OP-TEE and the system's Linux.
pub fn load(boot: &mut Boot, toolchain: &Toolchain, system: &BuiltSystem) -> Result<()> {
    let firmware_source = tf_a::source(toolchain)?;
    let version = recorded_version(firmware_source.parent().expect("it is in a cache entry"))?;
    boot.versions.insert("TF-A".into(), version);

    // TF-A reads each stage from QEMU's working folder, by semihosting.
    let stages = system.folder().join("trustzone");
    for entry in [tf_a::stages(toolchain, &FIRMWARE_OPTIONS)?, secure_optee(toolchain)?] {
        for stage in files::list(&entry) {
            files::copy(&stage, &stages.join(files::name(&stage)))?;
        }
    }
    files::copy(&system.kernel, &stages.join("bl33.bin"))?;
    boot.qemu.current_dir(&stages).args(["-bios", "bl1.bin"]);
    boot.qemu.args(["-semihosting-config", "enable=on,target=native"]);

    // With firmware, QEMU passes on the command line alone.
    let size = system.initrd.metadata().cannot("read", &system.initrd)?.len();
    boot.load_linux(system, &format!("initrd={INITRD:#x},{size}"));
    let initrd = format!("loader,file={},addr={INITRD:#x},force-raw=on", system.initrd.display());
    boot.qemu.args(["-device", &initrd]);
    boot.setup = &[
        "modprobe optee",
        "tee-supplicant -d --ta-path /usr/lib/lull/optee/optee --fs-parent-path /tmp/tee",
    ];
    Ok(())
}

fn secure_optee(toolchain: &Toolchain) -> Result<PathBuf> {
    let (mut make, source) = optee::upstream_make(toolchain)?;
    let mut options = super::optee_options::as_on_lull()?;
    options.extend(PLATFORM_OPTIONS.map(String::from));
    let recipe = Recipe::new("optee-trustzone", 1).with_path(&source).with(options.join(" "));
    toolchain.cache().entry(&recipe, "Building OP-TEE for TrustZone", |entry| {
        let scratch = toolchain.cache().run_folder()?;
        let out = scratch.path();
        make.arg(format!("O={}", out.display())).args(options);
        process::run(make.args(OPTEE_FILES.map(|(file, _)| out.join(file))))?;
        let keep = |(file, stage): &(&str, &str)| files::copy(&out.join(file), &entry.join(stage));
        OPTEE_FILES.iter().try_for_each(keep)
    })
}
