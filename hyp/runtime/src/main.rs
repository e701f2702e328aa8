//! The part of Lull that stays at EL2.
//!
//! Each core runs one loop: enter Linux, handle why it left. A TEE runs inside that handling, on
//! the caller's core and stack. EL2 itself always has interrupts masked, and never waits for
//! anything but a short lock. The decisions are in `lull-policy`; this crate carries them out.

#![no_std]
#![no_main]

mod cpu;
mod dma;
mod gic;
mod isolated;
mod linux;
mod loans;
mod native;
mod optee;
mod parking;
mod power;
mod restart;
mod vm;
mod watch;
mod watchdog;

use core::fmt::Write;
use core::sync::atomic::{AtomicBool, Ordering};
use lull_abi::VmId;
use lull_arch::Console;
use lull_handoff::System;
use lull_paging::registers;
use lull_policy::firmware::LinuxEntry;

core::arch::global_asm!(
    include_str!("entry.S"),
    MAIR = const registers::MAIR_RUNTIME,
    TCR = const registers::TCR_EL2,
    SCTLR = const registers::SCTLR_EL2_ON,
    STACKS = const lull_handoff::STACKS,
    STACK_STRIDE = const lull_handoff::STACK_STRIDE,
    MPIDR_AFFINITY = const lull_arch::MPIDR_AFFINITY,
    MPIDRS = const core::mem::offset_of!(System, mpidrs),
    run_core = sym linux::run,
);

/// The loader's table.
#[inline(always)]
fn system() -> &'static System {
    // SAFETY: the loader wrote a `System` there and mapped it read-only, and no guest maps it.
    unsafe extern "C" {
        safe static system_table: System;
    }
    &system_table
}

/// Where Linux starts on a core that has just entered EL2. On a dedicated core it never does.
#[inline(never)]
fn linux_entry(core: &mut cpu::Core) -> LinuxEntry {
    static BOOTED: AtomicBool = AtomicBool::new(false);
    let is_boot = core.index as u64 == system().boot_core && !BOOTED.swap(true, Ordering::Relaxed);
    if parking::is_in_use() {
        parking::wait_for_start(core.index, is_boot);
    }
    isolated::claim(core);
    if is_boot { boot() } else { power::linux_entry(core.index) }
}

/// Runs once, before any other core leaves EL2.
fn boot() -> LinuxEntry {
    let system = system();
    let printed = system.boot_log.split(|&byte| byte == 0).next().unwrap_or_default();
    vm::log(VmId::LINUX).append(printed);
    restart::load_all();
    LinuxEntry { pc: system.linux_entry, context: system.linux_argument }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    // SAFETY: the loader mapped the board's UART there.
    let mut console = unsafe { Console::new(system().console) };
    let _ = writeln!(console, "\nlull: panic: {info}");
    match (system().is_trial != 0, parking::is_in_use()) {
        (true, true) => parking::reset(false),
        (true, false) => lull_arch::smccc::reset(),
        (false, _) => lull_arch::halt(),
    }
}
