//! What becomes of Linux's firmware calls. The numbers are those of PSCI and SMCCC.

use lull_policy::firmware::{Action, Cores, LinuxEntry, decide};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const EL2: u64 = 0xbfe0_0000;
const MPIDRS: [u64; 8] = [0, 1, 2, 3, 0x100, 0x101, 0x102, 0x103];
const CORES: Cores =
    Cores { mpidrs: &MPIDRS, current: 6, dedicated: 0, el2_entry: EL2, has_smmu: false };
const NOT_SUPPORTED: Action = Action::Return(-1);
const INVALID_PARAMETERS: Action = Action::Return(-2);
const JUNK: u64 = 0xdead_beef << 32;

fn power_up(core: usize, pc: u64, context: u64, call: [u64; 4]) -> Action {
    Action::PowerUpViaEl2 { core, entry: LinuxEntry { pc, context }, call }
}

#[test]
fn cpu_on_starts_a_core_of_the_second_cluster_at_el2() {
    let expected = power_up(5, 1 << 32, 77, [0xc400_0003, 0x101, EL2, 0]);
    assert_eq!(decide([0xc400_0003, 0x101, 1 << 32, 77], CORES), expected);
}

#[test]
fn an_mpidr_that_is_not_listed_is_refused() {
    for mpidr in [4, 0x104, 1 << 31, 1 << 32, u64::MAX] {
        assert_eq!(decide([0xc400_0003, mpidr, 0, 0], CORES), INVALID_PARAMETERS);
        assert_eq!(decide([0xc400_0004, mpidr, 0, 0], CORES), INVALID_PARAMETERS);
    }
}

#[test]
fn a_dedicated_core_is_found_by_its_mpidr_and_denied() {
    let cores = Cores { dedicated: 1 << 5, ..CORES };
    for function in [0x8400_0003, 0xc400_0003, 0xc400_0004] {
        assert_eq!(decide([function, 0x101, 0, 0], cores), Action::Return(-3));
        assert_eq!(decide([function, 1, 0, 0], cores), decide([function, 1, 0, 0], CORES));
    }
}

#[test]
fn a_32_bit_call_ignores_the_upper_halves_and_is_widened() {
    let call = [0x8400_0003, 0x100, 0x8000, 9].map(|register| register | JUNK);
    assert_eq!(decide(call, CORES), power_up(4, 0x8000, 9, [0xc400_0003, 0x100, EL2, 0]));
}

#[test]
fn a_suspended_core_wakes_at_el2() {
    let cpu = power_up(6, 0x8000, 9, [0xc400_0001, 0x1_0000, EL2, 0]);
    assert_eq!(decide([0xc400_0001, 0x1_0000, 0x8000, 9], CORES), cpu);
    let system = power_up(6, 0x8000, 9, [0xc400_000e, EL2, 0, 0]);
    assert_eq!(decide([0xc400_000e, 0x8000, 9, JUNK], CORES), system);
}

#[test]
fn a_machine_with_an_smmu_is_not_suspended_as_a_whole() {
    let cores = Cores { has_smmu: true, ..CORES };
    for function in [0x8400_000e, 0xc400_000e] {
        assert_eq!(decide([function, 0x8000, 9, 0], cores), NOT_SUPPORTED);
        assert_eq!(decide([0x8400_000a, function, 0, 0], cores), NOT_SUPPORTED);
    }
}

#[test]
fn affinity_info_is_only_for_single_cores() {
    let expected = Action::Forward([0xc400_0004, 0x103, 0, 0]);
    assert_eq!(decide([0xc400_0004, 0x103, 0, JUNK], CORES), expected);
    assert_eq!(decide([0xc400_0004, 0x103, 1, 0], CORES), INVALID_PARAMETERS);
}

#[test]
fn power_off_and_reset_scrub_first() {
    for function in [0x8400_0008, 0x8400_0009] {
        assert_eq!(decide([function, 1, 2, 3], CORES), Action::ScrubThen([function, 0, 0, 0]));
    }
}

