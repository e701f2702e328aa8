//! Jobs for core 1. It is started for each, and turns itself off afterwards.

use crate::calls::Tee;
use core::fmt::{self, Write};
use core::sync::atomic::{AtomicBool, Ordering};
use lull_abi::{Function, State};
use lull_arch::{Console, mrs, smccc};
use probe::catch::touch;

const CPU_SUSPEND: u64 = 0xc400_0001;
const CPU_ON: u64 = 0xc400_0003;
const CPU_OFF: u64 = 0x8400_0002;
const AFFINITY_INFO: u64 = 0xc400_0004;
const IS_OFF: u64 = 1;

/// QEMU reports a core as off until it has really started, so that alone cannot end a wait.
static FINISHED: AtomicBool = AtomicBool::new(false);

enum Job {
    Read(u64),
    Suspend { state: u64, then: *const Job },
    Call([u64; 3]),
    Fuzz(u64),
    Sleep,
}

unsafe extern "C" {
    fn second_core_start();
}

/// `job` arrives as CPU_ON's context, and lives on the first core's stack.
pub extern "C" fn main(job: u64) -> ! {
    let mut console = crate::machine::console();
    // SAFETY: the first core keeps the job until this one has read it.
    let _ = match unsafe { (job as *const Job).read() } {
        Job::Read(address) => {
            // SAFETY: it only reads.
            let outcome = unsafe { touch("read", address, 0) }.expect("a known verb");
            write!(
                console,
                "core {} at EL{}: {outcome}",
                mrs!(mpidr_el1) & 0xff,
                mrs!(currentel) >> 2
            )
        }
        Job::Suspend { state, then } => {
            let _ = write!(console, "suspending; ");
            let entry = second_core_start as *const () as u64;
            // SAFETY: the entry point sets up a stack of its own.
            let [result, ..] = unsafe { smccc::smc([CPU_SUSPEND, state, entry, then as u64]) };
            write!(console, "returned {}", result as i64)
        }
        Job::Call(registers) => {
            // SAFETY: only the window changes.
            let [status, ..] = unsafe { smccc::hvc(registers) };
            write!(console, "core 1 left with {}", status as i64)
        }
        Job::Sleep => lull_arch::halt(),
        Job::Fuzz(count) => {
            fuzz(2, count);
            Ok(())
        }
    };
    FINISHED.store(true, Ordering::Release);
    // SAFETY: this core has nothing left to do.
    unsafe { smccc::smc([CPU_OFF]) };
    lull_arch::halt()
}

fn launch(job: &Job) {
    FINISHED.store(false, Ordering::Release);
    // SAFETY: the entry point sets up a stack of its own.
    let [result, ..] = unsafe {
        smccc::smc([
            CPU_ON,
            1,
            second_core_start as *const () as u64,
            core::ptr::from_ref(job) as u64,
        ])
    };
    assert_eq!(result, 0, "CPU_ON");
}

fn join() {
    while !FINISHED.load(Ordering::Acquire) {
        core::hint::spin_loop();
    }
    // SAFETY: it only asks.
    while unsafe { smccc::smc([AFFINITY_INFO, 1, 0]) }[0] != IS_OFF {}
}

/// Core 1 says where it runs, and tries to read `address`.
pub fn start(address: u64) {
    let job = Job::Read(address);
    launch(&job);
    join();
}

/// Core 1 suspends itself into `state`, and does as for [`start`] if it wakes at its entry point.
pub fn suspend(state: u64, address: u64) {
    let then = Job::Read(address);
    let job = Job::Suspend { state, then: &raw const then };
    launch(&job);
    join();
}

/// Core 1 sleeps for good. While it is off, TF-A has it poll, which keeps one of the host's busy.
pub fn retire() {
    launch(&Job::Sleep);
}

/// Core 1 enters the rogue TEE, and stays there, since it has no interrupts.
pub fn occupy(tee: Tee, out: &mut Console) -> fmt::Result {
    enter(tee.prepare("spin"), out)
}

/// Core 1 makes a call that enters the TEE named in x1. This returns once it is inside.
pub fn enter(registers: [u64; 3], out: &mut Console) -> fmt::Result {
    let (job, tee) = (Job::Call(registers), registers[1]);
    launch(&job);
    // SAFETY: it only asks.
    while unsafe { smccc::hvc([Function::Describe as u64, tee]) }[1] != State::Running as u64 {}
    write!(out, "occupied")
}

/// Sets the word at `gate`, for which the TEE on core 1 waits, and waits for that core to finish.
pub fn release(gate: u64) {
    // SAFETY: the tests name a word of a window.
    unsafe { (gate as *mut u64).write_volatile(1) };
    join();
}

/// Each core makes `count` random calls, at the same time.
pub fn fuzz_together(count: u64, out: &mut Console) -> fmt::Result {
    let job = Job::Fuzz(count);
    launch(&job);
    let accepted = fuzz(1, count);
    join();
    write!(out, "{accepted}")
}

fn fuzz(seed: u64, count: u64) -> u64 {
    // Linux may stop or start its own cores and the machine, which would end the test.
    let is_power_request = |function: u32| {
        matches!(function & !(1 << 30), 0x8400_0001..=0x8400_0003 | 0x8400_0008 | 0x8400_0009)
    };
    probe::fuzz::calls(seed, count, is_power_request)
}
