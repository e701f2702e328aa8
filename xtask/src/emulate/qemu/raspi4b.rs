//! QEMU's `raspi4b` machine, which lacks the GPU's firmware and several devices.

use std::path::{Path, PathBuf};
use std::process::Command;

use lull_abi::{BLOCK, MIB};
use lull_boards::RPI4;
use lull_devicetree::Tree;
use lull_manifest::Manifest;
use miette::{Result, bail};

use super::card::copy_out;
use super::emulator::preload;
use super::options::first_refused;
use super::{Options, stand_in};
use crate::Toolchain;
use crate::build::boards::rpi4::{self, Uart};
use crate::build::boards::tree::{childless, disabled, edit};
use crate::build::firmware::Firmware;
use crate::build::image;
use crate::build::image::card::Card;
use crate::build::image::config::{Config, TRYBOOT};
use crate::build::image::rpi4::{CMDLINE, U_BOOT};
use crate::build::system::BuiltSystem;
use crate::host::files;
use crate::host::files::FileContext;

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
    if let Some(flag) = first_refused(&refused) {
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

/// What the GPU's firmware puts in memory, each file with its address.
pub(super) struct Load {
    /// BL31, in place of the firmware's own stub.
    pub stub: Option<PathBuf>,
    pub kernel: (PathBuf, u64),
    pub initramfs: Option<(PathBuf, u64)>,
    pub cmdline: Option<String>,
    pub is_native: bool,
    pub is_u_boot: bool,
}

impl Load {
    pub fn at(kernel: PathBuf, address: u64) -> Self {
        let kernel = (kernel, address);
        Self {
            stub: None,
            kernel,
            initramfs: None,
            cmdline: None,
            is_native: false,
            is_u_boot: false,
        }
    }

    pub fn linux(kernel: PathBuf, initrd: PathBuf, cmdline: String) -> Result<Self> {
        let load = Self::at(kernel, RPI4.load_address);
        let initramfs = Some((initrd, load.after_kernel()?));
        Ok(Self { initramfs, cmdline: Some(cmdline), is_native: true, ..load })
    }

    /// What the `config.txt` of `card` names, copied into `folder`.
    pub fn of(card: &Card, folder: &Path, is_tryboot: bool) -> Result<Self> {
        let copy = |name: &str| copy_out(card, name, folder);
        let text = |name: &str| files::read_text(&copy(name)?);
        let config =
            if is_tryboot { Config::read_from(TRYBOOT, &text) } else { Config::read(&text) }?;
        let mut load = Self::at(copy(&config.kernel)?, config.kernel_address.into());
        load.stub = config.armstub.as_deref().map(copy).transpose()?;
        load.is_u_boot = config.kernel == U_BOOT;
        if let Some((name, address)) = config.initramfs {
            let address = address.map_or_else(|| load.after_kernel(), |at| Ok(at.into()))?;
            load.initramfs = Some((copy(&name)?, address));
        }
        load.is_native =
            !load.is_u_boot && lull_bundle::table_offset(&files::read(&load.kernel.0)?).is_err();
        if let Some(file) = config.cmdline.as_deref().or(load.is_native.then_some(CMDLINE)) {
            load.cmdline = Some(text(file)?.trim().into());
        }
        Ok(load)
    }

    fn after_kernel(&self) -> Result<u64> {
        let (path, address) = &self.kernel;
        let size = lull_bundle::kernel_size(&files::read(path)?).cannot("load", path)?;
        Ok((address + size).next_multiple_of(BLOCK))
    }
}

/// Makes `qemu` this machine, booting `system` with no card of the user's.
pub(super) fn boot(
    qemu: &mut Command,
    toolchain: &Toolchain,
    options: &Options,
    system: &BuiltSystem,
) -> Result<()> {
    let mut load = match system.bundle_file() {
        Some(bundle) => Load::at(bundle.into(), RPI4.load_address),
        None => Load::linux(system.kernel.clone(), system.initrd.clone(), system.cmdline.clone())?,
    };
    match options.firmware {
        Some(Firmware::TfA) => load.stub = Some(rpi4::bl31(toolchain)?),
        Some(Firmware::UBoot) => {
            let (path, uart) = (system.folder().join(image::rpi4::CARD), console(options)?);
            let card = image::rpi4::write(toolchain, system, options.firmware, uart, &path)?;
            load = Load::of(&card, system.folder(), false)?;
            qemu.args(["-drive", &format!("if=sd,format=raw,file={}", path.display())]);
        }
        Some(Firmware::Uefi) | None => {}
    }
    start(qemu, toolchain, options, &load, system.folder())
}

/// Makes `qemu` this machine, and does the GPU firmware's part with `load`.
pub(super) fn start(
    qemu: &mut Command,
    toolchain: &Toolchain,
    options: &Options,
    load: &Load,
    folder: &Path,
) -> Result<()> {
    qemu.args(["-M", "raspi4b", "-global", &format!("bcm2835-fb.vcram-size={GPU_MEMORY}")]);
    let firmware = load.stub.as_ref().map(|_| Firmware::TfA);
    let uart = Uart::choose(options.uart, firmware, Uart::Pl011)?;
    if uart == Uart::Mini {
        // The PL011 takes the first `-serial`.
        qemu.args(["-serial", "null"]);
    }
    if load.is_u_boot {
        // With a thread each, the three waiting cores would spin for as long as the card is read.
        qemu.args(["-accel", "tcg,thread=single"]);
    }
    for (file, address) in [&load.kernel].into_iter().chain(&load.initramfs) {
        preload(qemu, file, *address);
    }
    let tree = folder.join(rpi4::TREE);
    let mut emulated = emulated_tree(toolchain, uart)?;
    if !load.is_native {
        // QEMU's resets the machine as soon as it is started, which a trial boot does.
        edit(&mut emulated, "soc/watchdog@7e100000", disabled)?;
    }
    files::write(&tree, with_chosen(emulated, load)?.flatten())?;
    match &load.stub {
        Some(stub) => start_from_bl31(qemu, stub, &tree, load.kernel.1),
        None => {
            let jump = folder.join("jump.img");
            qemu.arg("-kernel").arg(&jump).arg("-dtb").arg(tree);
            files::write(
                &jump,
                stand_in::jump_to(load.kernel.1, u64::from(TREE_ADDRESS) - BLOCK, &[]),
            )
        }
    }
}

/// Adds what the firmware tells the kernel.
fn with_chosen(mut tree: Tree, load: &Load) -> Result<Tree> {
    stand_in::add_seed(&mut tree)?;
    if let Some((file, start)) = &load.initramfs {
        let end = start + files::size(file)?;
        edit(&mut tree, "chosen", |node| {
            let node = node.with_numbers("linux,initrd-start", 2, &[*start]);
            node.with_numbers("linux,initrd-end", 2, &[end])
        })?;
    }
    if let Some(cmdline) = &load.cmdline {
        edit(&mut tree, "chosen", |node| node.with_strings("bootargs", &[cmdline]))?;
    }
    Ok(tree)
}

fn emulated_tree(toolchain: &Toolchain, uart: Uart) -> Result<Tree> {
    let mut tree = rpi4::tree(toolchain, uart)?;
    // Without this, init takes a secret that was made for QEMU for a copy, and replaces it.
    tree.root = tree.root.with("lull,emulated", []);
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
fn start_from_bl31(qemu: &mut Command, bl31: &Path, tree: &Path, entry: u64) -> Result<()> {
    let (magic, version) = (0, 0);
    let settings = [magic, version, TREE_ADDRESS, entry as u32].map(u32::to_le_bytes);
    let settings = settings.as_flattened();
    let mut bytes = files::read(bl31)?;
    let place = bytes.get_mut(STUB_SETTINGS..STUB_SETTINGS + settings.len());
    place.ok_or("it is cut short").cannot("load", bl31)?.copy_from_slice(settings);
    let stub = tree.with_file_name("bl31.bin");
    files::write(&stub, bytes)?;

    preload(qemu, &stub, 0);
    preload(qemu, tree, TREE_ADDRESS.into());
    // A real GIC-400 has them, and BL31 relies on it.
    qemu.args(["-global", "arm_gic.has-security-extensions=on"]);
    // A reset would bring this tree back with the same seed.
    qemu.arg("-no-reboot");
    Ok(())
}
