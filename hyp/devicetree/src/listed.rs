//! What a machine with no board file gives Linux: all that its tree lists, less what is known to be unsafe.

use crate::bus::Bus;
use crate::hardware::{FIRST_SHARED_INTERRUPT, GIC_V2, GIC_V3, REACH, is_memory};
use crate::{Node, pci};
use alloc::{collections::BTreeSet, vec::Vec};
use lull_abi::{MAX_LINUX_VMS, PAGE, Region};
use lull_devices::Listed;
use lull_plan::RegionSet;

/// Starts of `compatible` strings. Debug and trace see every core's registers, and the others read
/// and write memory past any SMMU. QEMU's fw_cfg may also hold a secret.
const UNSAFE: &[&str] =
    &["arm,coresight-", "arm,gic-v3-its", "arm,mmu-", "arm,smmu-", "qemu,fw-cfg-mmio"];
/// Starts of the names under `/reserved-memory` by which trees mark the secure world's RAM.
const SECURE_WORLD: &[&str] =
    &["atf", "bl31", "optee", "psci", "secmon", "tf-a", "tfa", "trustzone"];
const INTERRUPT_LISTS: &[&str] = &["interrupts", "interrupts-extended", "interrupt-map"];
const LAST_SHARED_INTERRUPT: u32 = 1019;

/// Calls `visit` with every node below `parent`, and the bus that it is on.
pub(crate) fn walk<'a>(parent: &'a Node, bus: &Bus, visit: &mut impl FnMut(&'a Node, &Bus)) {
    for node in &parent.children {
        visit(node, bus);
        walk(node, &bus.below(node), visit);
    }
}

fn is_unsafe(node: &Node) -> bool {
    let mut models = node.get("compatible").unwrap_or_default().split(|&byte| byte == 0);
    models.any(|model| UNSAFE.iter().any(|start| model.starts_with(start.as_bytes())))
}

/// The RAM that holds the secure world, which many machines do not guard themselves.
pub(crate) fn secure_memory(root: &Node) -> RegionSet {
    let Some(list) = root.child("reserved-memory") else { return RegionSet::default() };
    let is_secure = |node: &&Node| {
        node.get("no-map").is_some()
            && !node.name.contains("sh")
            && SECURE_WORLD.iter().any(|start| node.name.starts_with(start))
    };
    let bus = Bus::root(root).below(list);
    in_pages(list.children.iter().filter(is_secure).flat_map(|node| bus.registers(node)))
}

fn in_pages(regions: impl IntoIterator<Item = Region>) -> RegionSet {
    let reachable = regions.into_iter().filter(|it| it.size > 0 && REACH.contains(*it));
    reachable.map(|region| region.rounded_out(PAGE)).collect()
}

/// Reads the tree. `ram` is without the secure world's. Also returns the part of it that devices use.
pub(crate) fn read(root: &Node, ram: &RegionSet) -> (Listed, RegionSet) {
    let (mut given, mut shared) = (Vec::new(), Vec::new());
    let mut denied = Vec::from_iter(secure_memory(root).iter());
    for top in root.children.iter().filter(|node| node.name == "reserved-memory") {
        let bus = Bus::root(root).below(top);
        shared.extend(top.children.iter().flat_map(|node| bus.registers(node)));
    }
    walk(root, &Bus::root(root), &mut |node, bus| {
        // Linux gets its part of the GIC as on any board.
        if is_unsafe(node) || node.is_any_of(GIC_V2) || node.is_any_of(GIC_V3) {
            denied.extend(bus.registers(node));
        } else if !is_memory(node) && !node.is_any_of(&["simple-bus"]) {
            given.extend(bus.registers(node).into_iter().chain(pci::windows(node, bus)));
        }
    });
    let (given, shared, denied) = (in_pages(given), in_pages(shared), in_pages(denied));
    let outside_ram = given.without(&in_pages(ram.iter()));
    let listed = Listed {
        registers: outside_ram.without(&shared).without(&denied),
        memory: shared.without(&in_pages(ram.iter())).without(&denied),
        first_doorbell: free_interrupts(root),
    };
    (listed, given.without(&outside_ram))
}

/// The first of enough shared interrupts in a row that no node can mean. A GIC has them in
/// groups of 32, and only those that a node uses are known to be there.
fn free_interrupts(root: &Node) -> Option<u32> {
    let (mut mentioned, mut highest) = (BTreeSet::new(), 0);
    walk(root, &Bus::root(root), &mut |node, _| {
        // Which cell is a number depends on the interrupt's parent, so all count.
        mentioned.extend(INTERRUPT_LISTS.iter().flat_map(|list| node.cells(list)));
        if let [0, number, _, ..] = node.cells("interrupts")[..] {
            highest =
                highest.max((number | 31).min(LAST_SHARED_INTERRUPT - FIRST_SHARED_INTERRUPT));
        }
    });
    let count = MAX_LINUX_VMS as u32;
    let is_free = |&first: &u32| mentioned.range(first..first + count).next().is_none();
    Some((0..highest.saturating_sub(count)).find(is_free)? + FIRST_SHARED_INTERRUPT)
}
