//! The register values under which the hardware reads these tables as they are meant.

use crate::Regime;

pub(crate) const NORMAL_INDEX: u64 = 0;
pub(crate) const DEVICE_INDEX: u64 = 1;

const NORMAL_WRITE_BACK: u64 = 0xff;
const DEVICE_NGNRE: u64 = 0x04;
const DEVICE_NGNRNE: u64 = 0x00;
/// `MAIR_EL1`, and the loader's `MAIR_EL2`.
pub const MAIR: u64 = NORMAL_WRITE_BACK << (8 * NORMAL_INDEX) | DEVICE_NGNRE << (8 * DEVICE_INDEX);
/// The runtime's `MAIR_EL2`. A barrier waits for the device's own answer to a store, error or not.
pub const MAIR_RUNTIME: u64 =
    NORMAL_WRITE_BACK << (8 * NORMAL_INDEX) | DEVICE_NGNRNE << (8 * DEVICE_INDEX);

const INNER_WRITE_BACK: u64 = 0b01 << 8;
const OUTER_WRITE_BACK: u64 = 0b01 << 10;
const INNER_SHAREABLE: u64 = 0b11 << 12;
const OUTPUT_40_BITS: u64 = 0b010;

const fn walk(regime: Regime) -> u64 {
    (64 - regime.address_bits() as u64) | INNER_WRITE_BACK | OUTER_WRITE_BACK | INNER_SHAREABLE
}

const TCR_EL2_RES1: u64 = 1 << 31 | 1 << 23;
/// For [`Regime::El2`].
pub const TCR_EL2: u64 = walk(Regime::El2) | OUTPUT_40_BITS << 16 | TCR_EL2_RES1;

const START_AT_LEVEL_1: u64 = 0b01 << 6;
const VTCR_EL2_RES1: u64 = 1 << 31;
/// For [`Regime::Stage2`].
pub const VTCR_EL2: u64 =
    walk(Regime::Stage2) | START_AT_LEVEL_1 | OUTPUT_40_BITS << 16 | VTCR_EL2_RES1;

const NO_TTBR1_WALKS: u64 = 1 << 23;
const TTBR1_4K_GRANULE: u64 = 0b10 << 30;
/// For [`Regime::Tee`].
pub const TCR_EL1: u64 =
    walk(Regime::Tee) | NO_TTBR1_WALKS | TTBR1_4K_GRANULE | OUTPUT_40_BITS << 32;

/// In an `SCTLR`: translation is on.
pub const MMU: u64 = 1 << 0;
/// In an `SCTLR`: data accesses may be cached.
pub const DATA_CACHE: u64 = 1 << 2;
const STACK_ALIGNMENT_CHECK: u64 = 1 << 3;
const INSTRUCTION_CACHE: u64 = 1 << 12;
const WRITABLE_IS_EXECUTE_NEVER: u64 = 1 << 19;
const TRANSLATING: u64 =
    MMU | DATA_CACHE | STACK_ALIGNMENT_CHECK | INSTRUCTION_CACHE | WRITABLE_IS_EXECUTE_NEVER;

/// `SCTLR_EL2` with nothing but its RES1 bits.
pub const SCTLR_EL2_OFF: u64 = 0x30c5_0830;
/// `SCTLR_EL2` with the MMU and caches on.
pub const SCTLR_EL2_ON: u64 = SCTLR_EL2_OFF | TRANSLATING;
/// `SCTLR_EL1` with nothing but its RES1 bits.
pub const SCTLR_EL1_OFF: u64 = 0x30d0_0800;
/// `SCTLR_EL1` with the MMU and caches on.
pub const SCTLR_EL1_ON: u64 = SCTLR_EL1_OFF | TRANSLATING;

/// The `TCR_EL1` under which tables that were made for `tcr_el2` mean the same at EL1.
pub const fn tcr_at_el1(tcr_el2: u64) -> u64 {
    let (walks, output_size) = (tcr_el2 & 0xff3f, tcr_el2 >> 16 & 0b111);
    walks | NO_TTBR1_WALKS | TTBR1_4K_GRANULE | output_size << 32
}

/// The `SCTLR_EL1` with the same MMU, caches and checks as `sctlr_el2`.
pub const fn sctlr_at_el1(sctlr_el2: u64) -> u64 {
    SCTLR_EL1_OFF | sctlr_el2 & TRANSLATING
}
