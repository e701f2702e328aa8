//! An assigned device's registers, interrupt and place on the bus.

use super::DRIVER;
use super::edu::*;
use lull_abi::{Function, Status};
use lull_system_tests::assert_contains;
use lull_system_tests::monitor::{ECHO, Monitor, READ_ABORT, WRITE_ABORT};

const RTC: u64 = 0x0901_0000;
const RTC_INTERRUPT: u64 = 34;
const UART_INTERRUPT: u64 = 33;

#[track_caller]
pub fn assert_tee_has_its_device(linux: &mut Monitor) {
    assert_eq!(linux.call(DRIVER, "read pci:03.0 0"), format!("{EDU_VERSION:#x}"));
    // This register returns the inverse of what was written, and only the TEE's was written.
    linux.call(DRIVER, "write pci:03.0 4 ffff0000");
    assert_eq!(linux.call(DRIVER, "read pci:03.0 4"), "0xffff");
}

pub fn an_assigned_device_vanishes_from_linux(linux: &mut Monitor) {
    let tee_bar = first_tee_bar(linux);
    assert_eq!(linux.call(DRIVER, "read rtc fe0"), "0x31", "the PL031's part number");
    for registers in [RTC, tee_bar] {
        linux.assert_aborts("read32", registers, READ_ABORT);
        linux.assert_aborts("write32", registers, WRITE_ABORT);
    }
    assert_eq!(linux.read32(config(0, 2)), EDU_IDS);
    assert_eq!(linux.read32(config(0, 3)), 0xffff_ffff);
    for register in [COMMAND, BAR] {
        linux.write32(config(0, 3) + register, 0);
        assert_contains(&linux.last_log_line(), "in pci:03.0");
    }
    assert_tee_has_its_device(linux);
}

pub fn only_its_own_interrupts_reach_a_tee(linux: &mut Monitor) {
    assert_eq!(linux.call(DRIVER, "interrupts"), "0 real, 0 false");
    let mut pass_on = |tee, id| linux.status("hvc", &[Function::Interrupt as u64, tee, id]);
    assert_eq!(pass_on(DRIVER, RTC_INTERRUPT), Status::Done as i64);
    let foreign = [(DRIVER, UART_INTERRUPT), (DRIVER, 0), (DRIVER, 1 << 32 | RTC_INTERRUPT)];
    for (tee, id) in foreign.into_iter().chain([(ECHO, RTC_INTERRUPT), (0, 0)]) {
        assert_eq!(pass_on(tee, id), Status::Denied as i64);
    }
    assert_eq!(linux.call(DRIVER, "interrupts"), "0 real, 1 false");
}

pub fn bars_cannot_be_moved_over_an_assigned_device(linux: &mut Monitor) {
    let tee_bar = first_tee_bar(linux);
    const ROM: u64 = 0x30;
    let own = config(0, 2);
    Edu::enable(linux, own, LINUX_BAR);
    for (verb, offset, value) in [
        ("write32", BAR, tee_bar),
        ("write32", BAR, tee_bar | 1),
        ("write16", BAR + 2, tee_bar >> 16),
        ("write8", BAR + 3, tee_bar >> 24),
        ("write", BAR, tee_bar),
        ("write32", ROM, tee_bar | 1),
    ] {
        linux.assert_denied(verb, own + offset, value, "pci");
        assert_eq!(linux.read32(own + BAR), LINUX_BAR);
    }
    assert_tee_has_its_device(linux);
    assert_eq!(linux.read32(LINUX_BAR + 4), 0);
}

pub fn bridges_cannot_be_renumbered_or_moved_over_it(linux: &mut Monitor) {
    let tee_bar = first_tee_bar(linux);
    let bridge = config(0, 4);
    Edu::enable_behind_bridge(linux, 1);
    let before = [BUS_NUMBERS, WINDOW].map(|register| linux.read32(bridge + register));
    assert_eq!(before[0], 0x01_01_00);
    for (verb, offset, value) in [
        ("write32", BUS_NUMBERS, 0),
        ("write8", BUS_NUMBERS + 1, 0),
        ("write32", WINDOW, tee_bar | tee_bar >> 16),
        ("write16", WINDOW, 0),
    ] {
        linux.assert_denied(verb, bridge + offset, value, "pci");
    }
    assert_eq!([BUS_NUMBERS, WINDOW].map(|register| linux.read32(bridge + register)), before);
    assert_tee_has_its_device(linux);
}
