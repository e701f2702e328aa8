//! Debian's GRUB and kernel after `lull.efi`, under EDK2 and under U-Boot.

use crate::small_system;
use lull::emulate::qemu::{Firmware, Options};
use lull_abi::BLOCK;
use lull_system_tests::checks::{check_cores, check_exits, check_hotplug};
use lull_system_tests::{Machine, PATIENCE, assert_contains, scenarios, system};

const VARIABLES: &str = "/sys/firmware/efi/efivars";

#[test]
fn edk2_goes_on_at_el1() {
    let state = tempfile::tempdir().unwrap();
    let state = Some(state.path().join("device"));
    let options = Options { efi: true, state, system: system("efi").system, ..small_system() };
    scenarios!(
        &mut Machine::boot(&options),
        [
            linux_runs_as_on_any_other_path,
            its_ram_is_in_whole_blocks,
            optee_runs,
            variables_are_read_only,
            a_key_outlasts_a_reboot,
        ]
    );
}

#[test]
#[ignore = "needs --full"]
fn u_boot_goes_on_at_el1() {
    let options =
        Options { efi: true, firmware: Some(Firmware::UBoot), gic: Some(2), ..small_system() };
    let linux = &mut Machine::boot(&options);
    assert_contains(&linux.guest.console(), "U-Boot 20");
    scenarios!(linux, [linux_runs_as_on_any_other_path, its_ram_is_in_whole_blocks]);
    assert!(linux.guest.power_off(PATIENCE).unwrap().success());
}

fn linux_runs_as_on_any_other_path(linux: &mut Machine) {
    assert_contains(&linux.ok("cat /proc/cmdline && ls /sys/firmware/efi"), "BOOT_IMAGE=/Image");
    check_cores(linux, 2);
    check_hotplug(linux, 1);
    check_exits(linux);
}

fn its_ram_is_in_whole_blocks(linux: &mut Machine) {
    let ram = linux.plan().linux;
    assert_eq!(ram.rounded_in(BLOCK), ram);
}

fn optee_runs(linux: &mut Machine) {
    assert_contains(&linux.ok("xtest -t regression 1004 6001"), "2 test cases of which 0 failed");
}

/// The firmware's own `SetVariable` would reach for the chip that holds the counters.
fn variables_are_read_only(linux: &mut Machine) {
    linux.ok(&format!("modprobe efivarfs && mount -t efivarfs none {VARIABLES}"));
    linux.ok(&format!("cat {VARIABLES}/BootOrder-* >/dev/null"));
    assert_contains(&linux.fails(&format!("rm {VARIABLES}/BootOrder-*")), "Read-only");
    assert_eq!(linux.ok("lullctl log | grep denied; true"), "");
}

fn a_key_outlasts_a_reboot(linux: &mut Machine) {
    let public = linux.ok("lullctl key create mine >/dev/null && lullctl key public mine");
    linux.guest.reboot(PATIENCE).unwrap();
    linux.ok("lullctl key sign mine /init -o /tmp/signature");
    assert_eq!(linux.ok("lullctl key public mine"), public);
}
