//! Linux VMs without a role, from a user's own manifest and files.

use crate::vms;
use lull::Toolchain;
use lull::build::rootfs::SmallRoot;
use lull::emulate::qemu::Options;
use lull::host::files;
use lull_system_tests::{Machine, assert_contains, tool, wait_until};
use std::path::Path;

const MANIFEST: &str = r#"
version = 1

[tee.box]
kind = "linux"
memory = "MEMORY"
packages = ["hello"]
modules = ["e1000e"]
cmdline = "colour=green"
add = ["my files"]
devices = ["pci:02.0", "pci:03.0"]
commands = true

[tee.own]
kind = "linux"
memory = "96 MiB"
initrd = "own.img"
add = ["my files"]
"#;

const OWN_INIT: &str = "#!/usr/bin/busybox sh
busybox insmod /usr/lib/lull/lull.ko && echo \"my init has $(busybox cat /etc/greeting)\"
exec busybox sleep 1000000
";

fn write_users_files(folder: &Path) {
    let added = folder.join("my files");
    files::write(&added.join("etc/greeting"), "a greeting\n").unwrap();
    files::write_script(&added.join("bin/greet"), "#!/bin/sh\ncat /etc/greeting\n").unwrap();
    let script = "#!/bin/sh\necho \"my script was told to $1\"\n";
    files::write_script(&added.join("etc/init.d/S50mine"), script).unwrap();

    files::write_script(&folder.join("init"), OWN_INIT).unwrap();
    let files = vec![("/init".into(), folder.join("init"))];
    let root = SmallRoot { files, ..SmallRoot::default() };
    Toolchain::new().unwrap().build_small_root(&root, &folder.join("own.img")).unwrap();
}

/// Writes the manifest with the least memory that the tool accepts, by following its advice.
fn write_manifest(path: &Path) {
    files::write(path, MANIFEST.replace("MEMORY", "16 MiB")).unwrap();
    let refusal = tool().arg("check").arg(path).output().unwrap().stderr;
    let refusal = String::from_utf8(refusal).unwrap();
    assert_contains(&refusal, "lull.toml:6:10");
    let (_, advice) = refusal.split_once("use `memory = \"").expect(&refusal);
    files::write(path, MANIFEST.replace("MEMORY", advice.split('"').next().unwrap())).unwrap();
}

#[test]
#[ignore = "needs --full"]
fn a_users_vms_run_the_users_files() {
    let folder = tempfile::tempdir().unwrap();
    let manifest = folder.path().join("lull.toml");
    write_users_files(folder.path());
    write_manifest(&manifest);
    let devices = ["-device", "e1000e,addr=02.0", "-device", "qemu-xhci,addr=03.0"];
    let qemu_args = devices.map(Into::into).into();
    let linux =
        &mut Machine::boot(&Options { system: Some(manifest), qemu_args, ..Options::default() });

    vms::wait(linux, "box");
    assert_eq!(vms::run(linux, "box", "hello; greet"), "Hello, world!\na greeting");
    assert!(vms::run(linux, "box", "cat /proc/cmdline").ends_with(" colour=green"));
    let log = linux.ok("lullctl log box");
    assert_contains(&log, "Linux version");
    assert_contains(&log, "my script was told to start");
    linux.fails("ls /usr/bin/hello || ls /etc/greeting");

    wait_until("the user's init", || {
        linux.ok("lullctl log own").contains("my init has a greeting")
    });
    check_a_restart_resets_files_and_devices(linux);
}

fn check_a_restart_resets_files_and_devices(linux: &mut Machine) {
    // This root has no driver for the xHCI, so only the agent can halt it.
    let find_registers = "base=$(head -c 18 /sys/bus/pci/devices/0000:00:00.1/resource); \
                          command=$((base + ($(devmem $base) & 0xff))); status=$((command + 4))";
    let is_halted = format!("{find_registers}; echo $(($(devmem $status) & 1))");
    vms::run(linux, "box", &format!("{find_registers}; devmem $command 32 1"));
    assert_eq!(vms::run(linux, "box", &is_halted), "0");
    vms::run(linux, "box", "rm /etc/greeting; ip link set eth0 up");

    vms::panic(linux, "box");
    vms::wait(linux, "box");
    assert_eq!(vms::run(linux, "box", &is_halted), "1");
    assert_eq!(vms::run(linux, "box", "greet; ip link set eth0 up"), "a greeting");
}
