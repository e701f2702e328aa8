//! Decoding a trap, reporting it, and handing it back. The values follow the Arm manual's layouts.

use lull_abi::ExitCause;
use lull_policy::fault::{Cause, Fault};
use lull_policy::inject::{Delivery, deliver};
use lull_policy::trap::{Syndrome, Trap};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const READ: Syndrome = Syndrome(0x93c0_8006);
const WRITE: Syndrome = Syndrome(0x93c1_8046);
const FETCH: Syndrome = Syndrome(0x8200_0006);
const FETCH_FROM_WINDOW: Syndrome = Syndrome(0x8200_000e);
const TABLE_WALK: Syndrome = Syndrome(0x9200_0086);
/// `mrs x0, CNTP_CTL_EL0`
const READ_TIMER: Syndrome = Syndrome(0x6232_f805);

const SCTLR_V8_0: u64 = 0x30d0_0800;

/// A trapped `mrs x{target}`.
fn mrs([op0, op1, crn, crm, op2]: [u64; 5], target: u64) -> Syndrome {
    Syndrome(0x6200_0001 | op0 << 20 | op2 << 17 | op1 << 14 | crn << 10 | target << 5 | crm << 1)
}

#[test]
fn each_class_has_its_trap_and_counter() {
    for (syndrome, trap, cause) in [
        (Syndrome(0x5a00_0000), Trap::Hvc, ExitCause::Hvc),
        (Syndrome(0x5e00_0000), Trap::Smc, ExitCause::Smc),
        (READ, Trap::Abort, ExitCause::Abort),
        (FETCH, Trap::Abort, ExitCause::Abort),
        (READ_TIMER, Trap::Undefined, ExitCause::Register),
        // An SVE instruction, then `msr OSLAR_EL1, xzr`.
        (Syndrome(0x6600_0000), Trap::Undefined, ExitCause::Register),
        (Syndrome(0x6228_07e0), Trap::HiddenRegister(None), ExitCause::Register),
    ] {
        assert_eq!((syndrome.trap(), syndrome.trap().cause()), (trap, cause), "{syndrome:x?}");
    }
}

#[test]
fn debug_pmu_mpam_and_auxiliary_registers_read_as_zero() {
    for (name, register) in [
        ("MDSCR_EL1", [2, 0, 0, 2, 2]),
        ("PMCR_EL0", [3, 3, 9, 12, 0]),
        ("PMINTENSET_EL1", [3, 0, 9, 14, 1]),
        ("PMEVCNTR0_EL0", [3, 3, 14, 8, 0]),
        ("PMCCFILTR_EL0", [3, 3, 14, 15, 7]),
        ("MPAM1_EL1", [3, 0, 10, 5, 0]),
        ("MPAM0_EL1", [3, 0, 10, 5, 1]),
        ("ACTLR_EL1", [3, 0, 1, 0, 1]),
    ] {
        assert_eq!(mrs(register, 30).trap(), Trap::HiddenRegister(Some(30)), "{name}");
    }
}

#[test]
fn timer_gic_and_implementation_defined_registers_are_undefined() {
    assert_eq!(mrs([3, 3, 14, 2, 1], 0), READ_TIMER);
    for (name, register) in [
        ("CNTP_CVAL_EL0", [3, 3, 14, 2, 2]),
        ("ICC_PMR_EL1", [3, 0, 4, 6, 0]),
        ("ICC_SGI1R_EL1", [3, 0, 12, 11, 5]),
        ("CPUACTLR_EL1", [3, 1, 15, 2, 0]),
        ("L2CTLR_EL1", [3, 1, 11, 0, 2]),
    ] {
        assert_eq!(mrs(register, 0).trap(), Trap::Undefined, "{name}");
    }
}

#[test]
fn a_permission_fault_has_no_physical_address() {
    assert!(READ.has_physical_address() && TABLE_WALK.has_physical_address());
    assert!(!FETCH_FROM_WINDOW.has_physical_address());
}

#[test]
fn an_abort_comes_back_as_an_external_abort_at_the_right_vector() {
    for (trap, pstate, syndrome, vector) in [
        (READ, 0b0101, 0x9600_0010, 0x200),
        (WRITE, 0b0100, 0x9600_0050, 0x000),
        (WRITE, 0b0000, 0x9200_0050, 0x400),
        (READ, 0b1_0000, 0x9200_0010, 0x600),
        (FETCH, 0b0101, 0x8600_0010, 0x200),
        (FETCH, 0b0000, 0x8200_0010, 0x400),
        (READ_TIMER, 0b0101, 0x0200_0000, 0x200),
    ] {
        assert_eq!(deliver(trap, pstate, SCTLR_V8_0), Delivery { syndrome, vector, pstate: 0x3c5 });
    }
}

#[test]
fn the_handlers_pstate_follows_sctlr() {
    let (flags, pan, single_step, ssbs) = (0xa000_0000, 1 << 22, 1 << 21, 1 << 12);
    let handler = |pstate, sctlr| deliver(READ, pstate, sctlr).pstate;
    assert_eq!(handler(flags | pan | single_step | ssbs, SCTLR_V8_0), flags | pan | 0x3c5);
    assert_eq!(handler(0, SCTLR_V8_0 & !(1 << 23)), pan | 0x3c5);
    assert_eq!(handler(0, SCTLR_V8_0 | 1 << 44), ssbs | 0x3c5);
}

#[test]
fn a_fault_names_its_cause_pc_and_address() {
    let cause = Cause::Exception { syndrome: WRITE, address: 0x1234, physical: Some(0x4000_0234) };
    assert_eq!(
        Fault { cause, pc: 0x100_0040 }.to_string(),
        "forbidden write, pc 0x1000040, address 0x1234, physical 0x40000234, esr 0x93c18046"
    );
    for (report, text) in [
        ([0, 0, 0x40, 0], "panic, pc 0x40"),
        ([99, 1, 0x40, 2], "panic, pc 0x40"),
        ([1, 0x0200_0000, 0x40, 8], "undefined instruction, pc 0x40, esr 0x2000000"),
        ([1, 0x9600_0007, 0x40, 8], "forbidden read, pc 0x40, address 0x8, esr 0x96000007"),
    ] {
        assert_eq!(Fault::reported(report).to_string(), text);
    }
    assert_eq!(TABLE_WALK.describe(), "forbidden page table walk");
    assert_eq!(FETCH_FROM_WINDOW.describe(), "forbidden instruction fetch");
    assert_eq!(Syndrome(0xf200_0001).describe(), "breakpoint instruction");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4096,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_trap_returns_to_el1_with_interrupts_masked(esr: u64, pstate: u64, sctlr: u64) {
        if let Trap::HiddenRegister(Some(target)) = Syndrome(esr).trap() {
            prop_assert!(target < 32);
        }
        prop_assert_eq!(deliver(Syndrome(esr), pstate, sctlr).pstate & 0x3ff, 0x3c5);
    }

    #[test]
    fn any_report_is_one_short_printable_line(kind in 0..3_u64, esr: u64, pc: u64, address: u64) {
        let text = Fault::reported([kind, esr, pc, address]).to_string();
        prop_assert!(text.len() < 128 && text.bytes().all(|byte| matches!(byte, b' '..=b'~')));
    }
}
