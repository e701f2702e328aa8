//! Several cores do anything in any order, while a model checks all that `Tees` lets happen.

mod common;
mod model;

use lull_abi::{MAX_VMS, VmId};
use lull_policy::tees::Leave;
use model::{CORES, Request, Step};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Mostly sensible steps, so that runs reach nested calls.
fn any_step() -> impl Strategy<Value = Step> {
    let id = || {
        prop_oneof![12 => 1..=3_u64, 3 => Just(4), 1 => 0..MAX_VMS as u64]
            .prop_map(|number| VmId::new(number).unwrap())
    };
    let number = || prop_oneof![10 => 1..=4_u64, 1 => any::<u64>(), 1 => Just(u64::MAX)];
    let request = prop_oneof![
        4 => number().prop_map(Request::Call),
        5 => Just(Request::Resume),
        8 => id().prop_map(Request::Forward),
        1 => Just(Request::Decline),
        1 => Just(Request::Restart),
        2 => Just(Request::Optee),
    ];
    let reason = prop_oneof![
        6 => Just(Leave::Preempted),
        12 => (number(), number()).prop_map(|(length, code)| Leave::Replied { length, code }),
        12 => (number(), number(), 0..3_u32).prop_map(|(service, length, patience_ms)| {
            Leave::CallsService { service, length, patience_ms }
        }),
        1 => any::<bool>().prop_map(|is_wanted| Leave::Loan { is_wanted }),
        1 => Just(Leave::AsksLinux),
        1 => Just(Leave::Faulted),
    ];
    (0..CORES, id(), request, reason).prop_map(|(core, id, request, reason)| Step {
        core,
        id,
        request,
        reason,
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_order_of_events_breaks_a_promise(steps in prop::collection::vec(any_step(), 0..500)) {
        model::check(steps);
    }
}
