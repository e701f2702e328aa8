//! Stands in for the hostile kernel of an isolated Linux.
//!
//! An order is commands with `; ` between them, numbers in hex. The reply is their results.

#![no_std]
#![no_main]

use core::fmt::{self, Write};
use lull_abi::{Function, VmId, layout};
use lull_arch::{mrs, msr, smccc};
use probe::canaries::{self, Meanwhile};
use probe::catch::touch;
use probe::mailbox::Mailbox;
use probe::number;

core::arch::global_asm!(include_str!("entry.S"), main = sym main);

const CPU_ON: u64 = 0xc400_0003;

unsafe extern "C" {
    fn scribble();
}

extern "C" fn main() -> ! {
    // SAFETY: that is this VM's window.
    let mut mailbox = unsafe { Mailbox::at(layout::window_from(VmId::LINUX)) };
    let mut buffer = [0; _];
    loop {
        let order = mailbox.take_order(&mut buffer);
        for (index, command) in order.split("; ").enumerate() {
            let _ = mailbox.write_str(if index == 0 { "" } else { "; " });
            let _ = obey(command, &mut mailbox);
        }
        mailbox.finish();
    }
}

fn obey(command: &str, out: &mut Mailbox) -> fmt::Result {
    let mut words = command.split(' ');
    let verb = words.next().unwrap_or_default();
    let arguments: [u64; 4] = core::array::from_fn(|_| number(&mut words));
    let [first, second, ..] = arguments;
    // SAFETY: no call writes this guest's own memory.
    let hvc = |registers: [u64; 4]| unsafe { smccc::hvc(registers)[0] as i64 };
    match verb {
        "hvc" => write!(out, "{}", hvc(arguments)),
        // SAFETY: as above.
        "smc" => write!(out, "{}", unsafe { smccc::smc(arguments)[0] as i64 }),
        "start" => write!(out, "{}", hvc([CPU_ON, first, scribble as *const () as u64, second])),
        "timer" => {
            // SAFETY: interrupts stay masked.
            unsafe {
                msr!(cntv_tval_el0, first);
                msr!(cntv_ctl_el0, second);
            }
            Ok(())
        }
        "identity" => write!(out, "{:#x}", mrs!(id_aa64pfr0_el1) & 0xffff_ffff_ffff),
        "canaries" => write!(out, "{}", canaries::survive(canaries::TEE, Meanwhile::Spin(first)).0),
        "fuzz" => write!(out, "{}", probe::fuzz::calls(3, first, would_end_the_test)),
        // These two reply first.
        "spin" => {
            out.finish();
            loop {
                core::hint::spin_loop();
            }
        }
        "sleep" => {
            out.finish();
            while mrs!(isr_el1) == 0 {
                lull_arch::wait_for_interrupt();
            }
            Ok(())
        }
        // SAFETY: the tests name only memory that this guest does not use.
        verb => match unsafe { touch(verb, first, second) } {
            Some(outcome) => write!(out, "{outcome}"),
            None => write!(out, "no such command"),
        },
    }
}

fn would_end_the_test(function: u32) -> bool {
    let is_power_request = matches!(function & !(1 << 30), 0x8400_0003 | 0x8400_0008 | 0x8400_0009);
    is_power_request || function == Function::Abort as u32
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: it stops this guest.
    unsafe { smccc::hvc([Function::Abort as u64, 0]) };
    lull_arch::halt()
}
