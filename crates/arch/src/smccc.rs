//! Calls to the firmware and to the hypervisor.

use core::arch::asm;

const SYSTEM_OFF: u64 = 0x8400_0008;
const SYSTEM_RESET: u64 = 0x8400_0009;

macro_rules! conduit {
    ($(#[$docs:meta])* $name:ident, $instruction:literal) => {
        $(#[$docs])*
        ///
        /// `registers` are x0 upwards, at most eight; the results replace them.
        ///
        /// # Safety
        ///
        /// What the call does must not break the caller's assumptions about its memory.
        #[inline(always)]
        pub unsafe fn $name<const N: usize>(registers: [u64; N]) -> [u64; N] {
            let mut x = [0; 8];
            x[..N].copy_from_slice(&registers);
            // SAFETY: the callee may change x0-x17 and memory, as declared; the caller vouches for the rest.
            unsafe {
                asm!(
                    $instruction,
                    inout("x0") x[0], inout("x1") x[1], inout("x2") x[2], inout("x3") x[3],
                    inout("x4") x[4], inout("x5") x[5], inout("x6") x[6], inout("x7") x[7],
                    out("x8") _, out("x9") _, out("x10") _, out("x11") _, out("x12") _,
                    out("x13") _, out("x14") _, out("x15") _, out("x16") _, out("x17") _,
                    options(nostack),
                );
            }
            core::array::from_fn(|index| x[index])
        }
    };
}

conduit!(
    /// Makes an `SMC` call.
    smc, "smc #0"
);
conduit!(
    /// Makes an `HVC` call.
    hvc, "hvc #0"
);

/// Asks the firmware to switch the machine off.
pub fn power_off() -> ! {
    // SAFETY: nothing runs afterwards.
    unsafe { smc([SYSTEM_OFF]) };
    crate::halt()
}

/// Asks it to reset the machine.
pub fn reset() -> ! {
    // SAFETY: nothing runs afterwards.
    unsafe { smc([SYSTEM_RESET]) };
    crate::halt()
}
