//! The life of a TEE, one story at a time.

mod common;

use common::*;
use lull_abi::{MAX_MESSAGE, State, Status, VmId};
use lull_policy::tees::{Answer, Leave, Start, Tees};

const REPLY: Leave = Leave::Replied { length: 9, code: 3 };

/// Every native TEE waits for a request.
fn ready() -> Tees {
    let mut tees = loaded();
    for id in [APP, STORE, VAULT] {
        assert_eq!(tees.resume(id), Ok(None));
        assert_eq!(tees.leave(id, STARTED), Status::Done.into());
    }
    tees
}

fn needs(service: VmId) -> Answer {
    Answer(Status::NeedsService, [service.number(), 0, 0])
}

fn request(caller: VmId, length: u64) -> Option<Answer> {
    Some(Answer(Status::Done, [caller.number(), length, (caller != VmId::LINUX).into()]))
}

/// A core is inside the vault, on a request from the app.
fn vault_serving_app() -> Tees {
    let mut tees = ready();
    tees.call(APP, 0).unwrap();
    let call = Leave::CallsService { service: VAULT.number(), length: 7, patience_ms: 0 };
    assert_eq!(tees.leave(APP, call), needs(VAULT));
    assert_eq!(tees.forward(VAULT, APP), Ok(request(APP, 7)));
    tees
}

#[test]
fn a_tee_must_start_before_its_first_call() {
    assert_eq!(loaded().call(APP, 0), Err(Status::Unfinished.into()));
    assert_eq!(ready().call(APP, 5), Ok(request(VmId::LINUX, 5)));
}

#[test]
fn a_preempted_call_is_resumed_and_answered() {
    let mut tees = ready();
    tees.call(APP, 5).unwrap();
    assert_eq!(tees.leave(APP, Leave::Preempted), Status::Preempted.into());
    assert_eq!(state(&tees, APP), State::Running);
    assert_eq!(tees.call(APP, 1), Err(Status::Unfinished.into()));
    assert_eq!(tees.resume(APP), Ok(None));
    assert_eq!(tees.leave(APP, REPLY), Answer(Status::Done, [9, 3, 1]));
    assert_eq!(tees.describe(APP), Answer(Status::Done, [State::Ready as u64, 1, 1]));
    assert_eq!(tees.resume(APP), Err(Status::NothingToDo.into()));
}

#[test]
fn a_second_core_is_told_busy_but_may_enter_another_tee() {
    let mut tees = ready();
    tees.call(APP, 0).unwrap();
    assert_eq!(tees.call(APP, 0), Err(Status::Busy.into()));
    assert_eq!(tees.resume(APP), Err(Status::Busy.into()));
    assert!(tees.call(STORE, 0).is_ok());
}

#[test]
fn each_bad_call_from_linux_has_its_status() {
    let mut tees = ready();
    assert_eq!(tees.count(), 4);
    for id in [VmId::LINUX, OPTEE, VmId::new(32).unwrap()] {
        assert_eq!(tees.call(id, 0), Err(Status::InvalidArgument.into()));
    }
    assert_eq!(tees.describe(VmId::LINUX), Status::InvalidArgument.into());
    assert_eq!(tees.begin_restart_step(VmId::LINUX), Err(Status::InvalidArgument));
    assert_eq!(tees.call(VAULT, 0), Err(Status::Denied.into()));
    assert_eq!(tees.forward(VAULT, APP), Err(Status::NothingToDo.into()));
    assert_eq!(tees.call(APP, MAX_MESSAGE as u64 + 1), Err(Status::TooLarge.into()));
    assert!(tees.call(APP, MAX_MESSAGE as u64).is_ok());
}

#[test]
fn a_tee_learns_why_its_own_call_was_refused() {
    for (service, length, refusal) in [
        (APP.number(), 0, Status::Denied),
        (STORE.number(), 0, Status::Denied),
        (OPTEE.number(), 0, Status::InvalidArgument),
        (1 << 32 | VAULT.number(), 0, Status::InvalidArgument),
        (VAULT.number(), u64::MAX, Status::TooLarge),
    ] {
        let mut tees = ready();
        tees.call(STORE, 0).unwrap();
        let answer = tees.leave(STORE, Leave::CallsService { service, length, patience_ms: 0 });
        assert_eq!(answer, Status::Preempted.into());
        assert_eq!(tees.resume(STORE), Ok(Some(refusal.into())));
    }
}

#[test]
fn a_services_reply_goes_to_its_client_and_not_to_linux() {
    let mut tees = vault_serving_app();
    assert_eq!(tees.resume(APP), Err(needs(VAULT)));
    assert_eq!(tees.leave(VAULT, REPLY), Status::Done.into());
    assert_eq!(tees.resume(APP), Ok(Some(Answer(Status::Done, [9, 3, 1]))));
}

#[test]
fn a_client_outlives_its_services_fault() {
    let mut tees = vault_serving_app();
    assert_eq!(tees.leave(VAULT, Leave::Faulted), Status::Stopped.into());
    assert_eq!(state(&tees, VAULT), State::Faulted);
    assert_eq!(tees.resume(APP), Ok(Some(Status::Stopped.into())));
}

