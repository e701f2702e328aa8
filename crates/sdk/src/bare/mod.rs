//! The machine under a real TEE. `hosted` has the same functions.

mod report;
mod start;

pub use lull_abi::layout::{window_from, window_to};
pub use lull_arch::smccc::hvc;
pub use lull_arch::{cache, dsb, vector::copy};
pub use start::generation;

use core::time::Duration;
use lull_abi::{BootInfo, layout};
use lull_arch::registers::{CNTFRQ_EL0, CNTVCT_EL0, Readable};

pub fn boot_info() -> &'static BootInfo {
    // SAFETY: the loader maps a `BootInfo` there, which never changes.
    unsafe { &*(layout::BOOT_INFO as *const BootInfo) }
}

pub fn uptime() -> Duration {
    let (ticks, frequency) = (CNTVCT_EL0.get(), CNTFRQ_EL0.get());
    Duration::new(ticks / frequency, (ticks % frequency * 1_000_000_000 / frequency) as u32)
}

pub fn wait_for_tick() {
    // SAFETY: it only waits. The interrupt goes to the hypervisor, whatever this TEE has masked.
    unsafe { core::arch::asm!("wfi", options(nomem, nostack, preserves_flags)) };
}
