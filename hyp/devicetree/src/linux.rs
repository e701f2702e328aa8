//! Builds Linux's tree. It describes what stage 2 lets Linux reach; it protects nothing itself.

use crate::bus::Bus;
use crate::hardware::{
    GIC_V2, GIC_V3, PHYSICAL_TIMER, PSCI, TIMER, Trigger, interrupt_cells, is_cpu, is_memory,
    specifier, timer_list,
};
use crate::{Hardware, Node, Tree, keepers, pci};
use alloc::{format, string::String, vec::Vec};
use lull_abi::{Kind, Region, VmId};
use lull_bundle::{Role, TeeEntry};
use lull_plan::{Io, Plan};

const OPTEE: &str = "linaro,optee-tz";
/// The node name and conduit of each OP-TEE instance, in the manifest's order.
const OPTEE_NODES: [(&str, &str); lull_abi::MAX_OPTEES] = [("optee", "smc"), ("optee-2", "hvc")];

/// Top-level nodes that are written anew, or that hold the firmware's own secrets or notes.
const NOT_COPIED: &[&str] =
    &["chosen", "secure-chosen", "hypervisor", "__symbols__", "__overrides__"];

/// What is kept of the firmware's `/chosen`, beside its frame buffers.
const CHOSEN_PROPERTIES: &[&str] = &["stdout-path", "#address-cells", "#size-cells", "ranges"];

/// Properties that name an optional helper, with the cell that holds its phandle.
/// A driver would wait for ever for a helper that was left out.
const OPTIONAL_LINKS: &[(&str, usize)] =
    &[("msi-parent", 0), ("msi-map", 1), ("iommus", 0), ("iommu-map", 1)];

/// What goes into `/chosen`.
#[derive(Clone, Copy, Debug)]
pub struct Chosen<'a> {
    /// The kernel's command line.
    pub cmdline: &'a str,
    /// The initrd; empty for none.
    pub initrd: Region,
    /// The `rng-seed` and `kaslr-seed`, if the machine has entropy.
    pub seeds: Option<([u8; 32], u64)>,
    /// The TPM's log of the boot, unless UEFI is to pass it on. It goes into the TPM's node.
    pub event_log: Option<Region>,
}

/// Builds the tree for a Linux that owns its parts of `io` and `plan`.
pub fn linux_tree(
    firmware: &Tree,
    hardware: &Hardware,
    io: &Io,
    plan: &Plan,
    tees: &[TeeEntry],
    chosen: Chosen,
) -> Tree {
    let source = &firmware.root;
    let bus = Bus::root(source);
    let filter = Filter { hardware, io, interrupt_cells: interrupt_cells(source) };
    let copied = source.children.iter().filter(|node| !NOT_COPIED.contains(&node.name.as_str()));
    let mut children: Vec<Node> = copied
        .filter_map(|node| {
            if node.name == "reserved-memory" {
                Some(node.clone())
            } else {
                filter.copy(node, &bus)
            }
        })
        .collect();

    let first_address = plan.linux.iter().next().map_or(0, |ram| ram.start);
    children.extend([
        Node::new(format!("memory@{first_address:x}"))
            .with_strings("device_type", &["memory"])
            .with("reg", bus.encode(plan.linux.iter())),
        Node::new("psci").with_strings("compatible", PSCI).with_strings("method", &["smc"]),
        chosen_node(source.child("chosen").and_then(|node| filter.copy(node, &bus)), chosen),
        on_the_gic(hypervisor_node(plan, tees, &filter, chosen.event_log), source),
    ]);
    add_optee_nodes(&mut children, tees);
    hide_dedicated_cores(&mut children, tees);
    keepers::add(&mut children, firmware, io, tees);

    let mut root =
        Node { name: source.name.clone(), properties: source.properties.clone(), children };
    let mut phandles = Vec::new();
    collect_phandles(&root, &mut phandles);
    drop_dangling_links(&mut root, &phandles);
    let reservations = firmware.reservations.iter().copied().chain(chosen.event_log).collect();
    Tree { root, reservations }
}

struct Filter<'a> {
    hardware: &'a Hardware,
    io: &'a Io,
    interrupt_cells: usize,
}

