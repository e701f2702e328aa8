//! Delivers an exception to a guest's EL1, as the hardware would have.

use crate::trap::{CLASS_SHIFT, DATA_ABORT, Syndrome, UNKNOWN, WRITE};

const MODE: u64 = 0b1_1111;
const EL0: u64 = 0b0_0000;
const EL1_WITH_SP_EL0: u64 = 0b0_0100;
const EL1: u64 = 0b0_0101;
const INTERRUPT_MASKS: u64 = 0b1111 << 6;
const SSBS: u64 = 1 << 12;
const PAN: u64 = 1 << 22;
const DIT: u64 = 1 << 24;
const CONDITION_FLAGS: u64 = 0b1111 << 28;

const SCTLR_KEEPS_PAN: u64 = 1 << 23;
const SCTLR_DEFAULT_SSBS: u64 = 1 << 44;

const LONG_INSTRUCTION: u64 = 1 << 25;
const EXTERNAL_ABORT: u64 = 0b01_0000;

/// The `PSTATE` in which a guest starts: EL1, with everything masked.
pub const INITIAL_PSTATE: u64 = EL1 | INTERRUPT_MASKS;

/// How a guest enters its exception handler.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Delivery {
    /// For `ESR_EL1`.
    pub syndrome: u64,
    /// The handler's offset from `VBAR_EL1`.
    pub vector: u64,
    /// The handler's `PSTATE`.
    pub pstate: u64,
}

/// Reports a stage-2 abort as an external abort, and any other trap as an undefined instruction.
pub fn deliver(trap: Syndrome, pstate: u64, sctlr: u64) -> Delivery {
    let (vector, from_el1) = match pstate & MODE {
        EL1_WITH_SP_EL0 => (0x000, true),
        EL1 => (0x200, true),
        EL0 => (0x400, false),
        _aarch32 => (0x600, false),
    };
    let syndrome = if trap.is_abort() {
        let write = if trap.class() == DATA_ABORT { trap.0 & WRITE } else { 0 };
        (trap.class() + u64::from(from_el1)) << CLASS_SHIFT | write | EXTERNAL_ABORT
    } else {
        UNKNOWN << CLASS_SHIFT
    };
    let pan = if sctlr & SCTLR_KEEPS_PAN == 0 { PAN } else { pstate & PAN };
    let ssbs = if sctlr & SCTLR_DEFAULT_SSBS == 0 { 0 } else { SSBS };
    Delivery {
        syndrome: syndrome | LONG_INSTRUCTION,
        vector,
        pstate: INITIAL_PSTATE | pstate & (CONDITION_FLAGS | DIT) | pan | ssbs,
    }
}
