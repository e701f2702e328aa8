//! Calls that EL2 must refuse, or cut short.

use crate::harness::machine;
use lull_abi::{Function, Status, VmId, layout};
use lull_system_tests::assert_contains;
use lull_system_tests::monitor::{ECHO, HIDDEN, Monitor, OTHER, ROGUE};

pub fn unknown_calls_are_refused(linux: &mut Monitor) {
    const PSCI_VERSION: u64 = 0x8400_0000;
    const VENDOR_CALL_MIGRATE_AND_OPTEE: [u64; 3] = [0xc200_0000, 0xc400_0005, 0xbf00_ff01];
    // QEMU would answer its `CPU_ON` of PSCI 0.1, and TF-A its services' version.
    const KNOWN_TO_THE_FIRMWARE: [u64; 2] = [0x95c1_ba60, 0x8400_ff03];
    assert_eq!(linux.status("smc", &[PSCI_VERSION]), 0x1_0000);
    for function in VENDOR_CALL_MIGRATE_AND_OPTEE.into_iter().chain(KNOWN_TO_THE_FIRMWARE) {
        assert_eq!(linux.status("smc", &[function]), -1);
    }
    assert_eq!(linux.status("hvc", &[Function::Reply as u64]), Status::NotSupported as i64);
    assert_eq!(linux.status("hvc", &[Function::Call as u64, HIDDEN]), Status::Denied as i64);
    assert_eq!(
        linux.status("hvc", &[Function::Call as u64, ECHO, 0x10_0001]),
        Status::TooLarge as i64
    );
    // Linux cannot make up a request in another TEE's name.
    assert_eq!(
        linux.status("hvc", &[Function::Forward as u64, HIDDEN, ROGUE]),
        Status::NothingToDo as i64
    );
}

pub fn a_tee_cannot_call_the_firmware(linux: &mut Monitor) {
    const SMCCC_VERSION: u64 = 0x8000_0000;
    const OFF_RESET_CPU_OFF_CPU_ON: [u64; 4] = [0x8400_0008, 0x8400_0009, 0x8400_0002, 0xc400_0003];
    for instruction in ["smc", "hvc"] {
        for function in OFF_RESET_CPU_OFF_CPU_ON {
            assert_eq!(linux.call(ROGUE, &format!("{instruction} {function:x} 1")), "-1");
        }
        assert_eq!(linux.call(ROGUE, &format!("{instruction} {SMCCC_VERSION:x}")), "65537");
    }
}

/// A TEE runs with its interrupts masked from its first instruction on.
pub fn a_spinning_tee_is_preempted(linux: &mut Monitor) {
    assert_contains(&linux.call(ROGUE, "status"), "from linux");
    let request = u32::from_le_bytes(*b"spin");
    linux.write32(linux.window(0, ROGUE).start, request.into());
    for function in [Function::Call, Function::Resume, Function::Resume] {
        assert_eq!(linux.status("hvc", &[function as u64, ROGUE, 4]), Status::Preempted as i64);
    }
    linux.restart(ROGUE);
}

/// A service that is being restarted can write to its client's window until its core has left it.
pub fn a_restarted_client_sees_no_late_reply(linux: &mut Monitor) {
    const GATE: u64 = layout::REPLY_OFFSET - 8;
    let resume_client =
        |linux: &mut Monitor| linux.status("hvc", &[Function::Resume as u64, ROGUE]);
    let needs_service = Status::NeedsService as i64;
    assert_contains(&linux.call(OTHER, "status"), "from linux");
    let request = format!("call other await {:x}", layout::window_from(VmId::LINUX) + GATE);
    assert_eq!(linux.call(ROGUE, &request), format!("status {needs_service}"));
    let forward = format!("enter {:x} {OTHER:x} {ROGUE:x}", Function::Forward as u64);
    assert_eq!(linux.ask(&forward), "occupied");

    linux.restart(ROGUE);
    assert_eq!(resume_client(linux), needs_service);
    assert_eq!(linux.status("hvc", &[Function::Restart as u64, OTHER]), Status::Busy as i64);
    assert_eq!(resume_client(linux), needs_service, "it runs beside its old service");

    let left = linux.ask(&format!("release {:x}", linux.window(0, OTHER).start + GATE));
    assert_eq!(left, format!("core 1 left with {}", Status::Stopped as i64));
    linux.restart(OTHER);
    assert_contains(&linux.call(ROGUE, "status"), "call 1 of generation");
    super::plant_canary(linux);
}

pub fn one_core_at_a_time_enters_a_tee(linux: &mut Monitor) {
    assert_eq!(linux.ask(&format!("occupy {}", linux.address(ROGUE))), "occupied");
    for function in [Function::Call, Function::Resume, Function::Restart] {
        assert_eq!(linux.status("hvc", &[function as u64, ROGUE]), Status::Busy as i64);
    }
    // Core 1 never leaves that TEE, so this call runs in parallel with it.
    assert_contains(&linux.call(OTHER, "status"), "from linux");
}

#[test]
fn a_million_random_calls_from_two_cores_leave_el2_standing() {
    let mut linux = Monitor::boot(&machine(3, None));
    let accepted: u64 = linux.ask(&format!("fuzz {:x}", 500_000)).parse().unwrap();
    assert!((10_000..490_000).contains(&accepted), "{accepted} calls were accepted");

    linux.restart(ECHO);
    assert_eq!(linux.call(ECHO, "still here"), "still here");
}