#[test]
fn versions_and_features_are_answered() {
    assert_eq!(decide([0x8000_0000, 0, 0, 0], CORES), Action::Return(0x1_0001));
    assert_eq!(decide([0x8400_0000, 0, 0, 0], CORES), Action::Return(0x1_0000));
    assert_eq!(decide([0x8400_000a, 0xc400_0003, 0, 0], CORES), Action::Return(0));
    let ask_firmware = Action::Forward([0x8400_000a, 0xc400_0001, 0, 0]);
    assert_eq!(decide([0x8400_000a, 0x8400_0001, 0, 0], CORES), ask_firmware);
}

#[test]
fn other_calls_are_neither_made_nor_advertised() {
    let (migrate, default_suspend, reset2) = (0xc400_0005, 0xc400_000c, 0xc400_0012);
    let (mem_protect, wide_reset, sip) = (0x8400_0013, 0xc400_0009, 0xc200_0001);
    for function in [0, migrate, default_suspend, reset2, mem_protect, wide_reset, sip] {
        assert_eq!(decide([function, 0, 0, 0], CORES), NOT_SUPPORTED);
        assert_eq!(decide([0x8400_000a, function, 0, 0], CORES), NOT_SUPPORTED);
        assert_eq!(decide([0x8000_0001, function, 0, 0], CORES), NOT_SUPPORTED);
    }
}

#[test]
fn the_spectre_workaround_is_used_only_where_firmware_offers_it() {
    let firmware = |knows_version: i32, version: i32, offer: i32| {
        lull_policy::firmware::has_spectre_v2_workaround(|function, about| {
            match (function, about) {
                (0x8400_000a, 0x8000_0000) => knows_version,
                (0x8000_0000, _) => version,
                (0x8000_0001, 0x8000_8000) => offer,
                other => panic!("unexpected call {other:x?}"),
            }
        })
    };
    assert!(firmware(0, 0x1_0002, 0));
    assert!(!firmware(0, 0x1_0002, 1), "this core is not affected");
    assert!(!firmware(0, 0x1_0002, -1));
    assert!(!firmware(0, 0x1_0000, 0));
    assert!(!firmware(-1, 0x1_0002, 0));
}

fn any_register() -> impl Strategy<Value = u64> {
    prop_oneof![
        0x8400_0000..0x8400_0020_u64,
        0xc400_0000..0xc400_0020_u64,
        prop::sample::select(&[0x8000_0001_u64, 0x8000_8000, 0x8000_7fff, 0x8000_3fff][..]),
        prop::sample::select(&MPIDRS[..]),
        any::<u64>(),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2048,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_address_of_linuxs_reaches_the_firmware(call in prop::array::uniform4(any_register())) {
        let allowed = match decide(call, CORES) {
            Action::Return(_) => true,
            Action::PowerUpViaEl2 { core, call, .. } => match call {
                [0xc400_0003, mpidr, EL2, 0] => mpidr == MPIDRS[core],
                [0xc400_0001, _, EL2, 0] | [0xc400_000e, EL2, 0, 0] => core == 6,
                _ => false,
            },
            Action::ScrubThen(call) => matches!(call, [0x8400_0008 | 0x8400_0009, 0, 0, 0]),
            Action::Forward(call) => match call {
                [0x8400_0002 | 0x8000_8000 | 0x8000_3fff, 0, 0, 0]
                | [0x8000_0001, 0x8000_8000 | 0x8000_3fff, 0, 0]
                | [0x8400_000a, 0xc400_0001 | 0xc400_000e, 0, 0] => true,
                [0xc400_0004, mpidr, 0, 0] => MPIDRS.contains(&mpidr),
                _ => false,
            },
        };
        prop_assert!(allowed, "{:x?}", decide(call, CORES));
    }
}
