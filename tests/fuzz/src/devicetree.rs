//! The firmware's tree is read, and Linux's is made from it as the loader does it.

use lull_abi::{BLOCK, Kind, Region, VmSet};
use lull_bundle::{Devices, TeeEntry};
use lull_devices::pci::Bus;
use lull_devicetree::{Chosen, Hardware, Tree, find_console, linux_tree};

use crate::ownership;

const CHOSEN: Chosen =
    Chosen { cmdline: "quiet", initrd: Region::new(0, 0), seeds: None, event_log: None };
const ECHO: TeeEntry = TeeEntry {
    name: "echo",
    kind: Kind::Native,
    memory: BLOCK,
    address: None,
    callers: VmSet(1),
    shared_memory: Some(BLOCK),
    watchdog_ms: Some(1),
    role: lull_bundle::Role::Ordinary,
    linux: None,
    image: &[0],
};
const TEES: &[TeeEntry] = &[ECHO, TeeEntry { name: "optee", kind: Kind::Optee, ..ECHO }];

/// `input` is the flattened tree.
pub fn check(input: &[u8]) {
    let Ok(firmware) = Tree::parse(input) else { return };
    assert_eq!(Tree::parse(&firmware.flatten()).as_ref(), Ok(&firmware));
    find_console(&firmware);
    let Ok(hardware) = Hardware::read(&firmware, None) else { return };

    let (ram, occupied) = (hardware.ram.clone(), hardware.reserved.clone());
    let memory = lull_plan::Machine { ram, occupied, small_pages: false };
    let Ok(plan) = lull_plan::plan(&memory, TEES) else { return };
    ownership::assert_divides(&plan, &memory.ram, TEES);
    assert_eq!(plan.tee_memory().without(&hardware.reserved), plan.tee_memory());

    let pci = hardware.pci.clone().map(|host| Bus { host, functions: Vec::new() });
    let machine = hardware.machine(Vec::new(), pci);
    let Ok(io) = lull_devices::assign(&machine, TEES, &Devices::default()) else { return };
    let blob = linux_tree(&firmware, &hardware, &io, &plan, TEES, CHOSEN).flatten();
    assert_eq!(memory_in(&Tree::parse(&blob).unwrap()), plan.linux);
}

/// Reads the memory nodes as Linux does, which takes the low 64 bits of each number.
fn memory_in(Tree { root, .. }: &Tree) -> lull_plan::RegionSet {
    let cells = |name, default| root.cell(name, 0).unwrap_or(default) as usize;
    let (address_cells, size_cells) = (cells("#address-cells", 2), cells("#size-cells", 1));
    let number = |cells: &[u32]| cells.iter().fold(0, |high, &low| high << 32 | u64::from(low));
    let region = |entry: &[u32]| {
        let (start, size) = entry.split_at(address_cells);
        Region::new(number(start), number(size))
    };
    let nodes = root.children.iter().filter(|node| node.has_string("device_type", "memory"));
    let cells: Vec<u32> = nodes.flat_map(|node| node.cells("reg")).collect();
    cells.chunks_exact(address_cells + size_cells).map(region).collect()
}
