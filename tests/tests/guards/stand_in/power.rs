//! Starting, suspending and resetting.

use super::plant_canary;
use lull::emulate::qemu::Guest;
use lull_system_tests::debugger::Debugger;
use lull_system_tests::monitor::{Monitor, OWN_RAM, READ_ABORT};
use lull_system_tests::{PATIENCE, assert_contains, wait_until};

const CPU_SUSPEND: u64 = 0xc400_0001;
const CPU_ON: u64 = 0xc400_0003;
const SYSTEM_RESET: u64 = 0x8400_0009;

/// The power states of TF-A's port to QEMU.
const STANDBY: u64 = 1;
const POWER_DOWN: u64 = 1 << 16 | 2;

pub fn cores_start_at_el1_under_stage_2(linux: &mut Monitor) {
    let hypervisor = linux.plan().hypervisor.start;
    assert_contains(&linux.ask(&format!("start {OWN_RAM:x}")), "core 1 at EL1: value");
    assert_eq!(
        linux.ask(&format!("start {hypervisor:x}")),
        format!("core 1 at EL1: exception {READ_ABORT:#x} at {hypervisor:#x}")
    );

    assert_eq!(linux.status("smc", &[CPU_ON, 0, hypervisor]), -4, "ALREADY_ON");
    assert_eq!(linux.status("smc", &[CPU_ON, 0x100, hypervisor]), -2, "INVALID_PARAMETERS");
}

pub fn cores_resume_at_el1_under_stage_2(linux: &mut Monitor) {
    let hypervisor = linux.plan().hypervisor.start;
    // The timer ends a standby. QEMU's own PSCI has nothing deeper.
    assert_eq!(linux.status("smc", &[CPU_SUSPEND, STANDBY, hypervisor]), 0);
    linux.assert_aborts("read", hypervisor, READ_ABORT);
    if linux.options.firmware == Some(lull::build::firmware::Firmware::TfA) {
        assert_eq!(
            linux.ask_while(&format!("suspend {POWER_DOWN:x} {hypervisor:x}"), wake_core_1),
            format!("suspending; core 1 at EL1: exception {READ_ABORT:#x} at {hypervisor:#x}")
        );
    }
}

/// `virt` has no power controller, so TF-A keeps a core that is down polling a word of secure RAM.
/// This plays the controller, and sets that word through QEMU's debugger.
fn wake_core_1(guest: &mut Guest) {
    const MAILBOX: u64 = 0x0e00_0010;
    guest.wait_for_console("suspending; ", PATIENCE).unwrap();
    let mut debugger = Debugger::attach(guest);
    // The write fails until that core is at EL3.
    wait_until("core 1 to power down", || {
        guest.monitor("stop").unwrap();
        let is_written = debugger.send("Hg2") && debugger.send(&format!("M{MAILBOX:x},1:01"));
        guest.monitor("cont").unwrap();
        is_written
    });
}

pub fn a_reset_scrubs_the_tees(linux: &mut Monitor) {
    // Unannounced, as by a watchdog: the next boot scrubs.
    let canary = plant_canary(linux);
    linux.guest.reset().unwrap();
    wait_until("the second boot", || linux.guest.console().matches("ready\n").count() == 2);
    assert_eq!(linux.peek(canary), 0);

    // Through PSCI: the memory is clean before the firmware hears of it.
    let canary = plant_canary(linux);
    linux
        .guest
        .qmp("set-action", serde_json::json!({ "reboot": "shutdown", "shutdown": "pause" }))
        .unwrap();
    linux.guest.type_text(format!("last smc {SYSTEM_RESET:x}\n")).unwrap();
    wait_until("the machine to stop", || {
        linux.guest.monitor("info status").unwrap().contains("shutdown")
    });
    assert_eq!(linux.peek(canary), 0);
}
