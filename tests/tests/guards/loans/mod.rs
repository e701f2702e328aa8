//! A stand-in for a hostile Linux kernel attacks devices that it has lent.

mod console;
mod dma;
mod typing;

use crate::devices::with_devices;
use lull::emulate::qemu::Options;
use lull_abi::{Function, Status};
use lull_system_tests::monitor::{ECHO, Monitor};
use std::time::Duration;

const DRIVER: u64 = 2;
const CONSOLE: u64 = 3;
const ABSENT: u64 = 0xffff_ffff;

on_each_machine!(attack, #[ignore = "needs --full"]);

fn attack(options: Options) {
    let options = with_devices(options, &["edu,addr=3,dma_mask=0xffffffffff"]);
    let linux = &mut Monitor::boot_beside(include_str!("../../../systems/loans.toml"), &options);
    start(linux);
    lull_system_tests::scenarios!(
        linux,
        [
            dma::dma_goes_with_the_device,
            dma::only_a_borrower_borrows,
            console::linux_cannot_read_draw_or_move_a_lent_device,
            console::linux_cannot_arm_a_capability,
            console::keys_and_interrupts_have_nothing_to_do_with_each_other,
            console::a_restart_or_a_reset_returns_nothing_unscrubbed,
            typing::keys_typed_after_linux_ends_a_prompt_do_not_reach_it,
        ],
        |linux: &mut Monitor| assert_eq!(linux.call(ECHO, "still here"), "still here")
    );
}

/// Lets the console start, which returns its devices.
fn start(linux: &mut Monitor) {
    linux.ask("retire");
    linux.start_timer(Duration::from_millis(20));
    assert_eq!(run(linux, CONSOLE), Status::Done as i64);
}

fn call(linux: &mut Monitor, function: Function, tee: u64, argument: u64) -> i64 {
    linux.status("hvc", &[function as u64, tee, argument])
}

/// Resumes `tee` until it has replied, and returns the last status.
fn run(linux: &mut Monitor, tee: u64) -> i64 {
    let goes_on = [Status::Preempted as i64, Status::Loan as i64];
    let mut statuses = std::iter::repeat_with(|| call(linux, Function::Resume, tee, 0));
    statuses.find(|status| !goes_on.contains(status)).unwrap()
}

/// Sends a request that has `tee` ask for its devices, and lends them.
fn lend(linux: &mut Monitor, tee: u64, request: &[u8; 6]) {
    let word = request.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    run(linux, tee);
    linux.ask(&format!("write {:x} {word:x}", linux.window(0, tee).start));
    let mut status = call(linux, Function::Call, tee, request.len() as u64);
    while status == Status::Preempted as i64 {
        status = call(linux, Function::Resume, tee, 0);
    }
    assert_eq!([status, call(linux, Function::Lend, tee, 0)], [Status::Loan as i64, 0]);
}
