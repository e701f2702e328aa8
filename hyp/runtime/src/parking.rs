//! PSCI for a board whose firmware has none, and where an `SMC` is an undefined instruction.

use crate::system;
use lull_arch::{power_manager, send_event, wait_for_event, wait_for_interrupt};
use lull_policy::parking::{Parking, Step};

static PARKING: Parking = Parking::all_off();

unsafe extern "C" {
    fn run_afresh(core: usize) -> !;
}

pub fn is_in_use() -> bool {
    system().power_manager != 0
}

pub fn wait_for_start(core: usize, is_boot: bool) {
    while !is_boot && !PARKING.is_wanted(core) {
        wait_for_event();
    }
    PARKING.started(core);
}

/// Does what firmware would for `call`, and returns its x0.
pub fn call(core: usize, call: [u64; 4]) -> u64 {
    match PARKING.call(call, system().cores(), core) {
        Step::Return(result) => return result as u64,
        Step::Wake => send_event(),
        Step::Standby => wait_for_interrupt(),
        // SAFETY: the frames that are dropped hold no lock, and nothing else points into them.
        Step::Park => unsafe { run_afresh(core) },
        Step::Reset => reset(false),
        Step::PowerOff => reset(true),
    }
    0
}

pub fn reset(stays_off: bool) -> ! {
    // SAFETY: the loader mapped the power manager.
    unsafe { power_manager::reset(system().power_manager, stays_off) }
}
