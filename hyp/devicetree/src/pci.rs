//! The node of a generic PCI host bridge at the top of the tree, and the SMMUs in front of any device.

use crate::Node;
use crate::bus::Bus;
use crate::hardware::{FIRST_SHARED_INTERRUPT, GIC_V2, GIC_V3, REACH, interrupt_cells};
use crate::listed::walk;
use alloc::vec::Vec;
use lull_abi::Region;
use lull_devices::pci::Host;

pub(crate) const HOST: &[&str] = &["pci-host-ecam-generic"];
const SMMU: &[&str] = &["arm,smmu-v3"];

/// An entry of `ranges`: the kind of space, a PCI address, a physical address and a size.
const RANGE_CELLS: usize = 7;
const SPACE: u32 = 0b11 << 24;
pub(crate) const MEMORY_32: u32 = 0b10 << 24;
const SLOT_SHIFT: u32 = 11;
const ALL_FUNCTIONS: u32 = 0x1_0000;

pub(crate) fn host_node(root: &Node) -> Option<&Node> {
    let mut hosts = root.children.iter().filter(|node| node.is_any_of(HOST) && node.is_enabled());
    // A second bridge would do DMA that Lull knows nothing of.
    hosts
        .next()
        .filter(|node| node.cell("bus-range", 0).unwrap_or(0) == 0 && hosts.next().is_none())
}

fn wide(cells: &[u32]) -> u64 {
    cells.iter().fold(0, |number, &cell| number << 32 | u64::from(cell))
}

/// The window that an entry of `ranges` describes, if it is 32-bit memory that is not translated.
fn memory_window(entry: &[u32]) -> Option<Region> {
    let start = wide(&entry[1..3]);
    let is_plain = entry[0] & SPACE == MEMORY_32 && start == wide(&entry[3..5]);
    is_plain.then(|| Region::new(start, wide(&entry[5..])))
}

pub(crate) fn read_host(root: &Node) -> Option<Host> {
    let node = host_node(root)?;
    Some(Host {
        config: *Bus::root(root).registers(node).first()?,
        memory: node.cells("ranges").chunks_exact(RANGE_CELLS).find_map(memory_window)?,
        interrupts: core::array::from_fn(|slot| {
            core::array::from_fn(|pin| read_interrupt(root, node, slot as u32, pin as u32 + 1))
        }),
        is_confined: false,
    })
}

/// An entry of `interrupt-map` is a PCI address, a pin, the GIC, an address there, an interrupt.
fn read_interrupt(root: &Node, host: &Node, slot: u32, pin: u32) -> Option<u32> {
    let (gic, _) = Bus::root(root).find(root, &[GIC_V2, GIC_V3].concat())?;
    let interrupt = 5 + gic.cell("#address-cells", 0).unwrap_or(0) as usize;
    let mask = host.cells("interrupt-map-mask");
    let wanted = [(slot << SLOT_SHIFT) & mask.first()?, pin & mask.get(3)?];
    let map = host.cells("interrupt-map");
    let mut entries = map.chunks_exact(interrupt + interrupt_cells(root));
    entries.find(|entry| [entry[0], entry[3]] == wanted)?[interrupt + 1]
        .checked_add(FIRST_SHARED_INTERRUPT)
}

/// The phandle of the IOMMU that `node`'s DMA goes through.
pub(crate) fn iommu_of(node: &Node) -> Option<u32> {
    node.cell("iommus", 0).or(node.cell("iommu-map", 1))
}

fn clients(root: &Node, smmu: u32) -> usize {
    let mut count = 0;
    walk(root, &Bus::root(root), &mut |node, _| {
        count += usize::from(node.is_enabled() && iommu_of(node) == Some(smmu));
    });
    count
}

/// The phandle and the registers of each enabled SMMUv3 that has a device behind it.
pub(crate) fn smmus(root: &Node) -> Vec<(u32, Region)> {
    let mut found = Vec::new();
    walk(root, &Bus::root(root), &mut |node, bus| {
        if node.is_enabled() && node.is_any_of(SMMU) {
            found.extend(node.cell("phandle", 0).zip(bus.registers(node).first().copied()));
        }
    });
    found.retain(|&(phandle, registers)| clients(root, phandle) > 0 && REACH.contains(registers));
    found
}

/// The SMMU that has the generic bridge's functions as its streams, by their numbers, and no others.
pub(crate) fn read_smmu(root: &Node) -> Option<Region> {
    let map = host_node(root)?.cells("iommu-map");
    let is_its_own = |smmu: u32| map == [0, smmu, 0, ALL_FUNCTIONS] && clients(root, smmu) == 1;
    smmus(root).into_iter().find(|&(smmu, _)| is_its_own(smmu)).map(|(_, registers)| registers)
}

/// Where the cores see the bus of any PCI host bridge that is on `bus`. Another node has no windows.
pub(crate) fn windows(node: &Node, bus: &Bus) -> Vec<Region> {
    const PCI_ADDRESS_CELLS: usize = 3;
    if node.cell("#address-cells", 0) != Some(PCI_ADDRESS_CELLS as u32) {
        return Vec::new();
    }
    let cells = node.cells("ranges");
    let window = |entry: &[u32]| {
        let (start, size) = entry[PCI_ADDRESS_CELLS..].split_at(bus.address_cells);
        Some(Region::new(bus.translate(wide(start))?, wide(size)))
    };
    cells.chunks_exact(PCI_ADDRESS_CELLS + bus.address_cells + 2).filter_map(window).collect()
}

/// The host bridge's `ranges`, with its 32-bit window cut down to its larger side of `reserved`.
pub(crate) fn ranges_beside(host: &Node, reserved: Region) -> Vec<u8> {
    let mut cells = host.cells("ranges");
    for entry in cells.chunks_exact_mut(RANGE_CELLS) {
        if let Some(window) = memory_window(entry).filter(|window| window.overlaps(reserved)) {
            let before = Region::between(window.start, reserved.start);
            let after = Region::between(reserved.end(), window.end());
            let rest = if before.size > after.size { before } else { after };
            let numbers = [rest.start, rest.start, rest.size];
            let halves = numbers.map(|number| [(number >> 32) as u32, number as u32]);
            entry[1..].copy_from_slice(halves.as_flattened());
        }
    }
    cells.into_iter().flat_map(u32::to_be_bytes).collect()
}
