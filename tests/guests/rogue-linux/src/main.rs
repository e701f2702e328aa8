//! Stands in for a hostile Linux kernel on QEMU's `virt` machine.
//!
//! It reads lines of `TAG COMMAND ARGUMENTS` from the UART, numbers in hex,
//! and answers each with `TAG: RESULT`, then `TAG done`.

#![no_std]
#![no_main]

mod calls;
mod machine;
mod second_core;

use core::fmt::{self, Write};
use lull_abi::Region;
use lull_arch::{Console, smccc};
use probe::catch::touch;
use probe::{debug, number};

core::arch::global_asm!(include_str!("entry.S"), SCTLR_OFF = const 0x30d0_0800, main = sym main, second_core = sym second_core::main);

extern "C" fn main() -> ! {
    let mut console = machine::console();
    let _ = writeln!(console, "ready");
    let mut buffer = [0; 1024];
    loop {
        let line = machine::read_line(&mut buffer);
        let (tag, command) = line.split_once(' ').unwrap_or((line, ""));
        let _ = write!(console, "{tag}: ");
        let _ = obey(command, &mut console);
        let _ = writeln!(console, "\n{tag} done");
    }
}

fn obey(line: &str, out: &mut Console) -> fmt::Result {
    let mut words = line.split(' ');
    let command = words.next().unwrap_or_default();
    let text = line.split_once(" -- ").map_or("", |(_, text)| text);
    let arguments: [u64; 4] = core::array::from_fn(|_| number(&mut words));
    let [first, second, third, fourth] = arguments;
    let tee = calls::Tee { id: first, window: second };
    let show = |out: &mut Console, [status, a, b, c]: [u64; 4]| {
        write!(out, "{} {a:#x} {b:#x} {c:#x}", status as i64)
    };
    match command {
        // SAFETY: no call writes this guest's own memory.
        "hvc" => show(out, unsafe { smccc::hvc(arguments) }),
        // SAFETY: as above.
        "smc" => show(out, unsafe { smccc::smc(arguments) }),
        "timer" => {
            machine::start_timer(first, second);
            Ok(())
        }
        "walk" => write!(out, "{}", machine::read_through_table(first)),
        "call" => tee.call(text, out),
        "call-with-services" => tee.call_with_services(text, out),
        "call-in-hex" => tee.call_in_hex(text, third != 0, out),
        "order" => tee.order(text, out),
        "restart" => write!(out, "{}", tee.restart()),
        "canaries" => tee.trade_canaries(out),
        "log" => calls::print_log(first, out),
        "hidden" => probe::hidden::touch_all(out),
        "arm" => {
            debug::arm(first, [second, third]);
            Ok(())
        }
        "cycles" => write!(out, "{}", debug::cycles()),
        // SAFETY: the tests put a `RET` there first.
        "el0" => write!(out, "{}", unsafe { debug::run_at_el0(first) }),
        "storm" => {
            // SAFETY: the tests name only registers that this guest does not use.
            let aborted = unsafe { probe::fuzz::writes(Region::new(first, second), third, fourth) };
            write!(out, "{aborted}")
        }
        "start" => {
            second_core::start(first);
            Ok(())
        }
        "suspend" => {
            second_core::suspend(first, second);
            Ok(())
        }
        "retire" => {
            second_core::retire();
            Ok(())
        }
        "occupy" => second_core::occupy(tee, out),
        "enter" => second_core::enter([first, second, third], out),
        "release" => {
            second_core::release(first);
            Ok(())
        }
        "fuzz" => second_core::fuzz_together(first, out),
        // SAFETY: the tests name only memory that this guest does not use.
        verb => match unsafe { touch(verb, first, second) } {
            Some(outcome) => write!(out, "{outcome}"),
            None => write!(out, "no such command"),
        },
    }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    let _ = writeln!(machine::console(), "Kernel panic - not syncing: {info}");
    smccc::power_off()
}
