//! Thin access to an AArch64 core, shared by the loader, the runtime and bare-metal guests.

#![no_std]
#![cfg(target_arch = "aarch64")]

#[cfg(feature = "any-register")]
mod any_register;
pub mod cache;
mod console;
pub mod power_manager;
pub mod registers;
pub mod smccc;
#[cfg(target_feature = "neon")]
pub mod vector;

#[cfg(feature = "any-register")]
pub use any_register::id_field;
pub use console::Console;

use core::arch::asm;
use registers::{ID_AA64PFR0_EL1, ID_AA64PFR1_EL1, Readable};

/// The fields of `MPIDR_EL1` that name a core.
pub const MPIDR_AFFINITY: u64 = 0xff_00ff_ffff;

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

/// Whether this core has MPAM, which labels memory accesses to partition and monitor the caches.
pub fn has_mpam() -> bool {
    ID_AA64PFR0_EL1.is_set(ID_AA64PFR0_EL1::MPAM)
        || ID_AA64PFR1_EL1.is_set(ID_AA64PFR1_EL1::MPAM_frac)
}
