//! The firmware's address space at EL2, the loader's, and the firmware's again at EL1.

use lull_arch::registers::*;
use lull_paging::registers;

core::arch::global_asm!(
    include_str!("space.S"),
    SCTLR_MMU = const registers::MMU,
    CPACR_ALLOW_FP = const crate::CPACR_ALLOW_FP,
);

unsafe extern "C" {
    static vectors: u8;
    fn enter_space(space: &Space);
}

/// Laid out as `space.S` expects.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Space {
    mair: u64,
    tcr: u64,
    ttbr: u64,
    vbar: u64,
    sctlr: u64,
    daif: u64,
}

impl Space {
    /// The one that EL2 is in.
    pub fn current() -> Self {
        Self {
            mair: MAIR_EL2.get(),
            tcr: TCR_EL2.get(),
            ttbr: TTBR0_EL2.get(),
            vbar: VBAR_EL2.get(),
            sctlr: SCTLR_EL2.get(),
            daif: DAIF.get(),
        }
    }

    /// The loader's, whose tables start at `ttbr`.
    pub fn own(ttbr: u64) -> Self {
        Self {
            mair: registers::MAIR,
            tcr: registers::TCR_EL2,
            ttbr,
            vbar: &raw const vectors as u64,
            sctlr: registers::SCTLR_EL2_ON,
            daif: u64::MAX,
        }
    }

    /// The same tables and vectors, in the layout of EL1's registers.
    pub fn at_el1(self) -> Self {
        let (tcr, sctlr) = (registers::tcr_at_el1(self.tcr), registers::sctlr_at_el1(self.sctlr));
        Self { tcr, sctlr, ..self }
    }

    /// Lets in the interrupts that were let in when this was current.
    pub fn unmask(&self) {
        DAIF.set(self.daif);
    }

    /// # Safety
    ///
    /// It must map the bundle to itself, and the loader's code must be clean to the point of coherency.
    pub unsafe fn enter(&self) {
        // SAFETY: the caller's promise. No data is touched while the MMU is off.
        unsafe { enter_space(self) }
    }
}
