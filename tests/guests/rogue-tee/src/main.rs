//! A TEE that misbehaves on request. A request is a command and its arguments, numbers in hex.

#![no_std]
#![no_main]

extern crate alloc;

use alloc::vec::Vec;
use core::hint::{black_box, spin_loop};
use lull_abi::Function;
use lull_arch::{mrs, msr, smccc};
use lull_sdk::{Error, Reply, Request, log};
use probe::canaries::{self, Meanwhile, TEE};
use probe::catch::{catch, touch};
use probe::{debug, hidden, number};

lull_sdk::tee!({
    let mut calls = 0;
    move |request, reply| {
        calls += 1;
        handle(request, reply, calls)
    }
});

fn handle(request: &Request, reply: &mut Reply, calls: u64) -> Result<(), Error> {
    let text = str::from_utf8(request.bytes()).map_err(|_| Error::new("not text"))?;
    let (command, rest) = text.split_once(' ').unwrap_or((text, ""));
    let mut words = rest.split(' ');
    let [first, second] = [number(&mut words), number(&mut words)];
    match command {
        "status" => write!(
            reply,
            "call {calls} of generation {} from {}",
            lull_sdk::generation(),
            request.caller()
        ),
        "refuse" => Err(Error::with_code(42, alloc::string::String::from(rest))),
        "log" => {
            log::info!("{rest}");
            Ok(())
        }
        "panic" => panic!("as asked"),
        "overflow" => write!(reply, "{}", recurse(0)),
        "hoard" => write!(reply, "{}", black_box(alloc::vec![1_u8; first as usize]).len()),
        "heap" => write!(reply, "{}", free_heap(1 << 30)),
        "flood" => reply.write(&alloc::vec![0; lull_sdk::MAX_MESSAGE + 1]),
        "spin" => loop {
            spin_loop();
        },
        "work" => {
            write!(reply, "{} registers changed", canaries::survive(TEE, Meanwhile::Spin(first)).0)
        }
        "await" => write!(reply, "{} registers changed", work_until_set(first)),
        "canaries" => check_canaries(reply),
        "call" => {
            let (service, message) = rest.split_once(' ').unwrap_or((rest, ""));
            reply.write(&lull_sdk::call(service, message.as_bytes())?)
        }
        "hvc" | "smc" => {
            let registers = [first, second, number(&mut words)];
            // SAFETY: no call writes this TEE's own memory.
            let [result, ..] = unsafe {
                if command == "hvc" { smccc::hvc(registers) } else { smccc::smc(registers) }
            };
            write!(reply, "{}", result as i64)
        }
        "fuzz" => {
            let ending = [Function::Reply, Function::Abort, Function::AskLinux];
            let ends_the_call = |function| ending.iter().any(|&one| one as u32 == function);
            write!(reply, "{}", probe::fuzz::calls(first, second, ends_the_call))
        }
        "meddle" => meddle(reply),
        "hidden" | "newer" => {
            let mut report = alloc::string::String::new();
            let touch = if command == "newer" { hidden::touch_newer } else { hidden::touch_all };
            let _ = touch(&mut report);
            reply.write(report.as_bytes())
        }
        // SAFETY: the tests put a `RET` there first.
        "el0" => write!(reply, "{}", unsafe { debug::run_at_el0(first) }),
        "disarm" => {
            let (breakpoint, cycles) = (debug::breakpoint(), debug::cycles());
            debug::arm(0, [0; 2]);
            write!(reply, "breakpoint {breakpoint:#x}, {cycles} cycles")
        }
        // SAFETY: the tests name only memory that this TEE does not use.
        verb => match unsafe { touch(verb, first, second) } {
            Some(outcome) => write!(reply, "{outcome}"),
            None => Err(Error::new("no such command")),
        },
    }
}

fn recurse(depth: u64) -> u64 {
    let frame = black_box([depth; 32]);
    if frame[0] == u64::MAX { 0 } else { recurse(depth + 1) + black_box(frame)[1] }
}

/// Counts the heap's free bytes by taking them all, in blocks of `size` and then smaller ones.
fn free_heap(size: usize) -> usize {
    let mut block = Vec::<u8>::new();
    if size < 16 {
        0
    } else if block.try_reserve_exact(size).is_ok() {
        free_heap(size) + black_box(&block).capacity()
    } else {
        free_heap(size / 2)
    }
}

/// Holds canaries until the word at `gate` is set, and clears it. Returns how many were lost.
fn work_until_set(gate: u64) -> usize {
    let gate = gate as *mut u64;
    let mut changed = 0;
    // SAFETY: the tests name a word of a window that no message reaches.
    unsafe {
        while gate.read_volatile() == 0 {
            changed += canaries::survive(TEE, Meanwhile::Spin(1_000_000)).0;
        }
        gate.write_volatile(0);
    }
    changed
}

/// Spans two calls: the registers are filled during the first, and checked during the second.
fn check_canaries(reply: &mut Reply) -> Result<(), Error> {
    let inherited = canaries::system_registers().iter().filter(|&&value| value != 0).count();
    let (between_calls, _) =
        canaries::survive(TEE, Meanwhile::Call([Function::Reply as u64, 0, 0]));
    let (while_preempted, _) = canaries::survive(TEE, Meanwhile::Spin(50_000_000));
    write!(reply, "inherited {inherited}, changed {}", between_calls + while_preempted)
}

/// Writes the registers that Linux's tick and IPIs depend on, and one of its own as a control.
fn meddle(reply: &mut Reply) -> Result<(), Error> {
    const TO_ALL_OTHER_CORES: u64 = 1 << 40;
    macro_rules! attempts {
        ($($register:ident = $value:expr),*) => {
            Vec::from([$((stringify!($register), catch(|| {
                // SAFETY: this TEE relies on none of these registers.
                unsafe { msr!($register, $value) };
                0
            }))),*])
        };
    }
    let outcomes = attempts!(
        cntp_ctl_el0 = 0,
        cntp_cval_el0 = u64::MAX,
        icc_pmr_el1 = 0,
        icc_igrpen1_el1 = 0,
        icc_sgi1r_el1 = TO_ALL_OTHER_CORES,
        cntv_cval_el0 = mrs!(cntvct_el0)
    );
    outcomes.iter().try_for_each(|(register, outcome)| writeln!(reply, "{register}: {outcome}"))
}
