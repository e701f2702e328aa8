//! Cache maintenance.

use crate::registers::{CTR_EL0, DCZID_EL0, Readable};
use crate::{dsb, isb};
use core::arch::asm;
use lull_abi::Region;

/// Writes `region` back to the point of coherency and drops it from the data caches,
/// so that an observer whose caches are off sees what this core sees, and the reverse.
///
/// `region` must be mapped, or the MMU off; otherwise the core takes an abort.
#[inline(never)] // The prover checks its arguments at each call.
pub fn flush(region: Region) {
    let line = 4 << CTR_EL0.read(CTR_EL0::DminLine);
    dsb();
    let mut address = region.start & !(line - 1);
    while address < region.end() {
        // SAFETY: cleaning before invalidating loses no data.
        unsafe { asm!("dc civac, {}", in(reg) address, options(nostack, preserves_flags)) };
        address += line;
    }
    dsb();
}

/// Empties every core's instruction cache.
pub fn invalidate_instructions() {
    // SAFETY: instructions are fetched again from memory.
    unsafe { asm!("ic ialluis", options(nostack, preserves_flags)) };
    dsb();
    isb();
}

/// Zeroes `region` in the caches, a block of up to 2 KiB at a time.
///
/// # Safety
///
/// It must be ordinary memory that is mapped for writing and holds no Rust values, and both its
/// ends must be multiples of 8 KiB.
#[inline(never)] // As for `flush`.
pub unsafe fn zero(region: Region) {
    let (block, mut address) = (4_u64 << DCZID_EL0.read(DCZID_EL0::BS), region.start);
    while address < region.end() {
        // SAFETY: the caller's promise. Lull does not trap the instruction.
        unsafe {
            asm!(
                ".rept 4", "dc zva, {0}", "add {0}, {0}, {1}", ".endr",
                inout(reg) address, in(reg) block, options(nostack, preserves_flags),
            )
        };
    }
}
