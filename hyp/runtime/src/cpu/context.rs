//! A guest's floating-point and system registers, and the switch between two sets of them.

use super::traps::Traps;
use core::arch::{asm, global_asm};
use core::mem::offset_of;
use lull_abi::VmId;
use lull_paging::registers::SCTLR_EL1_OFF;

global_asm!(
    include_str!("switch.S"),
    SCTLR_MMU = const lull_paging::registers::MMU,
    TCR_NO_WALKS_LOW = const 1 << 7,
    TCR_NO_WALKS_HIGH = const 1 << 23,
    TEE_TRAPS = const offset_of!(Host, tee_traps) - offset_of!(Context, sctlr),
    LINUX_TRAPS = const offset_of!(Host, traps) - offset_of!(Context, sctlr),
);

/// Laid out as `switch.S` expects.
#[repr(C)]
pub struct Context {
    vectors: [u128; 32],
    pairs: [[u64; 2]; 11],
    sctlr: u64,
    tcr: u64,
    vttbr: u64,
    mpidr: u64,
    mdscr: u64,
}

/// Linux's state on one core, with the traps for it and for the TEEs that it lends the core to.
#[repr(C)]
pub struct Host {
    pub context: Context,
    pub traps: Traps,
    pub tee_traps: Traps,
}

impl Context {
    /// Belongs to no VM, and must not be loaded.
    pub const BLANK: Self = Self {
        vectors: [0; _],
        pairs: [[0; _]; _],
        sctlr: 0,
        tcr: 0,
        vttbr: 0,
        mpidr: 0,
        mdscr: 0,
    };

    /// A CPU of `id` as it starts: MMU off, and nothing left of any other guest.
    pub fn new(id: VmId, mpidr: u64) -> Self {
        Self {
            sctlr: SCTLR_EL1_OFF,
            vttbr: crate::system().vms[id.index()].vttbr,
            mpidr,
            ..Self::BLANK
        }
    }
}

/// Calls a routine of `switch.S`.
macro_rules! switch {
    ($routine:literal, $from:expr, $to:expr) => {
        // SAFETY: it writes only `$from`, and registers that EL2's own code does not use: the runtime
        // is built without floating point. The loader made each stage 2 to map only what its VM owns.
        unsafe {
            asm!(
                concat!("bl ", $routine), inout("x0") $from => _, inout("x1") $to => _,
                out("x3") _, out("x4") _, out("x30") _, options(nostack, preserves_flags),
            )
        }
    };
}

impl Host {
    /// Saves the core's registers here, and loads `tee` with its stage 2.
    #[inline(always)]
    pub fn switch_to(&mut self, tee: &Context) {
        debug_assert_ne!(tee.vttbr, 0);
        switch!("switch_to_tee", self, tee);
    }

    /// Saves the core's registers in `tee`, and loads Linux.
    #[inline(always)]
    pub fn switch_from(&self, tee: &mut Context) {
        switch!("switch_to_linux", tee, self);
    }
}
