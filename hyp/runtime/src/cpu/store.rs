//! Carrying out an access to a device for the guest that is loaded.

use super::{absorb_serror, serror_pending, traps};
use core::arch::asm;
use lull_abi::PAGE;
use lull_arch::isb;
use lull_arch::registers::*;
use lull_policy::watch::Write;

/// A store that stage 2 has refused, at its virtual address.
pub struct Store(pub(super) Write);

impl Store {
    /// Finds the physical address, which `HPFAR_EL2` does not hold after a permission fault.
    pub fn translate(self) -> Option<Write> {
        let (Write { address, .. }, guests) = (self.0, PAR_EL1.get());
        // If the walk itself aborts, EL2's vector returns here as for a device, and this stays.
        PAR_EL1.write(PAR_EL1::F::SET);
        // SAFETY: it changes only `PAR_EL1`, which is put back.
        unsafe {
            asm!("bl translate_for_guest", inout("x0") address => _, out("x9") _, out("x10") _, out("x30") _);
        }
        isb();
        let result = PAR_EL1.extract();
        PAR_EL1.set(guests);
        let address = result.read(PAR_EL1::PA) * PAGE + address % PAGE;
        (!result.is_set(PAR_EL1::F)).then_some(Write { address, ..self.0 })
    }
}

/// Makes `write`, and returns false if the bus answered with an error.
///
/// # Safety
///
/// Its address must be aligned, and mapped as Device memory that Rust code does not use.
pub unsafe fn store_to_device(Write { address, size, value }: Write) -> bool {
    // SAFETY: the caller's promise.
    unsafe { access_device(address, size, value) }.is_some()
}

/// Reads a word, unless the bus answers with an error.
///
/// # Safety
///
/// As for [`store_to_device`].
pub unsafe fn load_from_device(address: u64) -> Option<u32> {
    // SAFETY: the caller's promise.
    unsafe { access_device(address, 0, 0) }.map(|word| word as u32)
}

/// Stores `size` bytes of `value`, or loads a word if `size` is 0.
///
/// Many cores report a bus error not by an abort but by an SError, which would hit the guest. That
/// one is dropped. One that was pending before is the guest's own, and stays.
unsafe fn access_device(address: u64, size: u8, mut value: u64) -> Option<u64> {
    // Its barrier also puts the guest's earlier writes first.
    let was_pending = serror_pending();
    let succeeded: u64;
    // SAFETY: the caller's promise. An abort changes only EL2's exception registers.
    unsafe {
        asm!(
            "bl access_device",
            inout("x0") address => succeeded, inout("x1") value, in("x2") u64::from(size),
            out("x9") _, out("x10") _, out("x30") _,
        );
    }
    if !was_pending && serror_pending() {
        traps::with_serrors_routed(|| _ = absorb_serror());
        return None;
    }
    (succeeded != 0).then_some(value)
}
