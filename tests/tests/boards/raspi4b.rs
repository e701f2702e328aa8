//! The hypervisor on QEMU's Raspberry Pi 4.

use crate::{fails, small_system};
use lull::Toolchain;
use lull::build::boards::rpi4;
use lull::commands::bench::build_plugin;
use lull::emulate::qemu::{Firmware, Guest, Model, Options, Uart};
use lull_devicetree::Node;
use lull_system_tests::checks::{check_cores, check_exits, check_hotplug};
use lull_system_tests::{
    Machine, PATIENCE, assert_contains, cipher, fixture, system, tool, wait_until,
};
use std::time::Duration;

fn pi(options: Options) -> Options {
    Options { board: Some(Model::Rpi4), ..options }
}

/// The memory that the tool's plan for the Pi's system leaves to Linux. A card carries no plan.
fn planned_for_linux() -> u64 {
    let manifest = lull::build::system::load("rpi4".as_ref()).unwrap();
    let built =
        lull::build::system::build(&Toolchain::new().unwrap(), &manifest, &Default::default());
    built.unwrap().bundle.unwrap().plan.linux.size()
}

#[test]
fn linux_runs_on_spin_table_cores() {
    let mut linux = Machine::boot(&pi(small_system()));
    check_cores(&mut linux, 4);
    check_exits(&mut linux);
    check_hotplug(&mut linux, 3);
}

#[test]
#[ignore = "needs --full"]
fn the_pis_system_runs_on_spin_table_cores_with_its_card_and_usb() {
    let images = crate::image(&["--board", "rpi4"]);
    let card = format!("if=sd,format=raw,file={}/sdcard.img", images.path().display());
    let [host, scratch] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    cipher::prepare(host.path());
    let (plugin, users) = (build_plugin(scratch.path()).unwrap(), scratch.path().join("users"));
    let plugin = format!("{},cryptography=on,log={}", plugin.display(), users.display());
    let mut linux = Machine::boot(&pi(Options {
        add: vec![fixture("scripts"), host.path().into()],
        qemu_args: ["-drive", &card, "-plugin", &plugin].map(Into::into).into(),
        ..Options::default()
    }));
    let planned = format!("on rpi4: 4 cores, 9 TEEs, {} MiB", planned_for_linux() >> 20);
    assert_contains(&linux.guest.console(), &planned);
    assert_contains(&linux.guest.console(), "the device's secret is on its boot medium");
    assert_contains(&linux.ok("grep ' /var/lib ' /proc/mounts"), "p2 /var/lib ext4 rw");
    check_cores(&mut linux, 4);
    check_exits(&mut linux);
    (1..4).for_each(|core| check_hotplug(&mut linux, core));

    // Calls, parameters, a TA, hashes and storage.
    let xtest = linux.ok("xtest -t regression 1004 1005 1009 4001 6001 | tail");
    assert_contains(&xtest, "\n5 test cases of which 0 failed");
    assert_contains(&linux.ok("ENOUGH=5000 lat_syscall -N 1 null 2>&1"), "Simple syscall");

    // QEMU's cores have the cryptography instructions, and only Linux may believe that.
    cipher::check(&mut linux);
    linux.ok("lullctl key create mine && lullctl key sign mine /init -o /tmp/signature");
    assert_contains(&linux.ok("lull-bench --version"), "lull-bench");
    assert_eq!(std::fs::read_to_string(users).unwrap(), "0\n");

    linux.ok("until [ -b /dev/mmcblk?p1 ]; do sleep 0.2; done; mount $(findfs LABEL=LULL) /mnt");
    assert_contains(&linux.ok("cat /mnt/config.txt"), "include lull.txt");
    linux.ok("echo kept >/mnt/note && umount /mnt");
    assert_eq!(crate::pi_images::volume(images.path()).text("note"), "kept\n");

    linux.guest.monitor("device_add usb-kbd").unwrap();
    linux.ok("until grep -qs Keyboard /sys/class/input/*/name; do sleep 0.2; done");
}

