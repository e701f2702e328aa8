//! Thin access to an AArch64 core, shared by the loader, the runtime and bare-metal guests.

#![no_std]
#![cfg(target_arch = "aarch64")]

pub mod cache;
mod console;
pub mod smccc;

pub use console::Console;

use core::arch::asm;

/// The fields of `MPIDR_EL1` that name a core.
pub const MPIDR_AFFINITY: u64 = 0xff_00ff_ffff;

/// Reads a system register.
#[macro_export]
macro_rules! mrs {
    ($register:tt) => {{
        let value: u64;
        // SAFETY: reading a system register touches no memory.
        unsafe {
            core::arch::asm!(
                concat!("mrs {}, ", stringify!($register)),
                out(reg) value,
                options(nomem, nostack, preserves_flags),
            )
        };
        value
    }};
}

/// Writes a system register. It needs an `unsafe` block that says why the value is harmless.
#[macro_export]
macro_rules! msr {
    ($register:tt, $value:expr) => {{
        let value: u64 = $value;
        core::arch::asm!(
            concat!("msr ", stringify!($register), ", {}"),
            in(reg) value,
            options(nomem, nostack, preserves_flags),
        )
    }};
}

/// Makes earlier writes to system registers take effect.
#[inline(always)]
pub fn isb() {
    // SAFETY: a barrier changes no state.
    unsafe { asm!("isb", options(nostack, preserves_flags)) }
}

/// Waits until all earlier accesses and maintenance operations have completed.
#[inline(always)]
pub fn dsb() {
    // SAFETY: a barrier changes no state.
    unsafe { asm!("dsb sy", options(nostack, preserves_flags)) }
}

/// Wakes the cores that are in [`wait_for_event`], once they can see all earlier writes.
pub fn send_event() {
    // SAFETY: an event changes no state.
    unsafe { asm!("dsb sy", "sev", options(nostack, preserves_flags)) }
}

/// Sleeps until another core calls [`send_event`], or has done since the last wait. May return early.
pub fn wait_for_event() {
    // SAFETY: waiting changes no state.
    unsafe { asm!("wfe", options(nostack, preserves_flags)) }
}

/// Sleeps until an interrupt is pending, masked or not. May return early.
pub fn wait_for_interrupt() {
    // SAFETY: waiting changes no state.
    unsafe { asm!("dsb sy", "wfi", options(nostack, preserves_flags)) }
}

/// Stops this core for good.
pub fn halt() -> ! {
    loop {
        wait_for_interrupt();
    }
}

/// A four-bit field of an ID register.
pub const fn id_field(register: u64, shift: u32) -> u64 {
    (register >> shift) & 0xf
}

/// Whether this core has MPAM, which labels memory accesses to partition and monitor the caches.
pub fn has_mpam() -> bool {
    const PFR0_MAJOR_VERSION: u32 = 40;
    const PFR1_MINOR_VERSION: u32 = 16;
    id_field(mrs!(id_aa64pfr0_el1), PFR0_MAJOR_VERSION) != 0
        || id_field(mrs!(id_aa64pfr1_el1), PFR1_MINOR_VERSION) != 0
}
