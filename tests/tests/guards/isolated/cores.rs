//! Whose cores are whose.

use super::{BOTH, DEDICATED, SHARED, SPARE, SYSTEM_RESET};
use lull_abi::{Function, Status};
use lull_system_tests::monitor::{ECHO, Monitor, OWN_RAM};
use lull_system_tests::{assert_contains, is_full, wait_until};

const CPU_ON: u64 = 0xc400_0003;
const AFFINITY_INFO: u64 = 0xc400_0004;
const DENIED: i64 = -3;

pub fn linux_cannot_start_a_dedicated_core(linux: &mut Monitor) {
    const THIRD_SGI_FRAME: u64 = 0x080f_0000;
    const CLEAR_ENABLE: u64 = 0x180;
    // Before the VM has started them, and while it runs on one.
    for _ in 0..2 {
        for core in [2, 3] {
            assert_eq!(linux.status("smc", &[CPU_ON, core, OWN_RAM]), DENIED);
            assert_eq!(linux.status("hvc", &[CPU_ON & !(1 << 30), core, OWN_RAM]), DENIED);
            assert_eq!(linux.status("smc", &[AFFINITY_INFO, core]), DENIED);
        }
        assert_eq!(DEDICATED.read32(linux, SPARE), 0);
    }
    assert_contains(&linux.ask(&format!("start {OWN_RAM:x}")), "core 1 at EL1: value");
    linux.ask("retire");
    if linux.options.gic == Some(3) {
        linux.assert_denied("write32", THIRD_SGI_FRAME + CLEAR_ENABLE, 1, "redistributor");
    }
}

pub fn a_spinning_vm_is_preempted_or_restarted(linux: &mut Monitor) {
    for (vm, status) in BOTH.into_iter().zip([Status::Preempted, Status::Idle]) {
        vm.ask(linux, "spin");
        assert_eq!(vm.status(linux, Function::Run, 0), status);
        assert_eq!(vm.status(linux, Function::Call, 0), Status::InvalidArgument);
        assert_eq!(vm.status(linux, Function::Resume, 0), Status::InvalidArgument);
        linux.restart(vm.0);
    }
    for function in [Function::Run, Function::Notify] {
        assert_eq!(linux.status("hvc", &[function as u64, ECHO]), Status::InvalidArgument as i64);
    }
}

pub fn a_vm_starts_only_its_own_vcpus(linux: &mut Monitor) {
    let start = |cpu: u64| format!("start {cpu:x} {SPARE:x}");
    assert_eq!(SHARED.ask(linux, &[start(0), start(1)].join("; ")), "-4; -2");
    assert_eq!(
        DEDICATED.ask(linux, &[2, 3, 0x100, 1, 1].map(start).join("; ")),
        "-2; -2; -2; 0; -4"
    );
    let word = DEDICATED.physical(linux, SPARE);
    wait_until("the second vCPU", || linux.peek(word) == 0x8000_0001);

    // The reset is the VM's alone, and takes its other vCPU along.
    assert_eq!(DEDICATED.ask(linux, &format!("smc {SYSTEM_RESET:x}")), "-1");
    DEDICATED.assert_stops(linux, &format!("hvc {SYSTEM_RESET:x}"), "it asked for a reset");
    linux.restart(DEDICATED.0);
    assert_eq!(
        DEDICATED.ask(linux, &format!("hvc {AFFINITY_INFO:x} 1; read {SPARE:x}")),
        "1; value 0x0"
    );
}

/// The stand-in checks its own registers at every order.
pub fn a_vms_registers_stay_apart(linux: &mut Monitor) {
    for vm in BOTH {
        assert_eq!(vm.ask(linux, "canaries 2000000"), "0");
        let features = u64::from_str_radix(&vm.ask(linux, "identity")[2..], 16).unwrap();
        assert_eq!(features & !0xff_0000, 0x11, "AArch64 and floating point, and no SVE or GIC");
    }
}

pub fn a_vms_random_calls_do_no_harm(linux: &mut Monitor) {
    let count = if is_full() { 1_000_000 } else { 50_000 };
    for vm in BOTH {
        let accepted: u64 = vm.ask(linux, &format!("fuzz {count:x}")).parse().unwrap();
        assert!((1..count / 2).contains(&accepted), "{accepted}");
        for function in [Function::Run, Function::Restart, Function::ReadLog] {
            assert_eq!(vm.ask(linux, &format!("hvc {:x} {:x}", function as u64, SHARED.0)), "-1");
        }
    }
}
