//! QEMU's `virt` machine, and the firmware that it can start from.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::Command;

use lull_boards::QEMU_VIRT;
use lull_manifest::{DEFAULT_MACHINE_MEMORY, Machine};
use miette::Result;

use super::emulator::preload;
use super::machine::NOTHING_UNASKED;
use super::{Options, host_access};
use crate::Toolchain;
use crate::build::firmware::{self, Firmware, tf_a, u_boot};
use crate::build::image::esp;
use crate::build::system::{BuiltSystem, DEFAULT_CPU, DEFAULT_CPUS};
use crate::emulate::qemu::debian;
use crate::emulate::state::{FLASH_SIZE, State, with_path};
use crate::host::files::{self, FileContext};

const DEFAULT_GIC: u8 = 3;
const BOOT_DISK_SLOT: &str = "0x1d";
/// It ends a trial that hangs.
const WATCHDOG: [&str; 2] = ["-device", "i6300esb,addr=0x1e"];
/// U-Boot's boot manager finds the disk by itself.
const U_BOOT_EFI: &str = "bootcmd=virtio scan; bootefi bootmgr ${fdtcontroladdr}";
/// The virtio devices that QEMU gives a legacy interface by default.
const OLD_VIRTIO_DEVICES: [&str; 7] = ["9p", "balloon", "blk", "net", "rng", "scsi", "serial"];

/// Makes `qemu` this machine, booting `system`.
pub(super) fn boot(
    qemu: &mut Command,
    toolchain: &Toolchain,
    machine: &Machine,
    options: &Options,
    system: &BuiltSystem,
    state: Option<&State>,
    debian: Option<&debian::Machine>,
) -> Result<()> {
    qemu.args(hardware(machine, options));
    if !options.native {
        add_smmu(qemu);
    }
    let mut firmware_data = Vec::new();
    if let Some(debian) = debian {
        add_boot_disk(qemu, debian.disk.drive(), "");
        qemu.args(WATCHDOG);
        firmware_data.clone_from(&debian.variables);
    } else if let Some(disk) = &options.boot_disk {
        let drive = with_path("format=raw,file.filename=", disk);
        add_boot_disk(qemu, drive, ",bootindex=0,serial=lull-boot");
        qemu.args(WATCHDOG);
    } else if options.efi {
        let image = esp::for_system(toolchain, system)?;
        add_boot_disk(qemu, with_path("format=raw,file.filename=", &image), ",bootindex=0");
    } else {
        qemu.args(system.qemu_arguments());
    }
    match options.chosen_firmware() {
        None => {}
        Some(Firmware::TfA) => start_from_tf_a(qemu, toolchain, gic(machine, options), system)?,
        Some(Firmware::UBoot) => {
            let path = "usr/lib/u-boot/qemu_arm64/u-boot.bin";
            qemu.arg("-bios").arg(firmware::packaged(toolchain, "u-boot-qemu", path)?);
            let is_on_disk = options.efi || options.boot_disk.is_some();
            let commands = if is_on_disk { U_BOOT_EFI.into() } else { u_boot_commands(system)? };
            firmware_data = u_boot::environment(&["bootdelay=-2", &commands]);
        }
        Some(Firmware::Uefi) => start_from_edk2(qemu, toolchain)?,
    }
    // A native Linux could change the counters itself.
    add_flash(qemu, system, state.filter(|_| !options.native), &firmware_data)
}

/// A machine without EL2 that boots `debian`, and keeps its variables in the new file `flash`.
/// Debian takes its files from the folder `shared`.
pub(super) fn plain_uefi_machine(
    toolchain: &Toolchain,
    debian: &debian::Machine,
    shared: &Path,
    flash: &Path,
) -> Result<Command> {
    let mut qemu = toolchain.qemu()?;
    let options = Options { native: true, efi: true, memory: Some(2 << 30), ..Options::default() };
    qemu.args(NOTHING_UNASKED)
        .args(["-display", "none"])
        .args(hardware(&Machine::default(), &options));
    start_from_edk2(&mut qemu, toolchain)?;
    add_boot_disk(&mut qemu, debian.disk.drive(), "");
    add_new_flash(&mut qemu, flash, &debian.variables)?;
    qemu.args(host_access::files_for_init(shared));
    Ok(qemu)
}

fn start_from_edk2(qemu: &mut Command, toolchain: &Toolchain) -> Result<()> {
    let path = "usr/share/qemu-efi-aarch64/QEMU_EFI.fd";
    qemu.arg("-bios").arg(firmware::packaged(toolchain, "qemu-efi-aarch64", path)?);
    Ok(())
}

/// The firmware starts from it without waiting for a key.
fn add_boot_disk(qemu: &mut Command, mut drive: OsString, properties: &str) {
    drive.push(",if=none,id=lull-boot");
    let device = format!("virtio-blk-pci,drive=lull-boot,addr={BOOT_DISK_SLOT}{properties}");
    qemu.arg("-drive").arg(drive).args(["-device", &device, "-boot", "menu=on,splash-time=0"]);
}

