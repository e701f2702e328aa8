//! What every plan promises, and each way that planning fails.

use lull_abi::{BLOCK, Kind, MIB, PAGE, Region, VmId, VmSet, layout};
use lull_bundle::TeeEntry;
use lull_plan::{Error, MIN_LINUX_MEMORY, Machine, Plan, RegionSet, plan};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const GIB: u64 = 1024 * MIB;
const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
static IMAGE: [u8; MIB as usize] = [0; MIB as usize];

fn native(name: &'static str, memory: u64, address: Option<u64>) -> TeeEntry<'static> {
    let (kind, callers, image) = (Kind::Native, VmSet(1), &IMAGE[..1]);
    TeeEntry {
        name,
        kind,
        memory,
        address,
        callers,
        shared_memory: None,
        watchdog_ms: None,
        role: lull_bundle::Role::Ordinary,
        image,
        linux: None,
    }
}

fn machine(start: u64, size: u64) -> Machine {
    Machine {
        ram: [Region::new(start, size)].into_iter().collect(),
        occupied: [Region::new(start, 64 * MIB)].into_iter().collect(),
        small_pages: false,
    }
}

/// Banks of RAM and holes in them, none of them aligned to blocks.
fn any_machine() -> impl Strategy<Value = Machine> {
    let regions = |most: u64, count| {
        let region = (0..3 * GIB / PAGE, 1..most / PAGE);
        vec(region.prop_map(|(start, size)| Region::new(start * PAGE, size * PAGE)), count)
    };
    (regions(2 * GIB, 1..4), regions(100 * MIB, 0..5)).prop_map(|(ram, occupied)| Machine {
        ram: ram.into_iter().collect(),
        occupied: occupied.into_iter().collect(),
        small_pages: false,
    })
}

fn any_tees() -> impl Strategy<Value = Vec<TeeEntry<'static>>> {
    let address = proptest::option::weighted(0.25, (0..3 * GIB / BLOCK).prop_map(|n| n * BLOCK));
    let shared = proptest::option::weighted(0.2, (1..16_u64).prop_map(|n| n * BLOCK));
    let tee = (1..32_u64, address, shared, 0..128_u64, 1..IMAGE.len());
    vec(tee, 0..=NAMES.len()).prop_map(|tees| {
        let build = |(name, (blocks, address, shared, callers, length))| {
            let tee = TeeEntry { image: &IMAGE[..length], ..native(name, blocks * BLOCK, address) };
            match shared {
                shared_memory @ Some(_) => TeeEntry { kind: Kind::Optee, shared_memory, ..tee },
                None => TeeEntry { callers: VmSet(callers), ..tee },
            }
        };
        NAMES.into_iter().zip(tees).map(build).collect()
    })
}

fn planned() -> impl Strategy<Value = (Machine, Vec<TeeEntry<'static>>, Plan)> {
    (any_machine(), any_tees()).prop_filter_map("does not fit", |(machine, tees)| {
        plan(&machine, &tees).ok().map(|plan| (machine, tees, plan))
    })
}

/// All that Linux does not own alone.
fn protected(plan: &Plan) -> Vec<Region> {
    let tees = plan.tees.iter().map(|tee| tee.memory);
    let windows = plan.windows.iter().map(|window| window.memory);
    [plan.hypervisor, plan.images].into_iter().chain(tees).chain(windows).collect()
}