#[test]
fn a_restarted_client_gets_no_reply_meant_for_its_last_generation() {
    let mut tees = vault_serving_app();
    restart(&mut tees, APP);
    assert_eq!(generation(&tees, APP), 2);
    assert_eq!(tees.resume(APP), Err(needs(VAULT)), "the vault still reads the window");
    tees.leave(VAULT, REPLY);
    assert_eq!(tees.resume(APP), Ok(None));
}

#[test]
fn a_client_waits_until_its_restarted_service_has_left_every_core() {
    for is_client_restarted in [true, false] {
        let mut tees = vault_serving_app();
        if is_client_restarted {
            restart(&mut tees, APP);
        }
        assert_eq!(tees.begin_restart_step(VAULT), Err(Status::Busy));
        assert_eq!(tees.forward(VAULT, APP), Err(Status::Stopped.into()));
        assert_eq!(tees.resume(APP), Err(needs(VAULT)), "the vault can still write its reply");
        assert_eq!(tees.leave(VAULT, REPLY), Status::Stopped.into());
        assert_eq!(tees.forward(VAULT, APP), Err(Status::Stopped.into()));
        let told = (!is_client_restarted).then_some(Status::Stopped.into());
        assert_eq!(tees.resume(APP), Ok(told));
    }
}

#[test]
fn a_client_need_not_wait_for_a_restarted_service_that_no_core_is_in() {
    let mut tees = vault_serving_app();
    tees.leave(VAULT, Leave::Preempted);
    tees.begin_restart_step(VAULT).unwrap();
    assert_eq!(tees.resume(APP), Ok(Some(Status::Stopped.into())));
}

#[test]
fn a_restart_waits_for_the_core_inside_and_drops_its_reply() {
    let mut tees = ready();
    tees.call(APP, 0).unwrap();
    assert_eq!(tees.begin_restart_step(APP), Err(Status::Busy));
    assert_eq!(tees.leave(APP, REPLY), Status::Stopped.into());
    assert_eq!(state(&tees, APP), State::Restarting);
    restart(&mut tees, APP);
    assert_eq!(tees.resume(APP), Ok(None));
}

#[test]
fn nothing_is_entered_once_all_are_stopped() {
    let mut tees = vault_serving_app();
    tees.stop_all();
    assert_eq!(tees.leave(VAULT, REPLY), Status::Stopped.into());
    assert_eq!(tees.resume(APP), Err(Status::Stopped.into()));
    assert_eq!(tees.call(STORE, 0), Err(Status::Stopped.into()));
    assert_eq!(tees.enter_optee(OPTEE, 0), None);
    assert_eq!(tees.begin_restart_step(APP), Err(Status::Stopped));
}

#[test]
fn optee_boots_once_then_starts_each_core_once() {
    let mut tees = loaded();
    assert_eq!(tees.enter_optee(APP, 0), None);
    assert_eq!(tees.enter_optee(OPTEE, 2), Some((Start::ColdBoot, 1)));
    assert_eq!(tees.enter_optee(OPTEE, 7), None);
    tees.optee_booted(OPTEE, VECTORS);
    assert_eq!(tees.enter_optee(OPTEE, 7), Some((Start::Core { vectors: VECTORS }, 1)));
    tees.leave_shared(OPTEE, false);
    assert_eq!(tees.enter_optee(OPTEE, 7), Some((Start::Started { vectors: VECTORS }, 1)));

    tees.leave_shared(OPTEE, true);
    assert!(tees.is_stopped(OPTEE));
    assert_eq!(tees.begin_restart_step(OPTEE), Err(Status::Busy));
    tees.leave_shared(OPTEE, true);
    restart(&mut tees, OPTEE);
    assert_eq!(tees.enter_optee(OPTEE, 7), Some((Start::ColdBoot, 2)));
}

#[test]
fn a_restart_of_an_isolated_linux_waits_for_all_of_its_cores() {
    let (mut tees, id) = (loaded(), VmId::new(5).unwrap());
    tees.add(id, lull_abi::Kind::Linux, [VmId::LINUX].into_iter().collect(), MEMORY);
    assert!(!tees.enter_isolated(id), "it has yet to be loaded");
    restart(&mut tees, id);
    assert!(!tees.enter_isolated(APP) && tees.call(id, 0).is_err());
    assert!(tees.enter_isolated(id) && tees.enter_isolated(id));
    tees.leave_shared(id, true);
    assert!(!tees.enter_isolated(id));
    assert_eq!(tees.begin_restart_step(id), Err(Status::Busy));
    tees.leave_shared(id, false);
    restart(&mut tees, id);
    assert!(tees.enter_isolated(id));
}

#[test]
fn optee_is_running_until_linux_has_brought_back_every_call_even_after_a_restart() {
    let mut tees = loaded();
    for _ in 0..2 {
        tees.optee_suspended(OPTEE);
    }
    restart(&mut tees, OPTEE);
    for expected in [State::Running, State::Ready, State::Ready] {
        tees.optee_resumed(OPTEE);
        assert_eq!(state(&tees, OPTEE), expected);
    }
}
