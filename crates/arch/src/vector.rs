//! What code that may use the vector registers can do faster. The runtime may not.

use crate::registers::{ID_AA64ISAR0_EL1, Readable};
use core::arch::asm;
use core::sync::atomic::{AtomicBool, Ordering};

static USES_CRYPTOGRAPHY: AtomicBool = AtomicBool::new(false);

/// Has `lull-ring` use the AES, PMULL and SHA-256 instructions, if this core has them all.
///
/// Call it before any key is set up, since those of the two kinds differ.
pub fn allow_cryptography() {
    const WITH_PMULL: u64 = 2;
    let features = ID_AA64ISAR0_EL1.extract();
    let has_all = features.read(ID_AA64ISAR0_EL1::AES) >= WITH_PMULL
        && features.is_set(ID_AA64ISAR0_EL1::SHA2);
    USES_CRYPTOGRAPHY.store(has_all, Ordering::Relaxed);
}

/// Whether [`allow_cryptography`] has found them.
#[inline]
pub fn uses_cryptography() -> bool {
    USES_CRYPTOGRAPHY.load(Ordering::Relaxed)
}

/// Copies 256 bytes at a time, where Rust's own `memcpy` for bare metal copies 8.
///
/// # Safety
///
/// As for [`core::ptr::copy_nonoverlapping`].
#[inline]
pub unsafe fn copy(mut source: *const u8, mut target: *mut u8, length: usize) {
    const STRIDE: usize = 256;
    // SAFETY: the caller's promise. Both pointers move by the bytes that have been copied.
    unsafe {
        if length >= STRIDE {
            asm!(
                "2:",
                ".rept {STRIDE} / 64",
                "ld1 {{v0.16b-v3.16b}}, [{source}], #64",
                "st1 {{v0.16b-v3.16b}}, [{target}], #64",
                ".endr",
                "subs {rounds}, {rounds}, #1",
                "b.ne 2b",
                STRIDE = const STRIDE,
                source = inout(reg) source, target = inout(reg) target,
                rounds = inout(reg) length / STRIDE => _,
                out("v0") _, out("v1") _, out("v2") _, out("v3") _,
                options(nostack),
            );
        }
        if !length.is_multiple_of(STRIDE) {
            core::ptr::copy_nonoverlapping(source, target, length % STRIDE);
        }
    }
}
