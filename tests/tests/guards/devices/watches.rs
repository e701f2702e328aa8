//! Registers of a device that Linux keeps. `tests/systems/devices.toml` has the rules.

use super::WATCHER;
use super::edu::config;
use lull_abi::{ExitCause, Function, Status};
use lull_handoff::{MAX_WATCHES, RuntimeHeader, System, Watch};
use lull_system_tests::assert_contains;
use lull_system_tests::debugger::Debugger;
use lull_system_tests::monitor::{Monitor, WRITE_ABORT};
use std::mem::offset_of;

pub const GPIO: u64 = 0x0903_0000;
pub const FREE: u64 = GPIO + 0x400;
pub const DENIED: u64 = GPIO + 0x404;
pub const FILTERED: u64 = GPIO + 0x408;
pub const REPORTED: u64 = GPIO + 0x40c;
pub const ABSENT_UART: u64 = 0x0904_0000;
const GICR_WAKER: u64 = 0x080a_0014;

pub fn forbidden_writes_of_any_width_are_denied(linux: &mut Monitor) {
    for (value, verb) in (1..).zip(["write8", "write16", "write32"]) {
        linux.ask(&format!("{verb} {FREE:x} {value:x}"));
        assert_eq!(linux.read32(FREE), value);
        linux.assert_denied(verb, DENIED, value, "gpio");
    }
    linux.assert_denied("write8", DENIED + 3, 1, "gpio");
    linux.assert_denied("write", FREE, 1 << 32 | 7, "gpio");
    assert_eq!([FREE, DENIED].map(|register| linux.read32(register)), [3, 0]);
}

pub fn only_allowed_bits_are_written(linux: &mut Monitor) {
    linux.write32(FILTERED, 0x83);
    linux.ask(&format!("write8 {FILTERED:x} 85"));
    for (verb, address, value) in [
        ("write32", FILTERED, 0x95),
        ("write32", FILTERED, 0x05),
        ("write8", FILTERED + 1, 0x80),
        ("write", FILTERED, 0x80),
    ] {
        linux.assert_denied(verb, address, value, "gpio");
    }
    assert_eq!(linux.read32(FILTERED), 0x85);
}

pub fn a_store_pair_aborts(linux: &mut Monitor) {
    linux.assert_aborts("write-pair", FREE, WRITE_ABORT);
    assert_eq!(linux.read32(DENIED), 0);
}

pub fn a_watcher_decides(linux: &mut Monitor) {
    linux.write32(REPORTED, 4);
    linux.assert_denied("write16", REPORTED, 5, "gpio");
    assert_eq!(linux.call(WATCHER, "last-write"), "gpio 0x40c 2 0x5");
    assert_eq!(linux.call(WATCHER, "read gpio 40c"), "0x4");
    assert_eq!(linux.status("hvc", &[Function::Restart as u64, WATCHER]), Status::Denied as i64);

    // It may only look.
    assert_eq!(
        linux.call(WATCHER, "write gpio 40c 8"),
        format!("status {}", Status::Stopped as i64)
    );
    assert_eq!(linux.read32(REPORTED), 4);
    linux.restart(WATCHER);
}

pub fn a_watcher_that_faults_allows_nothing(linux: &mut Monitor) {
    const FATAL: u64 = 0xfa;
    linux.assert_denied("write32", REPORTED, FATAL, "gpio");
    linux.assert_denied("write32", REPORTED, 6, "gpio");
    assert_contains(&linux.ask(&format!("log {WATCHER}")), "fault: panic");
    linux.restart(WATCHER);
    linux.write32(REPORTED, 6);
    assert_eq!(linux.read32(REPORTED), 6);
}

pub fn a_watcher_that_hangs_is_stopped(linux: &mut Monitor) {
    const ENDLESS: u64 = 0xee;
    linux.assert_denied("write32", REPORTED, ENDLESS, "gpio");
    assert_contains(&linux.ask(&format!("log {WATCHER}")), "fault: watchdog");
    linux.restart(WATCHER);
}

pub fn a_write_that_the_bus_refuses_is_logged(linux: &mut Monitor) {
    assert_contains(&linux.ask(&format!("read32 {ABSENT_UART:x}")), "exception");
    for (verb, size) in [("write8", 1), ("write16", 2), ("write32", 4), ("write", 8)] {
        assert_contains(&linux.ask(&format!("{verb} {ABSENT_UART:x} 7")), "value");
        assert_eq!(
            linux.last_log_line(),
            format!("lull: a device refused Linux's {size}-byte write of 0x7 to {ABSENT_UART:#x}")
        );
    }

    // Widths that these registers do not have. QEMU's devices take them without complaint.
    let mut odd = vec![("write8", config(0, 2) + 0x3d), ("write16", config(0, 2) + 0x3e)];
    odd.extend([("write8", GPIO + 0x411), ("write", GPIO + 0x418)]);
    if linux.options.gic == Some(3) {
        odd.extend([("write8", GICR_WAKER + 1), ("write16", GICR_WAKER + 2)]);
    }
    for (verb, address) in odd {
        let before = linux.exits(0, ExitCause::Abort);
        assert_contains(&linux.ask(&format!("{verb} {address:x} 0")), "value");
        assert_eq!(linux.exits(0, ExitCause::Abort), before + 1);
    }
}

/// QEMU's configuration space never refuses a read. So this changes the runtime's table through the
/// debugger, to make it take the absent UART for a PCI function.
pub fn a_configuration_read_that_the_bus_refuses_denies_the_write(linux: &mut Monitor) {
    const WATCHED: u64 = ABSENT_UART + 0x38;
    let runtime = linux.plan().hypervisor.start;
    let system = runtime + linux.peek(runtime + offset_of!(RuntimeHeader, end) as u64);
    let mut watches = (system + offset_of!(System, watched.watches) as u64..)
        .step_by(size_of::<Watch>())
        .take(MAX_WATCHES);
    let watch = watches.find(|&watch| linux.peek(watch) == WATCHED).unwrap();
    let mut debugger = Debugger::attach(&mut linux.guest);
    let mut set_kind = |linux: &mut Monitor, kind: u32| {
        linux.guest.monitor("stop").unwrap();
        let write = format!("M{:x},1:{kind:02x}", watch + offset_of!(Watch, kind) as u64);
        assert!(debugger.send("Qqemu.PhyMemMode:1") && debugger.send(&write));
        linux.guest.monitor("cont").unwrap();
    };
    set_kind(linux, Watch::PCI_CONFIGURATION);
    linux.assert_denied("write32", WATCHED, 7, "uart1");
    set_kind(linux, Watch::DENY);
}
