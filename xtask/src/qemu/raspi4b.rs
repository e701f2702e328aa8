//! QEMU's `raspi4b` machine, which lacks the GPU's firmware and several devices.

use std::path::Path;
use std::process::Command;

use lull_abi::MIB;
use lull_boards::RPI4;
use lull_devicetree::Tree;
use lull_manifest::Manifest;
use miette::{Result, bail};

use super::Options;
use super::emulator::preload;
use crate::boards::rpi4::{self, Uart, childless, disabled, edit};
use crate::firmware::Firmware;
use crate::system::BuiltSystem;
use crate::{Toolchain, files, image};

/// QEMU offers only the first of the 2 GiB that its model has.
pub(super) const MEMORY: u64 = 1024 * MIB;
/// The end of it, which the real firmware keeps for the GPU.
const GPU_MEMORY: u64 = 76 * MIB;

const MISSING_DEVICES: [&str; 9] = [
    "gpu",
    "scb/ethernet@7d580000",
    "scb/gpu@7ec00000",
    "scb/pcie@7d500000",
    "soc/clock@7ef00000",
    "soc/i2c@7ef04500",
    "soc/i2c@7ef09500",
    "soc/interrupt-controller@7ef00100",
    "soc/rng@7e104000",
];

/// Where the GPU's firmware would put the device tree, and where in BL31 it would say so.
const TREE_ADDRESS: u32 = 0x2e00_0000;
const STUB_SETTINGS: usize = 0xf0;

/// Refuses the flags that this machine cannot follow.
pub(super) fn check(options: &Options, manifest: &Manifest) -> Result<()> {
    let refused = [
        ("--gic", options.gic.is_some_and(|version| version != 2)),
        ("--cpus", options.cpus.is_some_and(|count| count != 4)),
        ("--cpu", options.cpu.as_ref().is_some_and(|model| model != "cortex-a72")),
        ("--memory", options.memory.is_some_and(|size| size != MEMORY)),
        ("--state", options.state.is_some()),
        ("--firmware uefi", options.firmware == Some(Firmware::Uefi)),
        ("--firmware with --native", options.firmware.is_some() && options.native),
    ];
    if let Some((flag, _)) = refused.iter().find(|(_, is_refused)| *is_refused) {
        bail!(
            help = "it has four Cortex-A72 cores, a GICv2, 1 GiB and no PCI; \
                    `--board qemu-virt` takes every flag",
            "QEMU's Raspberry Pi 4 cannot take {flag}"
        );
    }
    let uart = console(options)?;
    if options.native { Ok(()) } else { uart.check_is_free(manifest) }
}

fn console(options: &Options) -> Result<Uart> {
    Uart::choose(options.uart, options.firmware, Uart::Pl011)
}

/// Makes `qemu` this machine, booting `system`.
pub(super) fn boot(
    qemu: &mut Command,
    toolchain: &Toolchain,
    options: &Options,
    system: &BuiltSystem,
) -> Result<()> {
    qemu.args(["-M", "raspi4b", "-global", &format!("bcm2835-fb.vcram-size={GPU_MEMORY}")]);
    let uart = console(options)?;
    if uart == Uart::Mini {
        // The PL011 takes the first `-serial`.
        qemu.args(["-serial", "null"]);
    }
    let tree = system.folder().join(rpi4::TREE);
    files::write(&tree, emulated_tree(toolchain, uart)?.flatten())?;
    match options.firmware {
        Some(Firmware::TfA) => return start_from_bl31(qemu, toolchain, &tree, system),
        Some(Firmware::UBoot) => {
            let card = system.folder().join(image::rpi4::CARD);
            image::rpi4::write(toolchain, system, options.firmware, uart, &card)?;
            qemu.arg("-kernel").arg(rpi4::u_boot(toolchain)?);
            // With a thread each, the three waiting cores would spin for as long as the card is read.
            qemu.args(["-accel", "tcg,thread=single"]);
            qemu.args(["-drive", &format!("if=sd,format=raw,file={}", card.display())])
        }
        _ => qemu.args(system.qemu_arguments()),
    };
    qemu.arg("-dtb").arg(tree);
    Ok(())
}

fn emulated_tree(toolchain: &Toolchain, uart: Uart) -> Result<Tree> {
    let mut tree = rpi4::tree(toolchain, uart)?;
    for path in MISSING_DEVICES {
        edit(&mut tree, path, disabled)?;
    }
    if uart == Uart::Mini {
        // QEMU takes the divisor's high byte for interrupt enables. At this speed it is zero.
        edit(&mut tree, "chosen", |node| node.with_strings("stdout-path", &["serial1:921600n8"]))?;
    }
    edit(&mut tree, "soc/avs-monitor@7d5d2000", childless)?;
    edit(&mut tree, "soc/serial@7e201000", childless)?;
    // QEMU puts the SD card where the board has its WiFi chip.
    edit(&mut tree, "soc/mmc@7e300000", |node| childless(node.without("mmc-pwrseq")))?;
    edit(&mut tree, "soc/usb@7e980000", |node| node.with_strings("dr_mode", &["host"]))?;
    edit(&mut tree, "memory@0", |node| node.with_numbers("reg", 1, &[0, 0, MEMORY - GPU_MEMORY]))?;
    Ok(tree)
}

/// Does what the GPU's firmware does for `armstub=`. Every core then starts in BL31, at EL3.
fn start_from_bl31(
    qemu: &mut Command,
    toolchain: &Toolchain,
    tree: &Path,
    system: &BuiltSystem,
) -> Result<()> {
    let (magic, version) = (0, 0);
    let settings = [magic, version, TREE_ADDRESS, RPI4.load_address as u32].map(u32::to_le_bytes);
    let settings = settings.as_flattened();
    let mut bl31 = files::read(&rpi4::bl31(toolchain)?)?;
    bl31[STUB_SETTINGS..][..settings.len()].copy_from_slice(settings);
    let stub = system.folder().join("bl31.bin");
    files::write(&stub, bl31)?;

    let bundle = system.bundle_file().expect("`check` refuses a native boot");
    preload(qemu, &stub, 0);
    preload(qemu, bundle, RPI4.load_address);
    preload(qemu, tree, TREE_ADDRESS.into());
    // A real GIC-400 has them, and BL31 relies on it.
    qemu.args(["-global", "arm_gic.has-security-extensions=on"]);
    Ok(())
}