impl Filter<'_> {
    /// The cells that name the doorbell of `tee`, if it has one, and the interrupts which Linux
    /// passes on to it. Those of a VM with cores of its own go straight there.
    fn interrupts_of(&self, id: VmId, tee: &TeeEntry) -> Vec<u64> {
        let doorbell = self.io.doorbell_of(id).map(|line| specifier(line, Trigger::RisingEdge));
        let lines = self.io.interrupts_of(id).into_iter().filter(|_| tee.cores() == 0);
        let all = doorbell.into_iter().chain(lines.map(|line| specifier(line, Trigger::HighLevel)));
        all.flat_map(|cells| cells.into_iter().take(self.interrupt_cells)).collect()
    }

    fn is_linuxs(&self, registers: Region) -> bool {
        let Hardware { listed, ram, reserved, .. } = self.hardware;
        let is_kept_ram =
            listed.is_some() && ram.contains(registers) && reserved.contains(registers);
        is_kept_ram || self.io.is_linuxs(registers)
    }

    /// Copies `node` and its children as far as Linux owns them.
    fn copy(&self, node: &Node, bus: &Bus) -> Option<Node> {
        if is_memory(node) || node.is_any_of(PSCI) || node.is_any_of(&[OPTEE]) {
            return None;
        }
        let mut copy = Node {
            name: node.name.clone(),
            properties: node.properties.clone(),
            children: Vec::new(),
        };
        if node.is_any_of(GIC_V2) || node.is_any_of(GIC_V3) {
            // The rest of `reg`, and the interrupt, are for virtualization.
            let kept = self.hardware.gic.registers().len() * bus.entry_size();
            copy = copy.with("reg", node.get("reg")?.get(..kept)?).without("interrupts");
        } else if node.is_any_of(TIMER) {
            // ARMv8.0 cannot trap the virtual timer, so TEEs get it and Linux must not rely on it.
            let (list, parent) = timer_list(node);
            let mut timers = node.get(list)?.chunks(4 * (parent + self.interrupt_cells));
            copy = copy
                .with(list, timers.nth(PHYSICAL_TIMER)?)
                .with_strings("interrupt-names", &["phys"]);
        } else if node.is_any_of(pci::HOST) {
            copy = copy.with("ranges", pci::ranges_beside(node, self.io.pci_reserved));
        } else if is_cpu(node) {
            copy = copy.with_strings("enable-method", &["psci"]).without("cpu-release-addr");
        }
        // A plain bus has no registers, whatever range its `reg` spans.
        let is_usable = |registers| self.is_linuxs(registers) || node.is_any_of(&["simple-bus"]);
        if !bus.registers(&copy).into_iter().all(is_usable) {
            return None;
        }
        let below = bus.below(node);
        Some(copy.with_children(node.children.iter().filter_map(|child| self.copy(child, &below))))
    }
}

pub(crate) fn chosen_node(firmware: Option<Node>, chosen: Chosen) -> Node {
    let mut node = Node::new("chosen").with_strings("bootargs", &[chosen.cmdline]);
    if let Some(Node { properties, children, .. }) = firmware {
        let is_kept = |(name, _): &(String, _)| CHOSEN_PROPERTIES.contains(&name.as_str());
        node.properties.extend(properties.into_iter().filter(is_kept));
        let is_screen = |child: &Node| child.is_any_of(&["simple-framebuffer"]);
        node.children.extend(children.into_iter().filter(is_screen));
    }
    if chosen.initrd.size > 0 {
        node = node.with_numbers("linux,initrd-start", 2, &[chosen.initrd.start]).with_numbers(
            "linux,initrd-end",
            2,
            &[chosen.initrd.end()],
        );
    }
    match chosen.seeds {
        Some((rng, kaslr)) => node.with("rng-seed", rng).with_numbers("kaslr-seed", 2, &[kaslr]),
        None => node,
    }
}

