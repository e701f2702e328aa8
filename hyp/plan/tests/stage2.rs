//! What each VM can reach, read back from real stage-2 tables.

use lull_abi::{BLOCK, Kind, MAX_TEES, MIB, PAGE, Region, VmId, VmSet, layout};
use lull_bundle::{IsolatedLinux, TeeEntry};
use lull_paging::{Access, Mapping, Pool, Regime, Table};
use lull_plan::{Io, Machine, Plan, RegionSet, plan};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const GIB: u64 = 1024 * MIB;
/// What the hypervisor's memory must keep for the runtime, its logs, stacks and own tables.
const RUNTIME_MEMORY: u64 = BLOCK / 2;
const DEVICES: [Region; 3] = [
    Region::new(0x0900_0000, PAGE),
    Region::new(0x1000_0000, 0x2f00_0000),
    Region::new(512 * GIB, 512 * GIB),
];

fn native(memory: u64, callers: VmSet) -> TeeEntry<'static> {
    let (name, kind, image) = ("tee", Kind::Native, b"image");
    TeeEntry {
        name,
        kind,
        memory,
        address: None,
        callers,
        shared_memory: None,
        watchdog_ms: None,
        role: lull_bundle::Role::Ordinary,
        image,
        linux: None,
    }
}

/// Each VM's leaves, by its number.
fn build(plan: &Plan, tees: &[TeeEntry]) -> Vec<Vec<Mapping>> {
    let mut tables = vec![Table::EMPTY; ((plan.hypervisor.size - RUNTIME_MEMORY) / PAGE) as usize];
    let mut pool = Pool::new(&mut tables, plan.hypervisor.start + RUNTIME_MEMORY);
    let linux = plan.linux_grants(&Io { linux: DEVICES.into_iter().collect(), ..Io::default() });
    let others = VmId::tees().zip(tees).map(|(id, tee)| plan.tee_grants(id, tee, &Io::default()));
    let mut spaces = Vec::new();
    for grants in [linux].into_iter().chain(others) {
        let root = pool.new_root(Regime::Stage2).unwrap();
        for grant in grants {
            grant.map(&mut pool, root).unwrap();
        }
        let mut leaves = Vec::new();
        pool.walk(root, &mut |leaf| leaves.push(leaf));
        spaces.push(leaves);
    }
    spaces
}

fn target(leaf: &Mapping) -> Region {
    Region::new(leaf.to, leaf.from.size)
}

fn check_owners(plan: &Plan, spaces: &[Vec<Mapping>]) {
    let reach: Vec<RegionSet> =
        spaces.iter().map(|leaves| leaves.iter().map(target).collect()).collect();
    let copies = plan.tees.iter().map(|tee| tee.image);
    let hidden: RegionSet = copies.chain([plan.hypervisor]).collect();
    for (one, mine) in VmId::all().zip(&reach) {
        assert_eq!(mine.without(&hidden), *mine, "{one:?} reaches the hypervisor's memory");
        for (other, theirs) in VmId::all().zip(&reach).take(one.index()) {
            let declared = plan.windows.iter().filter(|window| {
                [(one, other), (other, one)].contains(&(window.caller, window.service))
            });
            let shared = mine.without(&mine.without(theirs));
            assert_eq!(shared, declared.map(|window| window.memory).collect(), "{one:?} {other:?}");
        }
    }
    let windows: RegionSet = plan.windows.iter().map(|window| window.memory).collect();
    for leaf in spaces.iter().flatten().filter(|leaf| windows.contains(target(leaf))) {
        assert_eq!(leaf.access, Some(Access::Data), "a window is executable");
    }
}

fn check_linux(plan: &Plan, machine: &Machine, leaves: &[Mapping]) {
    assert!(leaves.iter().all(|leaf| leaf.from.start == leaf.to));
    let with = |access| leaves.iter().filter(move |leaf| leaf.access == Some(access));
    assert_eq!(with(Access::Ram).map(target).collect::<RegionSet>(), plan.linux);
    assert!(with(Access::Device).map(target).collect::<RegionSet>().iter().eq(DEVICES));
    for leaf in with(Access::Ram).filter(|leaf| leaf.from.size != BLOCK) {
        assert!(!machine.ram.contains(leaf.from.rounded_out(BLOCK)), "{leaf:?} is by no hole");
    }
}

fn check_tee(plan: &Plan, id: VmId, tee: &TeeEntry, leaves: &[Mapping]) {
    let translate = |address| {
        let leaf = leaves.iter().find(|leaf| leaf.from.start == address).unwrap();
        (leaf.to, leaf.access.unwrap())
    };
    let place = plan.tees[id.index() - 1];
    assert_eq!(translate(layout::BOOT_INFO), (place.boot_info, Access::ReadOnly));
    assert_eq!(translate(layout::MEMORY), (place.memory.start, Access::Ram));
    let mut size = PAGE + tee.memory;
    for window in &plan.windows {
        let address = match tee.kind {
            Kind::Optee if window.service == id => window.memory.start,
            _ if window.service == id => layout::window_from(window.caller),
            _ if window.caller == id => layout::window_to(window.service),
            _ => continue,
        };
        assert_eq!(translate(address), (window.memory.start, Access::Data));
        size += window.memory.size;
    }
    assert_eq!(leaves.iter().map(|leaf| leaf.from.size).sum::<u64>(), size);
    let scrubbed = plan.tee_memory();
    assert!(leaves.iter().all(|leaf| scrubbed.contains(target(leaf))));
}

