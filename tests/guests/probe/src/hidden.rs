//! Registers that no switch saves, and that a TEE therefore must not reach.

use crate::catch::catch;
use core::fmt::{self, Write};
use lull_arch::{mrs, msr};

/// Writes all ones to each register and reads it, and reports both outcomes on a line.
macro_rules! touch {
    ($out:ident, $($name:literal: $register:ident),*) => {$(
        let written = catch(|| {
            // SAFETY: the test guests rely on none of these.
            unsafe { msr!($register, u64::MAX) };
            0
        });
        writeln!($out, "{}: {written}, {}", $name, catch(|| mrs!($register)))?;
    )*};
}

/// Touches those whose meaning is up to the core's maker, which on real cores can read the caches.
/// The last register is an ordinary one.
pub fn touch_all(out: &mut impl Write) -> fmt::Result {
    touch!(
        out,
        "CPUACTLR_EL1": s3_1_c15_c2_0,
        "CPUECTLR_EL1": s3_1_c15_c2_1,
        "L2CTLR_EL1": s3_1_c11_c0_2,
        "DL1DATA0_EL1": s3_0_c15_c1_0,
        "ACTLR_EL1": actlr_el1,
        "TPIDR_EL0": tpidr_el0
    );
    Ok(())
}

/// Touches those that Linux uses on a core with permission indirection.
pub fn touch_newer(out: &mut impl Write) -> fmt::Result {
    touch!(out, "TCR2_EL1": s3_0_c2_c0_3, "PIRE0_EL1": s3_0_c10_c2_2, "PIR_EL1": s3_0_c10_c2_3);
    Ok(())
}
