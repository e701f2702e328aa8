//! Seeded random writes of every width to each kind of watched page.

use super::DRIVER;
use super::assignment::assert_tee_has_its_device;
use super::dma::{LPI_REGISTERS, REDISTRIBUTORS};
use super::edu::*;
use super::watches::{ABSENT_UART, DENIED, FILTERED, FREE, GPIO, REPORTED};
use lull_abi::{ExitCause, MIB, PAGE, Region};
use lull_system_tests::monitor::Monitor;

const WRITES: u64 = 2000;

/// Writes all over a page, and then to the `registers` in it that matter. Pairs and unaligned
/// stores abort.
fn storm(linux: &mut Monitor, page: u64, registers: Region, favourite: u64) {
    for Region { start, size } in [Region::new(page, PAGE), registers] {
        let before = linux.exits(0, ExitCause::Abort);
        let order = format!("storm {start:x} {size:x} {WRITES:x} {favourite:x}");
        let aborted: u64 = linux.ask(&order).parse().unwrap();
        assert!((WRITES / 10..WRITES / 2).contains(&aborted), "{order}: {aborted} aborted");
        assert!(linux.exits(0, ExitCause::Abort) - before >= WRITES - aborted, "{order}");
    }
}

pub fn random_writes_break_no_rule(linux: &mut Monitor) {
    let tee_bar = first_tee_bar(linux);
    linux.write32(FILTERED, 0x80);
    storm(linux, GPIO, Region::new(FREE, 0x10), 0x8585_8585_8585_8585);
    assert_eq!(linux.read32(DENIED), 0);
    assert_eq!(linux.read32(FILTERED) & 0xf0, 0x80);
    assert_eq!(linux.read32(REPORTED) % 2, 0);
    storm(linux, ABSENT_UART, Region::new(ABSENT_UART, 0x40), 0);

    if linux.options.gic == Some(3) {
        let base = REDISTRIBUTORS[1];
        let lpis = |linux: &mut Monitor| LPI_REGISTERS.map(|offset| linux.read32(base + offset));
        let (before, tee) = (lpis(linux), linux.memory(DRIVER).start);
        storm(linux, base, Region::new(base, 0x80), tee | 1);
        assert_eq!(lpis(linux), before);
    }

    let (own, bridge) = (config(0, 2), config(0, 4));
    for function in [config(1, 0), own, config(0, 3), bridge] {
        storm(linux, function, Region::new(function, 0x40), tee_bar);
    }
    assert!(!(tee_bar..tee_bar + 256 * MIB).contains(&linux.read32(own + BAR)));
    assert_eq!(linux.read32(bridge + BUS_NUMBERS) & 0xff_ffff, 0x01_01_00);
    assert_tee_has_its_device(linux);
}
