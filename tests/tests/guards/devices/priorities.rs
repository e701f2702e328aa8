//! Interrupts that are as urgent as the watchdog's own timer, so that no mask can tell them apart.

use super::WATCHER;
use super::watches::{self, REPORTED};
use lull_abi::{Function, Status};
use lull_system_tests::monitor::{ECHO, Monitor};

const DISTRIBUTOR: u64 = 0x0800_0000;
/// The first of eight shared interrupts that no device has.
const FIRST: u64 = 256;
const GROUPS: u64 = DISTRIBUTOR + 0x80 + FIRST / 8;
const SET_ENABLE: u64 = DISTRIBUTOR + 0x100 + FIRST / 8;
const SET_PENDING: u64 = DISTRIBUTOR + 0x200 + FIRST / 8;
const CLEAR_PENDING: u64 = DISTRIBUTOR + 0x280 + FIRST / 8;
const PRIORITIES: u64 = DISTRIBUTOR + 0x400 + FIRST;
const V2_TARGETS: u64 = DISTRIBUTOR + 0x800 + FIRST;

/// Runs `work` with `count` interrupts of priority 0 pending on core 0, which never takes them.
fn with_pending(linux: &mut Monitor, count: u32, work: impl FnOnce(&mut Monitor)) {
    let lines = (1 << count) - 1;
    assert_eq!(linux.call(ECHO, "started"), "started");
    for word in [0, 4] {
        linux.write32(PRIORITIES + word, 0);
        match linux.options.gic {
            Some(2) => linux.write32(V2_TARGETS + word, 0x0101_0101),
            _ => linux.write32(GROUPS, lines),
        }
    }
    linux.write32(SET_ENABLE, lines);
    linux.write32(SET_PENDING, lines);
    let ordinary_call = linux.status("hvc", &[Function::Call as u64, ECHO]);
    assert_eq!(ordinary_call, Status::Preempted as i64, "no interrupt is signalled");

    work(linux);

    // Linux has lost none of them, and finds them as it set them up.
    assert_eq!(linux.read32(SET_PENDING), lines);
    assert_eq!([0, 4].map(|word| linux.read32(PRIORITIES + word)), [0, 0]);
    linux.write32(CLEAR_PENDING, lines);
}

/// One interrupt is what a pseudo-NMI looks like. Eight are more than EL2 will demote.
pub fn no_interrupt_makes_a_watcher_forget(linux: &mut Monitor) {
    for count in [1, 8] {
        linux.write32(REPORTED, 2);
        with_pending(linux, count, |linux| {
            assert_eq!(linux.call(WATCHER, "last-write"), "gpio 0x40c 4 0x2");
            linux.write32(REPORTED, 4);
            assert_eq!(linux.read32(REPORTED), 4);
            linux.assert_denied("write32", REPORTED, 5, "gpio");
            let restart = linux.status("hvc", &[Function::Restart as u64, WATCHER]);
            assert_eq!(restart, Status::Denied as i64);
        });
        assert_eq!(linux.call(WATCHER, "last-write"), "gpio 0x40c 4 0x5");
    }
}

/// QEMU makes no spurious interrupt. This one too comes while the timer has not fired.
pub fn the_watchdog_outlasts_a_stray_interrupt(linux: &mut Monitor) {
    with_pending(linux, 1, watches::a_watcher_that_hangs_is_stopped);
}