/// The second bank. One that is given no file is all zeros.
fn add_flash(
    qemu: &mut Command,
    system: &BuiltSystem,
    state: Option<&State>,
    firmware_data: &[u8],
) -> Result<()> {
    if let Some(state) = state {
        qemu.args(state.flash_arguments(firmware_data)?);
    } else if !firmware_data.is_empty() {
        add_new_flash(qemu, &system.folder().join("flash.img"), firmware_data)?;
    }
    Ok(())
}

fn add_new_flash(qemu: &mut Command, flash: &Path, firmware_data: &[u8]) -> Result<()> {
    files::write(flash, firmware_data)?;
    let file = File::options().write(true).open(flash);
    file.and_then(|file| file.set_len(FLASH_SIZE)).cannot("extend", flash)?;
    qemu.arg("-drive").arg(with_path("if=pflash,index=1,format=raw,file.filename=", flash));
    Ok(())
}

/// Also sends virtio devices through it, since Lull refuses to boot beside one that would not go.
pub fn add_smmu(qemu: &mut Command) {
    // Lull hides the ITS, but without one QEMU refuses devices that are capable of MSI.
    qemu.args(["-M", "iommu=smmuv3,its=on", "-global", "virtio-device.iommu_platform=on"]);
    for kind in OLD_VIRTIO_DEVICES {
        qemu.args(["-global", &format!("virtio-{kind}-pci.disable-legacy=on")]);
    }
}

fn gic(machine: &Machine, options: &Options) -> u8 {
    options.gic.or(machine.gic).unwrap_or(DEFAULT_GIC)
}

/// Flags win over the manifest's `[machine]`, which wins over the defaults.
fn hardware(machine: &Machine, options: &Options) -> Vec<String> {
    let gic = gic(machine, options);
    let cpus = options.cpus.or(machine.cpus).unwrap_or(DEFAULT_CPUS);
    let cpu = options.cpu.as_deref().or(machine.cpu.as_deref());
    let memory = options.memory.or(machine.memory);
    // Without EL2, a native Linux runs at EL1 as it does on Lull.
    let el2 = if options.native { "off" } else { "on" };
    let for_firmware = match options.chosen_firmware() {
        // With ACPI and any firmware, QEMU leaves the GPIO block out.
        Some(Firmware::TfA) => ",secure=on,acpi=off",
        // EDK2 would also hide the device tree.
        Some(Firmware::Uefi | Firmware::UBoot) => ",acpi=off",
        None => "",
    };
    let board = format!("virt,virtualization={el2},gic-version={gic},its=off{for_firmware}");
    let mebibytes = memory.unwrap_or(DEFAULT_MACHINE_MEMORY) >> 20;
    let settings = [
        ("-M", board),
        ("-cpu", cpu.unwrap_or(DEFAULT_CPU).into()),
        ("-smp", cpus.to_string()),
        ("-m", format!("{mebibytes}M")),
    ];
    settings.into_iter().flat_map(|(flag, value)| [flag.into(), value]).collect()
}

/// With firmware, QEMU only offers the files through fw_cfg, which TF-A does not read.
fn start_from_tf_a(
    qemu: &mut Command,
    toolchain: &Toolchain,
    gic: u8,
    system: &BuiltSystem,
) -> Result<()> {
    let entry = QEMU_VIRT.load_address;
    qemu.arg("-bios").arg(tf_a::flash(toolchain, gic, entry)?);
    if let Some(bundle) = system.bundle_file() {
        preload(qemu, bundle, entry);
        return Ok(());
    }
    let address = initrd_address(system)?;
    let size = system.initrd.metadata().cannot("read", &system.initrd)?.len();
    preload(qemu, &system.kernel, entry);
    preload(qemu, &system.initrd, address);
    qemu.args(["-append", &format!("initrd={address:#x},{size} {}", system.cmdline)]);
    Ok(())
}

/// U-Boot's own commands put the initrd inside a large image, so it is given others.
fn u_boot_commands(system: &BuiltSystem) -> Result<String> {
    let (image, initrd) = (QEMU_VIRT.load_address, initrd_address(system)?);
    let ramdisk = match system.bundle_file() {
        Some(_) => "-".into(),
        None => format!("{initrd:x}:${{filesize}}"),
    };
    Ok(format!(
        "bootcmd=qfw load {image:x} {initrd:x}; booti {image:x} {ramdisk} ${{fdtcontroladdr}}"
    ))
}

/// Where an initrd goes: just past the kernel or the bundle.
fn initrd_address(system: &BuiltSystem) -> Result<u64> {
    let image = system.bundle_file().unwrap_or(&system.kernel);
    let size = lull_bundle::kernel_size(&files::read(image)?).cannot("load", image)?;
    Ok(QEMU_VIRT.load_address + size.next_multiple_of(lull_abi::BLOCK))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_win_over_the_manifest_which_wins_over_the_defaults() {
        let machine = Machine { cpus: Some(4), gic: Some(2), ..Machine::default() };
        let options = Options { cpus: Some(8), ..Options::default() };
        assert_eq!(
            hardware(&machine, &options).join(" "),
            "-M virt,virtualization=on,gic-version=2,its=off -cpu cortex-a53 -smp 8 -m 1024M"
        );
    }
}