fn check(machine: &Machine, tees: &[TeeEntry]) {
    let plan = plan(machine, tees).unwrap();
    assert_eq!(plan.hypervisor.size, BLOCK);
    let spaces = build(&plan, tees);
    check_owners(&plan, &spaces);
    check_linux(&plan, machine, &spaces[0]);
    for (id, tee) in VmId::tees().zip(tees) {
        check_tee(&plan, id, tee, &spaces[id.index()]);
    }
}

fn machine(size: u64, holes: impl IntoIterator<Item = Region>) -> Machine {
    let ram: RegionSet = [Region::new(GIB, size)].into_iter().collect();
    Machine {
        ram: ram.without(&holes.into_iter().collect()),
        occupied: [Region::new(GIB, 64 * MIB)].into_iter().collect(),
        small_pages: false,
    }
}

#[test]
fn the_most_tees_on_16_gib_fit_in_one_block_for_the_hypervisor() {
    let mut tees = vec![native(BLOCK, VmSet(0b1)); MAX_TEES];
    tees[0].callers = VmId::all().filter(|id| id.number() != 1).collect();
    check(&machine(16 * GIB, []), &tees);
}

#[test]
fn isolated_linuxes_share_a_kernels_copy_that_none_of_them_reaches() {
    let linux = |kernel: &'static [u8]| TeeEntry {
        kind: Kind::Linux,
        image: kernel,
        linux: Some(IsolatedLinux { initrd: &[1; 5000], ..IsolatedLinux::default() }),
        ..native(4 * BLOCK, VmSet(1))
    };
    let tees = [linux(b"image"), native(BLOCK, VmSet(1)), linux(b"other"), linux(b"image")];
    check(&machine(GIB, []), &tees);

    let plan = plan(&machine(GIB, []), &tees).unwrap();
    assert_eq!(plan.tees[3].image, plan.tees[0].image);
    let kernels = plan.tees[..3].iter().map(|tee| tee.image);
    let others = plan.tees.iter().filter_map(|tee| tee.linux);
    let copies: Vec<Region> = kernels
        .chain(others.flat_map(|copies| [copies.pci_functions, copies.tree, copies.initrd]))
        .collect();
    let all: RegionSet = copies.iter().copied().collect();
    assert_eq!(all.size(), copies.iter().map(|copy| copy.size).sum::<u64>(), "two overlap");
    assert!(copies.iter().all(|&copy| plan.images.contains(copy)));
}

#[test]
fn small_pages_split_linuxs_ram_alone_and_get_room_for_their_tables() {
    let tees = [native(2 * BLOCK, VmSet(1))];
    for (ram, blocks) in [(256 * MIB, 2), (GIB, 2), (GIB + BLOCK, 3), (3 * GIB, 4)] {
        let plan = plan(&Machine { small_pages: true, ..machine(ram, []) }, &tees).unwrap();
        assert_eq!(plan.hypervisor.size, blocks * BLOCK);
        let spaces = build(&plan, &tees);
        let sizes_of_ram = |leaves: &[Mapping]| -> Vec<u64> {
            let ram = leaves.iter().filter(|leaf| leaf.access == Some(Access::Ram));
            ram.map(|leaf| leaf.from.size).collect()
        };
        assert!(sizes_of_ram(&spaces[0]) == vec![PAGE; (plan.linux.size() / PAGE) as usize]);
        assert_eq!(sizes_of_ram(&spaces[1]), [BLOCK; 2]);
        check_owners(&plan, &spaces);
    }
}

/// Callers are those that a bundle allows.
fn any_tees() -> impl Strategy<Value = Vec<TeeEntry<'static>>> {
    prop::collection::vec((1..16_u64, any::<u64>(), prop::bool::weighted(0.2)), 0..7).prop_map(
        |specs| {
            let natives = VmId::tees().zip(&specs).filter(|(_, (.., optee))| !optee);
            let natives: VmSet = natives.map(|(id, _)| id).chain([VmId::LINUX]).collect();
            let tee = |(id, &(blocks, callers, optee)): (VmId, &(u64, u64, bool))| {
                let tee = native(blocks * BLOCK, VmSet(callers & natives.0 & !(1 << id.number())));
                if optee {
                    TeeEntry {
                        kind: Kind::Optee,
                        callers: VmSet(1),
                        shared_memory: Some(2 * BLOCK),
                        ..tee
                    }
                } else {
                    tee
                }
            };
            VmId::tees().zip(&specs).map(tee).collect()
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn each_vm_reaches_what_it_owns_and_no_more(
        holes in prop::collection::vec((0..GIB / PAGE, 1..2000_u64), 0..5),
        tees in any_tees(),
    ) {
        let hole = |(page, count)| Region::new(GIB + page * PAGE, count * PAGE);
        check(&machine(GIB, holes.into_iter().map(hole)), &tees);
    }
}
