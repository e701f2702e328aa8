//! Random boards and systems, judged by their finished stage-2 and SMMU tables.

#[expect(dead_code, reason = "this test makes its own assignments")]
mod common;

use common::*;
use lull_abi::{BLOCK, Kind, PAGE, Region, VmId, layout};
use lull_boards::{BOARDS, Board};
use lull_bundle::{Assignment, Devices, IsolatedLinux, TeeEntry, Watch};
use lull_devices::pci::{self, Function};
use lull_devices::{Machine, assign, build_dma_tables};
use lull_paging::{Access, Mapping, Pool, Regime, Root, Table};
use lull_plan::{Grant, Io, Plan, RegionSet};
use lull_smmu::{BLOCKED, TRANSLATED};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

/// What the hypervisor's memory must keep for the runtime.
const RUNTIME_MEMORY: u64 = BLOCK / 2;

fn leaves(pool: &Pool, root: Root) -> Vec<Mapping> {
    let mut leaves = Vec::new();
    pool.walk(root, &mut |leaf| leaves.push(leaf));
    leaves
}

/// The physical addresses that `leaves` lead to with an access that is `wanted`.
fn reach(leaves: &[Mapping], wanted: impl Fn(Access) -> bool) -> RegionSet {
    let chosen = leaves.iter().filter(|leaf| wanted(leaf.access.unwrap()));
    chosen.map(|leaf| Region::new(leaf.to, leaf.from.size)).collect()
}

fn common_part(one: &RegionSet, other: &RegionSet) -> RegionSet {
    one.without(&one.without(other))
}

fn check_cpus(machine: &Machine, plan: &Plan, wanted: &Devices, spaces: &[Vec<Mapping>]) {
    let any = |_| true;
    let forbidden: RegionSet =
        machine.board.hidden_memory.iter().copied().chain([plan.hypervisor]).collect();
    for (one, mine) in VmId::all().zip(spaces) {
        assert_eq!(common_part(&reach(mine, any), &forbidden).size(), 0, "{one:?}");
        for (other, theirs) in VmId::all().zip(spaces).take(one.index()) {
            let windows = plan
                .windows
                .iter()
                .filter(|window| (window.caller, window.service) == (other, one));
            let reported = wanted
                .watches
                .iter()
                .filter(|watch| other == VmId::LINUX && watch.watcher() == Some(one));
            let shown: RegionSet =
                reported.map(|watch| registers(machine.board, watch).rounded_out(PAGE)).collect();
            let declared = shown.iter().chain(windows.map(|window| window.memory)).collect();
            assert_eq!(
                common_part(&reach(mine, any), &reach(theirs, any)),
                declared,
                "{one:?} {other:?}"
            );
            assert_eq!(
                common_part(&reach(mine, |access| access != Access::ReadOnlyDevice), &shown).size(),
                0
            );
        }
    }
    for leaf in
        spaces[0].iter().filter(|leaf| leaf.access == Some(Access::Ram) && leaf.from.size != BLOCK)
    {
        assert!(!machine.ram.contains(leaf.from.rounded_out(BLOCK)), "{leaf:?} is by no hole");
    }
}

fn registers(board: &Board, watch: &Watch) -> Region {
    board.devices.iter().find(|device| name(device.name) == watch.device).unwrap().registers
}

/// Linux can write no watched register, no LPI register, and nothing that moves a TEE's device.
fn check_linux_cannot_write(machine: &Machine, io: &Io, wanted: &Devices, linux: &[Mapping]) {
    let watched = wanted.watches.iter().map(|watch| {
        Region::new(registers(machine.board, watch).start + u64::from(watch.offset), 4)
    });
    let lpis = machine.gic.redistributors.iter().map(|&base| Region::new(base, PAGE));
    let has_pci = io.devices.iter().any(|device| device.info.pci_id != [0; 2]);
    let protected = watched.chain(lpis).chain(has_pci.then(|| host().config)).collect();
    assert_eq!(
        common_part(&reach(linux, |access| access != Access::ReadOnlyDevice), &protected).size(),
        0
    );
}

/// Two native TEEs and an isolated Linux.
fn system() -> [TeeEntry<'static>; 3] {
    let [a, b, c] = tees();
    [a, b, TeeEntry { kind: Kind::Linux, linux: Some(IsolatedLinux::default()), ..c }]
}

