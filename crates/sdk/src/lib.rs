//! Write a TEE for Lull in safe Rust.
//!
//! ```text
//! #![no_std]
//! #![no_main]
//!
//! use lull_sdk::{Error, Reply, Request};
//!
//! lull_sdk::tee!(handle);
//!
//! fn handle(request: &Request, reply: &mut Reply) -> Result<(), Error> {
//!     reply.write(request.bytes())
//! }
//! ```
//!
//! A TEE has a heap (`extern crate alloc`), the [`log`] macros, and a 128 KiB stack. It handles
//! one request at a time. A panic or an exception stops it, with a report in its log.

#![no_std]
#![cfg(target_os = "none")]

extern crate alloc;

pub mod console;
mod device;
mod dma;
mod error;
pub mod loan;
mod report;
mod serve;
mod service;
mod start;
pub mod vault;
mod window;

pub use device::{Device, Registers, Width};
pub use dma::{DmaBuffer, start_dma};
pub use error::Error;
pub use log;
pub use lull_abi::{BootInfo, MAX_MESSAGE};
pub use serve::{Driver, Reply, Request, WatchedWrite, drive, serve};
pub use service::call;
pub use start::generation;

use core::time::Duration;
use lull_abi::{VmId, layout};
use lull_arch::mrs;

/// Makes a TEE out of a handler: a function or closure for [`serve`].
///
/// The expression is evaluated once, at start-up, so a closure can own the TEE's state.
#[macro_export]
macro_rules! tee {
    ($handler:expr) => {
        const _: () = {
            #[unsafe(no_mangle)]
            extern "C" fn lull_tee_main() -> ! {
                $crate::serve($handler)
            }
        };
    };
}

/// Makes a TEE out of a [`Driver`]. The expression is evaluated once, at start-up.
#[macro_export]
macro_rules! driver {
    ($driver:expr) => {
        const _: () = {
            #[unsafe(no_mangle)]
            extern "C" fn lull_tee_main() -> ! {
                $crate::drive($driver)
            }
        };
    };
}

/// This TEE's name in the manifest. A PAL gets that of its slot, which says nothing about the PAL.
pub fn name() -> &'static str {
    VmId::new(boot_info().id).map_or("", name_of)
}

/// Whether this program is running as a PAL.
pub fn is_pal() -> bool {
    VmId::new(boot_info().id).is_some_and(|id| boot_info().pal_slots.contains(id))
}

/// A secret that is this TEE's alone. It depends on the device, the bundle's signer and the TEE's
/// name, and on nothing else. A PAL has none, nor has a machine with neither a secret nor entropy.
pub fn key() -> Result<&'static [u8; 32], Error> {
    if is_pal() {
        let message = "a PAL has no key of its own; have the vault seal random bytes instead";
        return Err(Error::with_code(Error::DENIED, message));
    }
    const GUESSABLE: u32 = BootInfo::TEMPORARY_SECRET | BootInfo::WEAK_SEED;
    if boot_info().flags & (GUESSABLE | BootInfo::DEVELOPMENT_KEY) == GUESSABLE {
        return Err(vault::Refusal::NoEntropy.into());
    }
    Ok(&boot_info().key)
}

/// The time since the machine's counter started, which is about when it was switched on.
pub fn uptime() -> Duration {
    let (ticks, frequency) = (mrs!(cntvct_el0), mrs!(cntfrq_el0));
    Duration::new(ticks / frequency, (ticks % frequency * 1_000_000_000 / frequency) as u32)
}

/// Sleeps until Linux's next interrupt on this core, which is usually its tick.
///
/// Linux sees only that its own interrupt has ended a turn, so a loop that polls a device and
/// calls this does not show when the device was active.
pub fn wait_for_tick() {
    // SAFETY: it only waits. The interrupt goes to the hypervisor, whatever this TEE has masked.
    unsafe { core::arch::asm!("wfi", options(nomem, nostack, preserves_flags)) };
}

fn name_of(vm: VmId) -> &'static str {
    boot_info().names[vm.index()].get().unwrap_or_default()
}

/// All that the loader tells this TEE.
pub fn boot_info() -> &'static BootInfo {
    // SAFETY: the loader maps a `BootInfo` there, which never changes.
    unsafe { &*(layout::BOOT_INFO as *const BootInfo) }
}
