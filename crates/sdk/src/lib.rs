//! Write a TEE for Lull in safe Rust.
//!
//! ```no_run
//! use lull_sdk::{Error, Reply, Request};
//!
//! # mod example { use super::handle;
//! lull_sdk::tee!(handle);
//! # }
//!
//! fn handle(request: &Request, reply: &mut Reply) -> Result<(), Error> {
//!     reply.write(request.bytes())
//! }
//! # fn main() {}
//! ```
//!
//! That TEE takes bytes. [`service!`] makes one whose requests are the methods of a trait.
//!
//! A TEE has a heap (`extern crate alloc`), the [`log`] macros, and a 128 KiB stack. It handles
//! one request at a time. A panic or an exception stops it, with a report in its log.
//!
//! On the host the same code compiles, and runs under `lull-testbed`.

#![no_std]

extern crate alloc;

#[cfg(target_os = "none")]
mod bare;
pub mod console;
mod device;
mod dma;
mod errand;
#[cfg(not(target_os = "none"))]
#[doc(hidden)]
pub mod hosted;
pub mod loan;
mod serve;
mod service;
pub mod storage;
pub mod vault;
mod window;

#[cfg(target_os = "none")]
use bare as machine;
#[cfg(not(target_os = "none"))]
use hosted as machine;

pub use device::{Device, Registers, Width};
pub use dma::{DmaBuffer, start_dma};
#[doc(hidden)]
pub use errand::ask_linux;
pub use log;
pub use lull_abi::{BootInfo, MAX_MESSAGE};
pub use lull_service::{Caller, Error, User};
pub use serve::{Driver, Reply, Request, WatchedWrite, drive, serve};
#[doc(hidden)]
pub use serve::{handling, serving};
pub use service::{Service, call};

use core::time::Duration;
use lull_abi::VmId;

/// Makes a TEE out of a handler: a function or closure for [`serve`].
///
/// The expression is evaluated once, at start-up, so a closure can own the TEE's state.
#[macro_export]
macro_rules! tee {
    ($handler:expr) => {
        $crate::driver!($crate::handling($handler));
    };
}

/// Makes a TEE out of the server of a `lull_service::interface`, such as `GreeterServer(Mine)`.
///
/// The expression is evaluated once, at start-up.
#[macro_export]
macro_rules! service {
    ($server:expr) => {
        $crate::driver!($crate::serving($server));
    };
}

/// Makes a TEE out of a [`Driver`]. The expression is evaluated once, at start-up.
///
/// On the host it defines a function `start_tee`, for `lull_testbed::Testbed::new`.
#[macro_export]
macro_rules! driver {
    ($driver:expr) => {
        #[cfg(target_os = "none")]
        const _: () = {
            #[unsafe(no_mangle)]
            extern "C" fn lull_tee_main() -> ! {
                $crate::drive($driver)
            }
        };

        #[cfg(not(target_os = "none"))]
        fn start_tee() -> impl $crate::Driver {
            $driver
        }

        #[cfg(not(target_os = "none"))]
        fn main() {
            $crate::hosted::refuse_to_run(start_tee)
        }
    };
}

/// How often this TEE has been started since the machine booted: 1, then one more at each restart.
pub fn generation() -> u64 {
    machine::generation()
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
    machine::uptime()
}

/// Sleeps until Linux's next interrupt on this core, which is usually its tick.
///
/// Linux sees only that its own interrupt has ended a turn, so a loop that polls a device and
/// calls this does not show when the device was active.
pub fn wait_for_tick() {
    machine::wait_for_tick();
}

fn name_of(vm: VmId) -> &'static str {
    boot_info().names[vm.index()].get().unwrap_or_default()
}

/// All that the loader tells this TEE.
pub fn boot_info() -> &'static BootInfo {
    machine::boot_info()
}