fn check(machine: &Machine, wanted: &Devices, io: &Io) {
    let tees = system();
    let memory = lull_plan::Machine { ram: machine.ram.clone(), ..Default::default() };
    let plan = lull_plan::plan(&memory, &tees).unwrap();
    let mut tables = vec![Table::EMPTY; ((plan.hypervisor.size - RUNTIME_MEMORY) / PAGE) as usize];
    let mut pool = Pool::new(&mut tables, plan.hypervisor.start + RUNTIME_MEMORY);

    let others = VmId::tees().zip(&tees).map(|(id, tee)| plan.tee_grants(id, tee, io));
    let build = |grants: Vec<Grant>| {
        let root = pool.new_root(Regime::Stage2).unwrap();
        grants.iter().for_each(|grant| grant.map(&mut pool, root).unwrap());
        leaves(&pool, root)
    };
    let spaces: Vec<_> = [plan.linux_grants(io)].into_iter().chain(others).map(build).collect();
    check_cpus(machine, &plan, wanted, &spaces);
    check_linux_cannot_write(machine, io, wanted, &spaces[0]);

    let dma = build_dma_tables(&mut pool, &plan, io).unwrap();
    let words: Vec<u64> = pool.read(dma.streams).collect();
    for (id, entry) in words.chunks(8).enumerate() {
        let mut functions = machine.pci.iter().flat_map(|bus| &bus.functions);
        if !functions.any(|function| usize::from(function.id) == id) {
            assert_eq!(entry, [BLOCKED; 8]);
            continue;
        }
        let assigned = wanted.assignments.iter().find(|entry| entry.device == pci::name(id as u16));
        let owner = assigned.map_or(0, |entry| entry.owner as usize);
        assert_eq!(
            (entry[0], entry[2] as u16),
            (if owner == 0 { TRANSLATED } else { BLOCKED }, owner as u16)
        );
        let (_, root) = dma.roots.iter().find(|(_, root)| root.address() == entry[3]).unwrap();
        let seen = leaves(&pool, *root);
        let expected = match owner.checked_sub(1).map(|index| plan.tees[index].memory) {
            Some(memory) if owner == 3 => [memory].into_iter().collect(),
            Some(memory) => [Region::between(memory.end() - memory.size / 4, memory.end())]
                .into_iter()
                .collect(),
            None => plan.linux.clone(),
        };
        assert_eq!(reach(&seen, |_| true), expected);
        let start =
            if owner == 3 { layout::MEMORY } else { layout::dma_memory(tees[0].memory).start };
        assert!(owner == 0 || seen[0].from.start == start);
    }
}

fn any_functions() -> impl Strategy<Value = Vec<Function>> {
    let bar = prop_oneof![Just(0), (4..24_u32).prop_map(|order| 1_u64 << order)];
    let place = prop_oneof![4 => (1..32_u16).prop_map(|slot| slot << 3), 1 => 0..0x400_u16];
    let details = (prop::option::of(35..39_u32), prop::array::uniform6(bar));
    prop::collection::btree_map(place, details, 0..5).prop_map(|functions| {
        let function = |(id, (interrupt, bars))| Function {
            id,
            pci_id: [1, 1],
            interrupt,
            bars,
            ..Function::default()
        };
        functions.into_iter().map(function).collect()
    })
}

fn boards_with_devices() -> Vec<&'static Board> {
    BOARDS.iter().copied().filter(|board| !board.devices.is_empty()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_page_has_two_owners_that_the_manifest_did_not_declare(
        board in prop_oneof![Just(BOARDS[0]), select(boards_with_devices())],
        gibibytes in 1..3_u64,
        holes in prop::collection::vec((0..GIB / PAGE, 1..2000_u64), 0..3),
        functions in any_functions(),
        assignments in prop::collection::vec((any::<Index>(), 1..4_u32), 0..4),
        watches in prop::collection::vec((any::<Index>(), 0..0x40_u32, 0..3_u32), 0..3),
    ) {
        let mut machine = machine(board, gibibytes * GIB, functions);
        for (page, count) in holes {
            machine.ram.remove(Region::new(board.ram_start + page * PAGE, count * PAGE));
        }
        let on_pci = machine.pci.iter().flat_map(|bus| &bus.functions).map(|function| pci::name(function.id));
        let names: Vec<_> = board.devices.iter().map(|device| name(device.name)).chain(on_pci).collect();
        let watch = |&(device, word, watcher): &(Index, u32, u32)| {
            let device = name(device.get(board.devices).name);
            Watch { device, offset: 4 * word, size: 4, allowed_bits: 1, other_bits: 0, watcher: std::num::NonZeroU32::new(watcher) }
        };
        let wanted = Devices {
            assignments: assignments.iter().map(|&(device, owner)| Assignment { device: *device.get(&names), owner }).collect(),
            watches: watches.iter().map(watch).collect(),
        };
        let io = assign(&machine, &system(), &wanted);
        prop_assume!(io.is_ok());
        check(&machine, &wanted, &io.unwrap());
    }
}
