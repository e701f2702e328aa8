//! HiKey's partitions, started by EDK2 on `virt` with that machine's tree in place of HiKey's.

use crate::firmware::qemus_tree;
use crate::{Volume, image, log_in, succeeds};
use lull::Toolchain;
use lull::build::boards::hikey::{TREE, stock_tree};
use lull::build::firmware::packaged;
use lull::build::image::fat;
use lull::build::system;
use lull::emulate::qemu::{Guest, Options};
use lull_system_tests::{PATIENCE, assert_contains, fixture};
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

fn volumes(folder: &Path) -> [Volume; 2] {
    ["boot.img", "system.img"].map(|name| Volume(folder.join(name), 0))
}

fn sha256(bytes: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    succeeds(Command::new("sha256sum").arg(file.path()))[..64].to_owned()
}

#[test]
#[ignore = "needs --full"]
fn the_partitions_are_sound_and_hold_what_the_firmware_asks_for() {
    let toolchain = Toolchain::new().unwrap();
    let folder = image(&["--board", "hikey"]);
    let [boot, system] = volumes(folder.path());
    for volume in [&boot, &system] {
        succeeds(fat::command(&toolchain, "sbin/fsck.fat").unwrap().arg("-n").arg(&volume.0));
    }
    assert_eq!(boot.0.metadata().unwrap().len(), 64 << 20);
    assert!(boot.read("EFI/BOOT/GRUBAA64.EFI").starts_with(b"MZ"));
    assert!(system.read(TREE) == std::fs::read(stock_tree(&toolchain).unwrap()).unwrap());
    let digest = sha256(&system.read(TREE));
    assert_eq!(boot.text("EFI/debian/lull.sha256"), format!("{digest}  {TREE}\n"));
}

/// The partitions of HiKey's usual tables that Lull uses, each with its start and size in MiB.
const TABLE: [(&str, u64, u64); 4] =
    [("boot", 1, 64), ("reserved", 65, 256), ("cache", 321, 256), ("system", 577, 446)];

/// An empty eMMC with that table.
fn make_emmc(path: &Path) {
    File::create(path).unwrap().set_len(1 << 30).unwrap();
    let entry = |(name, start, size)| format!("start={start}MiB,size={size}MiB,name={name}\n");
    let script = path.with_extension("table");
    std::fs::write(&script, format!("label: gpt\n{}", TABLE.map(entry).concat())).unwrap();
    let tools = Toolchain::new().unwrap().debian().tools("fdisk", &["fdisk"]).unwrap();
    let mut sfdisk = Command::new(tools.root().join("usr/sbin/sfdisk"));
    succeeds(sfdisk.arg(path).stdin(File::open(script).unwrap()));
}

/// Copies the two images to their partitions, as fastboot would.
fn flash(folder: &Path) {
    let mut emmc = File::options().write(true).open(folder.join("emmc")).unwrap();
    for (name, start, _) in [TABLE[0], TABLE[3]] {
        emmc.seek(SeekFrom::Start(start << 20)).unwrap();
        io::copy(&mut File::open(folder.join(format!("{name}.img"))).unwrap(), &mut emmc).unwrap();
    }
}

/// Starts EDK2 with the eMMC, and presses `key` in GRUB's menu.
fn start(folder: &Path, key: &str) -> Guest {
    let toolchain = Toolchain::new().unwrap();
    let edk2 = packaged(&toolchain, "qemu-efi-aarch64", "usr/share/qemu-efi-aarch64/QEMU_EFI.fd");
    let mut qemu = toolchain.qemu().unwrap();
    qemu.current_dir(folder).arg("-bios").arg(edk2.unwrap()).arg("-no-reboot");
    qemu.args(["-nodefaults", "-display", "none", "-cpu", "cortex-a53", "-smp", "2", "-m", "1G"]);
    qemu.args(["-M", "virt,virtualization=on,its=off,acpi=off,gic-version=2,dtb-randomness=off"]);
    qemu.args(["-drive", "if=virtio,format=raw,file=emmc"]);
    let manifest = system::load(&fixture("systems/echo.toml")).unwrap();
    let native = system::Options { native: true, ..Default::default() };
    let system = system::build(&toolchain, &manifest, &native).unwrap();
    let mut guest = Guest::start_command(qemu, Arc::new(system), &Options::default()).unwrap();
    guest.wait_for_console("Linux without Lull", PATIENCE).unwrap();
    guest.type_text(key).unwrap();
    guest
}

fn answers(folder: &Path, key: &str, command: &str, answer: &str) -> String {
    let mut guest = start(folder, key);
    log_in(&mut guest, folder, "Password: ");
    guest.type_text(format!("{command}; poweroff\n")).unwrap();
    guest.wait_for_console(answer, PATIENCE).unwrap();
    guest.wait_for_exit(PATIENCE).unwrap();
    guest.console()
}

#[test]
#[ignore = "needs --full"]
fn grub_boots_with_and_without_lull_but_not_what_is_damaged() {
    let images =
        image(&["--board", "hikey", "--system", fixture("systems/echo.toml").to_str().unwrap()]);
    let folder = images.path();
    make_emmc(&folder.join("emmc"));
    let [boot, system] = volumes(folder);
    let mut tree = qemus_tree("gic-version=2,dtb-randomness=off", 2);
    tree.root = tree.root.with_strings("model", &["from-the-partition"]);
    let (stock, tree) = (system.read(TREE), tree.flatten());
    system.write(TREE, &tree);
    let refusal = "lull: boot failed: the system partition is damaged";
    flash(folder);
    start(folder, "l").wait_for_console(refusal, PATIENCE).unwrap();

    for list in ["EFI/debian/lull.sha256", "EFI/debian/native.sha256"] {
        boot.write(list, boot.text(list).replace(&sha256(&stock), &sha256(&tree)).as_bytes());
    }
    flash(folder);
    let mut first = start(folder, "l");
    first.wait_for_console("the device has its secret, and restarts", PATIENCE).unwrap();
    drop(first);
    let device_file = || Volume(folder.join("emmc"), TABLE[1].1 << 20).read("device.bin");
    let made = device_file();

    let call = "echo $(cat /proc/device-tree/model) $(nproc) | lullctl call echo | tee /var/lib/a";
    let console = answers(folder, "l", call, "from-the-partition 2");
    assert_contains(&console, "the device's secret is on its boot medium");
    assert!(!console.contains("no entropy"));
    let renewed = device_file();
    assert!(renewed[..512] == made[..512] && renewed[512..] != made[512..]);
    let console = answers(folder, "n", "cat /var/lib/a; lullctl list", "not running on Lull");
    assert_contains(&console, "from-the-partition 2");

    let system = Volume(folder.join("emmc"), TABLE[3].1 << 20);
    crate::updates::offer_a_cut_one(&system);
    let mut trial = start(folder, "l");
    trial.wait_for_console("lull: the update failed: GRUB cannot start it", PATIENCE).unwrap();
    trial.wait_for_exit(PATIENCE).unwrap();
    assert_eq!(system.read(lull_bundle::trial::TICKET), lull_bundle::trial::ticket(false));
    start(folder, "l").wait_for_console("lull: verified the bundle", PATIENCE).unwrap();
}
