//! Log lines and crash reports, which the hypervisor keeps for `lullctl log`.

use core::arch::asm;
use core::fmt::{self, Write};
use core::sync::atomic::{AtomicBool, Ordering};
use log::{LevelFilter, Log, Metadata, Record};
use lull_abi::{AbortKind, Function, LOG_CHUNK, PAGE, layout};
use lull_arch::smccc;

/// More would push the panic's message out of the log.
const MAX_FRAMES: usize = 32;

unsafe extern "C" {
    static lull_text_end: u8;
    static lull_stack_guard: u8;
    static lull_stack_top: u8;
}

struct HypervisorLog;

impl Write for HypervisorLog {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for chunk in text.as_bytes().chunks(LOG_CHUNK) {
            let mut padded = [0; LOG_CHUNK];
            padded[..chunk.len()].copy_from_slice(chunk);
            let [a, b, c, d]: [u64; 4] = zerocopy::transmute!(padded);
            // SAFETY: this call touches none of the TEE's memory.
            unsafe { smccc::hvc([Function::WriteLog as u64, chunk.len() as u64, a, b, c, d]) };
        }
        Ok(())
    }
}

impl Log for HypervisorLog {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        let _ = writeln!(Self, "{}: {}", record.level(), record.args());
    }

    fn flush(&self) {}
}

pub fn start_logging() {
    // This fails only if there is a logger already.
    let _ = log::set_logger(&HypervisorLog);
    log::set_max_level(LevelFilter::Info);
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    let (pc, frame): (u64, u64);
    // SAFETY: it only reads two registers.
    unsafe {
        asm!("adr {}, .", "mov {}, x29", out(reg) pc, out(reg) frame, options(nomem, nostack));
    }
    let _ = writeln!(HypervisorLog, "{info}");
    log_callers(frame, None);
    abort(AbortKind::Panic, [0, pc, 0])
}

/// `entry.S` comes here with `ESR_EL1`, `ELR_EL1`, `FAR_EL1`, and the last x29 and x30.
pub extern "C" fn exception(syndrome: u64, pc: u64, address: u64, frame: u64, link: u64) -> ! {
    static IS_REPORTING: AtomicBool = AtomicBool::new(false);
    // With the MMU off, an exclusive access would itself be an exception.
    if !IS_REPORTING.load(Ordering::Relaxed) {
        IS_REPORTING.store(true, Ordering::Relaxed);
        log_callers(frame, Some(link));
    }
    abort(AbortKind::Exception, [syndrome, pc, address])
}

/// Logs the return addresses up the chain of frame records, for `lull symbolize`.
///
/// Linux can read the log, and x29 may hold anything, so only what lies in the code is shown.
fn log_callers(mut frame: u64, link: Option<u64>) {
    let stack = &raw const lull_stack_guard as u64 + PAGE..=&raw const lull_stack_top as u64 - 16;
    let records = core::iter::from_fn(|| {
        if !stack.contains(&frame) || !frame.is_multiple_of(8) {
            return None;
        }
        // SAFETY: both words lie in the stack, which is mapped.
        let [above, address] = unsafe { (frame as *const [u64; 2]).read_volatile() };
        frame = if above > frame { above } else { 0 };
        Some(address)
    });
    let code = layout::MEMORY..&raw const lull_text_end as u64;
    let mut callers = records.take(MAX_FRAMES).take_while(|at| code.contains(at)).peekable();
    // A function that calls no other has no record, so only x30 shows its caller.
    let link = link.filter(|link| code.contains(link) && callers.peek() != Some(link));
    for address in link.into_iter().chain(callers) {
        let _ = writeln!(HypervisorLog, "called from {address:#x}");
    }
}

fn abort(kind: AbortKind, [syndrome, pc, address]: [u64; 3]) -> ! {
    // SAFETY: the call does not return.
    unsafe { smccc::hvc([Function::Abort as u64, kind as u64, syndrome, pc, address]) };
    lull_arch::halt()
}