#[test]
#[ignore = "needs --full"]
fn the_mini_uart_is_a_console_and_the_watchdog_reboots() {
    let mut linux = Machine::boot(&pi(Options { uart: Some(Uart::Mini), ..small_system() }));
    assert_contains(&linux.guest.console(), "on rpi4: 4 cores");
    assert_contains(&linux.ok("cat /proc/consoles"), "ttyS1");
    let console = linux.guest.console();
    assert_contains(&console, "no flash for counters");
    assert!(console.contains("has no secret") && !console.contains("no entropy"));
    linux.ok("touch /tmp/before");
    linux.guest.reboot(PATIENCE).unwrap();
    linux.fails("ls /tmp/before");
    check_cores(&mut linux, 4);
    assert!(linux.guest.power_off(PATIENCE).unwrap().success());
}

#[test]
#[ignore = "needs --full"]
fn an_optee_for_another_core_says_what_this_one_lacks() {
    let mut linux = Machine::boot(&pi(system("wrong-core")));
    assert_contains(&linux.ok("lullctl log optee"), "this core lacks the AES and SHA instructions");
}

#[test]
#[ignore = "needs --full"]
fn it_runs_under_bl31() {
    let mut linux = Machine::boot(&pi(Options {
        firmware: Some(Firmware::TfA),
        system: Some(fixture("systems/no-spectre-calls.toml")),
        ..small_system()
    }));
    assert_contains(&linux.guest.console(), "BL31: v2.");
    check_cores(&mut linux, 4);
    check_exits(&mut linux);
}

#[test]
#[ignore = "needs --full"]
fn u_boot_starts_the_bundle_on_the_card() {
    let mut linux = Machine::boot(&pi(Options {
        firmware: Some(Firmware::UBoot),
        timeout: Some(Duration::from_secs(30 * 60)),
        ..small_system()
    }));
    assert_contains(&linux.guest.console(), "1024 bytes read in");
    check_cores(&mut linux, 4);
}

#[test]
fn a_failure_before_the_console_is_known_is_named_on_both_uarts() {
    let mut tree = rpi4::tree(&Toolchain::new().unwrap(), Uart::Mini).unwrap();
    // QEMU takes a tree that is nested this deeply, and the loader does not.
    let nest = |inner, _| Node::new("deep").with_children([inner]);
    tree.root.children.push((0..70).fold(Node::new("deep"), nest));
    let [tree_file, mini_uart] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&tree_file, tree.flatten()).unwrap();
    let second_uart = format!("file:{}", mini_uart.path().display());
    let qemu_args =
        vec!["-dtb".into(), tree_file.path().into(), "-serial".into(), second_uart.into()];

    let mut guest = Guest::start(&pi(Options { qemu_args, ..small_system() })).unwrap();
    let reason = "lull: boot failed: the firmware passed no device tree, or a damaged one";
    guest.wait_for_console(reason, PATIENCE).unwrap();
    wait_until("the mini-UART", || std::fs::read_to_string(&mini_uart).unwrap().contains(reason));
}

#[test]
fn what_qemu_cannot_do_is_refused() {
    let cases: [(&[&str], &str); 6] = [
        (&["--board", "rpi4", "--cpus", "2"], "cannot take --cpus"),
        (&["--system", "rpi4", "--memory", "4G"], "cannot take --memory"),
        (&["--board", "rpi4", "--firmware", "tf-a", "--uart", "mini"], "would be silent"),
        (&["--uart", "mini"], "--uart is for the Raspberry Pi 4"),
        (&["--system", "rpi4-radios"], "also the main Linux's console"),
        (&["--board", "hikey"], "QEMU has no HiKey"),
    ];
    for (arguments, reason) in cases {
        assert_contains(&fails(tool().args(["qemu", "--timeout", "1"]).args(arguments)), reason);
    }
}