fn hypervisor_node(
    plan: &Plan,
    tees: &[TeeEntry],
    filter: &Filter,
    event_log: Option<Region>,
) -> Node {
    let mut conduits = OPTEE_NODES.iter().map(|&(_, conduit)| conduit);
    let tee_node = |(id, tee): (VmId, &TeeEntry)| {
        let node = Node::new(format!("tee-{}", id.number()))
            .with_strings("label", &[tee.name])
            .with_numbers("lull,id", 1, &[id.number()])
            .with_numbers("lull,memory-size", 2, &[tee.memory]);
        if tee.kind == Kind::Optee {
            return node
                .with_strings("lull,kind", &["optee"])
                .with_strings("lull,method", conduits.next().as_slice());
        }
        let mut node = match tee.linux {
            Some(linux) => node.with_strings("lull,kind", &["linux"]).with_numbers(
                "lull,cores",
                1,
                &[linux.cores.into()],
            ),
            None => node.with_strings("lull,kind", &["native"]),
        };
        if tee.role == Role::Vault {
            node = node.with("lull,vault", []);
        }
        if tee.role == Role::Tpm {
            node = node.with("lull,tpm", []);
        }
        if let Some(log) = event_log.filter(|_| tee.role == Role::Tpm) {
            node = node.with_numbers("linux,sml-base", 2, &[log.start]);
            node = node.with_numbers("linux,sml-size", 1, &[log.size]);
        }
        if tee.watchdog_ms.is_some() {
            node = node.with("lull,watcher", []);
        }
        if tee.role == Role::PalSlot {
            node = node.with("lull,pal-slot", []);
        }
        if tee.role == Role::Borrower {
            let functions = filter.io.loans_of(id).map(|loan| loan.function.into());
            node = node.with_numbers("lull,borrows", 1, &functions.collect::<Vec<_>>());
        }
        let interrupts = filter.interrupts_of(id, tee);
        if !interrupts.is_empty() {
            node = node.with_numbers("interrupts", 1, &interrupts);
        }
        match plan
            .windows
            .iter()
            .find(|window| (window.caller, window.service) == (VmId::LINUX, id))
        {
            Some(window) => node.with_numbers("reg", 2, &[window.memory.start, window.memory.size]),
            None => node,
        }
    };
    Node::new("hypervisor")
        .with_strings("compatible", &["lull,hypervisor"])
        .with_numbers("#address-cells", 1, &[2])
        .with_numbers("#size-cells", 1, &[2])
        .with("ranges", [])
        .with_children(VmId::tees().zip(tees).map(tee_node))
}

/// Some trees put another controller in front of the GIC, or name none at their root.
fn on_the_gic(node: Node, root: &Node) -> Node {
    let gic = Bus::root(root).find(root, &[GIC_V2, GIC_V3].concat());
    match gic.and_then(|(gic, _)| gic.get("phandle")) {
        Some(gic) if Some(gic) != root.get("interrupt-parent") => {
            node.with("interrupt-parent", gic)
        }
        _ => node,
    }
}

fn add_optee_nodes(top_level: &mut Vec<Node>, tees: &[TeeEntry]) {
    let count = tees.iter().filter(|tee| tee.kind == Kind::Optee).count();
    let nodes = OPTEE_NODES.iter().take(count).map(|&(name, conduit)| {
        Node::new(name).with_strings("compatible", &[OPTEE]).with_strings("method", &[conduit])
    });
    match top_level.iter_mut().find(|node| node.name == "firmware") {
        Some(firmware) => firmware.children.extend(nodes),
        None => top_level.push(Node::new("firmware").with_children(nodes)),
    }
}

/// Linux skips a core that has failed. Other nodes point to these, so they stay in the tree.
fn hide_dedicated_cores(top_level: &mut [Node], tees: &[TeeEntry]) {
    let cpus = top_level.iter_mut().filter(|node| node.name == "cpus");
    let cpus = cpus.flat_map(|node| &mut node.children).filter(|node| is_cpu(node));
    for (core, cpu) in (0..u16::BITS).zip(cpus) {
        if tees.iter().any(|tee| (tee.cores() >> core) & 1 == 1) {
            *cpu = core::mem::take(cpu).with_strings("status", &["fail"]);
        }
    }
}

fn collect_phandles(node: &Node, phandles: &mut Vec<u32>) {
    phandles.extend(node.cell("phandle", 0));
    node.children.iter().for_each(|child| collect_phandles(child, phandles));
}

fn drop_dangling_links(node: &mut Node, phandles: &[u32]) {
    for &(link, cell) in OPTIONAL_LINKS {
        if node.cell(link, cell).is_some_and(|target| !phandles.contains(&target)) {
            node.properties.retain(|(name, _)| name != link);
        }
    }
    node.children.iter_mut().for_each(|child| drop_dangling_links(child, phandles));
}
