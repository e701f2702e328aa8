//! Lull's own PSCI. The numbers are those of the specification.

use lull_policy::firmware::has_spectre_v2_workaround;
use lull_policy::parking::{Parking, Step};

const MPIDRS: [u64; 3] = [0, 1, 0x100];
const CPU_ON: u64 = 0xc400_0003;
const AFFINITY_INFO: u64 = 0xc400_0004;

fn call(parking: &Parking, core: usize, function: u64, argument: u64) -> Step {
    parking.call([function, argument, 0, 0], &MPIDRS, core)
}

#[test]
fn a_core_goes_on_and_off_again_and_again() {
    let parking = Parking::all_off();
    parking.started(0);
    let ask = |function| call(&parking, 0, function, 0x100);
    for _ in 0..2 {
        assert!(!parking.is_wanted(2));
        assert_eq!(ask(AFFINITY_INFO), Step::Return(1));
        assert_eq!(ask(CPU_ON), Step::Wake);
        assert!(parking.is_wanted(2) && !parking.is_wanted(1));
        assert_eq!([ask(AFFINITY_INFO), ask(CPU_ON)], [Step::Return(2), Step::Return(-5)]);
        parking.started(2);
        assert_eq!([ask(AFFINITY_INFO), ask(CPU_ON)], [Step::Return(0), Step::Return(-4)]);
        assert_eq!(call(&parking, 2, 0x8400_0002, 0), Step::Park);
    }
}

#[test]
fn the_other_calls_are_answered() {
    for (function, argument, step) in [
        (CPU_ON, 2, Step::Return(-2)),
        (0xc400_0001, 0x1_0000, Step::Standby),
        (0x8400_000a, 0xc400_0001, Step::Return(0)),
        (0x8400_000a, 0xc400_000e, Step::Return(-1)),
        (0xc400_000e, 0, Step::Return(-1)),
        (0x8400_0008, 0, Step::PowerOff),
        (0x8400_0009, 0, Step::Reset),
    ] {
        assert_eq!(call(&Parking::all_off(), 0, function, argument), step);
    }
}

#[test]
fn it_offers_no_workaround_that_would_take_an_smc() {
    assert!(!has_spectre_v2_workaround(|function, about| {
        match call(&Parking::all_off(), 0, function.into(), about.into()) {
            Step::Return(result) => result as i32,
            other => panic!("a question led to {other:?}"),
        }
    }));
}
