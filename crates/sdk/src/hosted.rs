//! The machine under a TEE that runs on the host, which `lull-testbed` provides.

extern crate std;

use alloc::rc::Rc;
use core::cell::RefCell;
use core::time::Duration;
use lull_abi::{BootInfo, VmId};

pub use crate::serve::answer;

/// What stands in for the hypervisor.
///
/// # Safety
///
/// Each window must be `WINDOW_SIZE` bytes that are aligned to 8, that no reference points into,
/// and that last as long as the machine.
pub unsafe trait Machine {
    fn boot_info(&self) -> &'static BootInfo;
    fn generation(&self) -> u64;
    fn uptime(&self) -> Duration;
    /// The window between the running TEE and `other`.
    fn window(&self, other: VmId) -> *mut u8;
    fn hypercall(&self, registers: &mut [u64]);
}

std::thread_local! {
    static MACHINE: RefCell<Option<Rc<dyn Machine>>> = const { RefCell::new(None) };
}

/// Runs a TEE's `code` on `machine`.
pub fn run_on<T>(machine: Rc<dyn Machine>, code: impl FnOnce() -> T) -> T {
    struct Restore(Option<Rc<dyn Machine>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            MACHINE.set(self.0.take());
        }
    }
    let _restore = Restore(MACHINE.replace(Some(machine)));
    code()
}

/// A TEE's `main` on the host.
pub fn refuse_to_run<T>(_: fn() -> T) {
    std::eprintln!("This is a TEE. Test it with `cargo test`, or boot it with `lull qemu`.");
    std::process::exit(1);
}

fn machine() -> Rc<dyn Machine> {
    let machine = MACHINE.with_borrow(Clone::clone);
    machine.expect("on the host, only a TEE that a `lull_testbed::Testbed` calls can use the SDK")
}

pub(crate) fn boot_info() -> &'static BootInfo {
    machine().boot_info()
}

pub(crate) fn generation() -> u64 {
    machine().generation()
}

pub(crate) fn uptime() -> Duration {
    machine().uptime()
}

pub(crate) fn window_from(caller: VmId) -> u64 {
    machine().window(caller) as u64
}

pub(crate) use window_from as window_to;

/// # Safety
///
/// As on a real machine: no reference may point into a window.
pub(crate) unsafe fn hvc<const N: usize>(mut registers: [u64; N]) -> [u64; N] {
    machine().hypercall(&mut registers);
    registers
}

pub(crate) use core::ptr::copy_nonoverlapping as copy;

// The host has no tick to wait for, no device and no cache that needs care.
pub(crate) fn wait_for_tick() {}

pub(crate) fn dsb() {}

pub(crate) mod cache {
    pub fn flush(_: lull_abi::Region) {}
}
