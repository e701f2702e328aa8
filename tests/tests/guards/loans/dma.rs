//! Whose memory a borrowed device reaches.

use super::{ABSENT, DRIVER, call, lend, run};
use crate::CANARY;
use crate::devices::edu::*;
use lull_abi::{Function, Status, layout};
use lull_system_tests::assert_contains;
use lull_system_tests::monitor::{ECHO, Monitor, OWN_RAM};

fn give_back(linux: &mut Monitor) {
    assert_eq!(linux.call(DRIVER, "give-back"), format!("status {}", Status::Loan as i64));
    assert_eq!(run(linux, DRIVER), 0);
}

pub fn dma_goes_with_the_device(linux: &mut Monitor) {
    let buffer = u64::from_str_radix(&linux.call(DRIVER, "buffer"), 16).unwrap();
    let physical = buffer - layout::MEMORY + linux.memory(DRIVER).start;
    give_back(linux);
    let edu = Edu::enable(linux, config(0, 3), LINUX_BAR);
    for round in 1..=2 {
        // Neither of these may touch a stream that is Linux's.
        linux.restart(DRIVER);
        assert_eq!(linux.call(DRIVER, "start-dma"), "");
        linux.ask(&format!("write {OWN_RAM:x} {round:x}"));
        edu.fetch(linux, OWN_RAM);
        for target in [OWN_RAM + 8, buffer, physical] {
            edu.store(linux, target);
        }
        assert_eq!([linux.peek(OWN_RAM + 8), linux.peek(physical)], [round, 0]);

        lend(linux, DRIVER, b"borrow");
        assert_eq!((run(linux, DRIVER), linux.read32(LINUX_BAR)), (0, ABSENT));
        // What Linux has left in the device goes nowhere until the TEE has had time to reset it.
        Edu::Tee.store(linux, buffer);
        assert_eq!(linux.peek(physical), 0);
        linux.call(DRIVER, "start-dma");
        linux.call(DRIVER, &format!("put {CANARY:x}"));
        Edu::Tee.fetch(linux, buffer);
        Edu::Tee.store(linux, buffer + 8);
        Edu::Tee.store(linux, OWN_RAM);
        assert_eq!([linux.peek(physical + 8), linux.peek(OWN_RAM)], [CANARY, round]);
        assert_contains(&linux.last_log_line(), &format!("DMA write to {OWN_RAM:#x}"));
        give_back(linux);
    }
    assert_eq!(linux.read32(LINUX_BAR), EDU_VERSION);
    linux.write32(config(0, 3) + COMMAND, 0);
}

pub fn only_a_borrower_borrows(linux: &mut Monitor) {
    for vm in [0, ECHO, 32, u64::MAX] {
        assert_eq!(call(linux, Function::Lend, vm, 0), Status::InvalidArgument as i64);
    }
    give_back(linux);
    lend(linux, DRIVER, b"borrow");
    assert_eq!(run(linux, DRIVER), 0);
    assert_eq!(call(linux, Function::GiveBack, DRIVER, 0), Status::NotSupported as i64);
    assert_eq!(linux.read32(config(0, 3)), ABSENT);
    give_back(linux);
    assert_eq!(linux.read32(config(0, 3)), EDU_IDS);
}