fn are_disjoint(regions: &[Region]) -> bool {
    let overlaps_earlier = |n: usize| regions[..n].iter().any(|other| other.overlaps(regions[n]));
    !(0..regions.len()).any(overlaps_earlier)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn each_address_of_ram_has_exactly_one_owner((machine, _, plan) in planned()) {
        let all: Vec<Region> = protected(&plan).into_iter().chain(plan.linux.iter()).collect();
        prop_assert!(are_disjoint(&all));
        prop_assert_eq!(all.into_iter().collect::<RegionSet>(), machine.ram);
    }

    #[test]
    fn protected_memory_is_whole_blocks_clear_of_holes((machine, _, plan) in planned()) {
        for region in protected(&plan) {
            prop_assert!(region.start.is_multiple_of(BLOCK) && region.size.is_multiple_of(BLOCK));
            prop_assert!(machine.occupied.iter().all(|hole| !hole.overlaps(region)));
        }
        prop_assert!(plan.linux.without(&machine.occupied).size() >= MIN_LINUX_MEMORY);
    }

    #[test]
    fn each_tee_gets_what_it_asks_for((_, tees, plan) in planned()) {
        prop_assert_eq!(plan.tees.len(), tees.len());
        let mut copies = Vec::new();
        for (tee, place) in tees.iter().zip(&plan.tees) {
            prop_assert_eq!(place.memory.size, tee.memory);
            prop_assert!(tee.address.is_none_or(|address| address == place.memory.start));
            prop_assert_eq!(place.image.size, tee.image.len() as u64);
            prop_assert!(place.boot_info.is_multiple_of(PAGE));
            copies.extend([Region::new(place.boot_info, PAGE), place.image.rounded_out(PAGE)]);
        }
        prop_assert!(are_disjoint(&copies));
        prop_assert!(copies.iter().all(|&copy| plan.images.contains(copy)));
    }

    #[test]
    fn each_allowed_call_has_one_window((_, tees, plan) in planned()) {
        let mut expected = Vec::new();
        for (service, tee) in VmId::tees().zip(&tees) {
            let size = if tee.kind == Kind::Optee { tee.shared_memory.unwrap() } else { layout::WINDOW_SIZE };
            expected.extend(tee.callers.iter().map(|caller| (caller, service, size)));
        }
        let windows = plan.windows.iter().map(|w| (w.caller, w.service, w.memory.size));
        prop_assert_eq!(windows.collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_region_set_agrees_with_a_bitmap(
        members in vec((0..32_u64, 0..32_u64), 0..5),
        holes in vec((0..32_u64, 0..8_u64), 0..5),
    ) {
        let set = |list: &[(u64, u64)]| -> RegionSet {
            list.iter().map(|&(start, size)| Region::new(start, size)).collect()
        };
        let bits = |list: &[(u64, u64)]| {
            list.iter().fold(0_u64, |bits, (start, size)| bits | ((1 << size) - 1) << start)
        };
        let rest = set(&members).without(&set(&holes));
        let expected = bits(&members) & !bits(&holes);
        prop_assert_eq!(rest.size(), u64::from(expected.count_ones()));
        for address in 0..64 {
            prop_assert_eq!(rest.contains(Region::new(address, 1)), expected >> address & 1 == 1);
        }
    }
}

#[test]
fn everything_but_linux_is_packed_at_the_top() {
    let plan = plan(&machine(GIB, GIB), &[native("a", 4 * MIB, None)]).unwrap();
    assert_eq!(plan.hypervisor, Region::new(0x7fe0_0000, BLOCK));
    assert_eq!(plan.images, Region::new(0x7fc0_0000, BLOCK));
    assert_eq!(plan.windows[0].memory, Region::new(0x7fa0_0000, BLOCK));
    assert_eq!(plan.tees[0].memory, Region::new(0x7f60_0000, 4 * MIB));
    assert_eq!(plan.linux.iter().collect::<Vec<_>>(), [Region::between(GIB, 0x7f60_0000)]);
}

#[test]
fn where_ram_starts_at_zero_the_hypervisor_stays_in_the_first_gib() {
    for size in [GIB, 2 * GIB, 8 * GIB] {
        let plan = plan(&machine(0, size), &[native("a", 4 * MIB, None)]).unwrap();
        assert_eq!(plan.hypervisor, Region::between(GIB - BLOCK, GIB));
        assert!(plan.tees[0].memory.start > size - 16 * MIB);
    }
    let fills_it = native("a", GIB - 64 * MIB, Some(64 * MIB));
    assert_eq!(plan(&machine(0, 2 * GIB), &[fills_it]), Err(Error::NoRoomForHypervisor));
}

#[test]
fn a_bad_fixed_address_is_named() {
    let at = |address| {
        let tees = [native("a", 4 * MIB, Some(0x7000_0000)), native("b", 4 * MIB, Some(address))];
        plan(&machine(GIB, GIB), &tees).err()
    };
    assert!(matches!(at(0x6010_0000), Some(Error::Misaligned { tee, .. }) if tee == "b"));
    assert!(matches!(at(0x7fe0_0000), Some(Error::OutsideRam { .. })));
    assert!(matches!(at(u64::MAX - BLOCK + 1), Some(Error::OutsideRam { .. })));
    assert!(matches!(at(0x43e0_0000), Some(Error::Occupied { .. })));
    assert!(matches!(at(0x6fe0_0000), Some(Error::Overlap { other, .. }) if other == "a"));
    assert_eq!([at(0x4400_0000), at(0x7040_0000), at(0x7fc0_0000)], [None, None, None]);
}

#[test]
fn a_small_machine_is_refused() {
    let with =
        |ram, memory| plan(&machine(GIB, ram * MIB), &[native("a", memory * MIB, None)]).err();
    let no_room = Error::NoRoom { tee: "a".into(), size: 256 * MIB, largest: 186 * MIB };
    assert_eq!(with(64, 2), Some(Error::NoRoomForHypervisor));
    assert_eq!(with(256, 256), Some(no_room));
    assert_eq!(with(256, 60), Some(Error::LinuxTooSmall { left: 126 * MIB }));
    assert_eq!(with(256, 58), None);
}

#[test]
fn optees_shared_memory_must_lie_above_its_own() {
    let optee = TeeEntry {
        kind: Kind::Optee,
        shared_memory: Some(256 * MIB),
        ..native("a", 300 * MIB, None)
    };
    let error = plan(&machine(0, 512 * MIB), &[optee]).unwrap_err();
    assert!(matches!(error, Error::SharedMemoryTooLow { .. }), "{error}");
    assert!(plan(&machine(0, GIB), &[optee]).is_ok());
}
