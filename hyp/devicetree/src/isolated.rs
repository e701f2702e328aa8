//! Builds the tree of an isolated Linux: the machine that the runtime shows it, and its devices.

use crate::bus::Bus;
use crate::hardware::{TIMER, Trigger, find_board, specifier};
use crate::linux::chosen_node;
use crate::{Chosen, Node, Tree, pci};
use alloc::{format, string::String, vec, vec::Vec};
use lull_abi::isolated::{
    CONSOLE, CONSOLE_INTERRUPT, DOORBELL_INTERRUPT, FIRST_DEVICE_INTERRUPT, GIC_CPU_INTERFACE,
    GIC_DISTRIBUTOR, PCI_CONFIGURATION, TIMER_INTERRUPT, TREE,
};
use lull_abi::{Region, VmId, layout};
use lull_boards::Device;
use lull_bundle::TeeEntry;
use lull_plan::{Io, TeeDevice};

const GIC_PHANDLE: u64 = 1;
const FUNCTION_SHIFT: u32 = 8;

/// Properties that point to other nodes, whose hardware stays the main Linux's, by their starts
/// and by their ends.
const LINK_PREFIXES: &[&str] =
    &["assigned-clock", "clocks", "dma", "interrupt", "iommu", "pinctrl-", "power-domain", "reset"];
const LINK_SUFFIXES: &[&str] = &["gpios", "phandle", "-pwrseq", "-ranges", "-supply", "-syscon"];

/// Builds the tree for `tee`, an isolated Linux with the number `id`.
pub fn isolated_tree(firmware: &Tree, io: &Io, id: VmId, tee: &TeeEntry, chosen: Chosen) -> Tree {
    let ram = Region::between(TREE.start, layout::MEMORY + tee.memory);
    let window = Region::new(layout::window_from(VmId::LINUX), layout::WINDOW_SIZE);
    let mut children = vec![
        chosen_node(None, chosen).with_numbers("linux,pci-probe-only", 1, &[1]),
        at("memory", &[ram]).with_strings("device_type", &["memory"]),
        cpus(tee.linux.map_or(1, |linux| linux.cpu_count())),
        Node::new("psci")
            .with_strings("compatible", &["arm,psci-0.2"])
            .with_strings("method", &["hvc"]),
        at("interrupt-controller", &[GIC_DISTRIBUTOR, GIC_CPU_INTERFACE])
            .with_strings("compatible", &["arm,cortex-a15-gic"])
            .with("interrupt-controller", [])
            .with_numbers("#interrupt-cells", 1, &[3])
            .with_numbers("#address-cells", 1, &[0])
            .with_numbers("phandle", 1, &[GIC_PHANDLE]),
        raising(Node::new("timer"), TIMER_INTERRUPT, Trigger::HighLevel)
            .with_strings("compatible", TIMER)
            .with_strings("interrupt-names", &["virt"])
            .with("always-on", []),
        raising(at("serial", &[CONSOLE]), CONSOLE_INTERRUPT, Trigger::HighLevel)
            .with_strings("compatible", &["arm,sbsa-uart"])
            .with_numbers("current-speed", 1, &[115_200]),
        raising(at("channel", &[window]), DOORBELL_INTERRUPT, Trigger::RisingEdge)
            .with_strings("compatible", &["lull,channel"]),
    ];
    let devices = Devices { firmware, lines: io.interrupts_of(id) };
    let (functions, others): (Vec<_>, Vec<_>) =
        io.devices_of(id).partition(|device| !device.configuration.is_empty());
    let has_board_device = !others.is_empty();
    children.extend(devices.pci_bus(&functions));
    for (phandle, device) in (GIC_PHANDLE + 1..).zip(others) {
        children.extend(devices.copy(device, phandle).into_iter().flatten());
    }
    children.push(serial_aliases(&children));

    // A radio's driver chooses its calibration file by the board's name.
    let models = firmware.root.get("compatible").filter(|_| has_board_device).unwrap_or_default();
    let board = models.split_inclusive(|&byte| byte == 0).next().unwrap_or_default();
    let root = with_cells(Node::new(""), 2, 2)
        .with("compatible", [board, b"lull,vm\0"].concat())
        .with_strings("model", &[tee.name])
        .with_numbers("interrupt-parent", 1, &[GIC_PHANDLE]);
    Tree { root: root.with_children(children), reservations: Vec::new() }
}

impl Tree {
    /// Gives an isolated Linux its VM's key. Linux lets only root read a property with this prefix.
    pub fn with_vm_key(self, key: [u8; 32]) -> Self {
        Self { root: self.root.with("security-vm-key", key), ..self }
    }
}

struct Devices<'a> {
    firmware: &'a Tree,
    /// The physical interrupts, in the order of the virtual ones.
    lines: Vec<u32>,
}

impl Devices<'_> {
    fn interrupt(&self, device: &TeeDevice) -> Option<u32> {
        let place = self.lines.iter().position(|&line| line == device.info.interrupt)?;
        Some(FIRST_DEVICE_INTERRUPT + place as u32)
    }

    /// The functions appear in slot 0, in their order.
    fn pci_bus(&self, functions: &[&TeeDevice]) -> Option<Node> {
        let grants = || functions.iter().flat_map(|function| &function.grants);
        let start = grants().map(|grant| grant.address).min()?;
        let end = grants().map(|grant| grant.address + grant.memory.size).max()?;
        let route = |(number, function): (u64, &&TeeDevice)| {
            let [kind, line, trigger, _] = specifier(self.interrupt(function)?, Trigger::HighLevel);
            Some([number << FUNCTION_SHIFT, 0, 0, 0, GIC_PHANDLE, kind, line, trigger])
        };
        let routes: Vec<u64> = (0..).zip(functions).filter_map(route).flatten().collect();
        let node = with_cells(at("pci", &[PCI_CONFIGURATION]), 3, 2)
            .with_strings("compatible", pci::HOST)
            .with_strings("device_type", &["pci"])
            .with_numbers("bus-range", 1, &[0, 0])
            .with_numbers("ranges", 1, &[pci::MEMORY_32.into(), 0, start, 0, start, 0, end - start])
            .with_numbers("#interrupt-cells", 1, &[1])
            .with_numbers("interrupt-map-mask", 1, &[0b111 << FUNCTION_SHIFT, 0, 0, 0])
            .with_numbers("interrupt-map", 1, &routes);
        Some(match pci::host_node(&self.firmware.root)?.get("dma-coherent") {
            Some(value) => node.with("dma-coherent", value),
            None => node,
        })
    }

    /// One of the board's devices as the firmware describes it, and a clock for it.
    /// `None` if the firmware has left it out or disabled it.
    fn copy(&self, device: &TeeDevice, clock_phandle: u64) -> Option<[Node; 2]> {
        let name = device.info.name.get()?;
        let known = find_board(self.firmware)?.devices.iter().find(|known| known.name == name)?;
        let source = firmware_node(self.firmware, known)?;
        let clock_names = source.get("clock-names").unwrap_or(&[0]);
        let clocks: Vec<u64> =
            clock_names.iter().filter(|&&byte| byte == 0).map(|_| clock_phandle).collect();
        let placed = at(source.name.split('@').next()?, &device.info.registers[..1]);
        let node = Node { name: placed.name.clone(), ..without_links(source) }
            .with("reg", placed.get("reg")?)
            .with_numbers("clocks", 1, &clocks);
        let clock = Node::new(format!("clock-{name}"))
            .with_strings("compatible", &["fixed-clock"])
            .with_numbers("#clock-cells", 1, &[0])
            .with_numbers("clock-frequency", 1, &[known.clock_hz.into()])
            .with_numbers("phandle", 1, &[clock_phandle]);
        Some([raising(node, self.interrupt(device)?, Trigger::HighLevel), clock])
    }
}

/// The firmware's node for one of the board's devices, if it is enabled.
pub(crate) fn firmware_node<'a>(firmware: &'a Tree, device: &Device) -> Option<&'a Node> {
    let is_it = |node: &Node, bus: &Bus| {
        bus.registers(node).first().is_some_and(|first| first.start == device.registers.start)
    };
    Some(Bus::root(&firmware.root).find_by(&firmware.root, &is_it)?.0)
}

/// A restart does not cut a Bluetooth chip's power, and its new driver expects the first speed.
fn at_first_speed(chip: Node) -> Node {
    match chip.name.as_str() {
        "bluetooth" => chip.with_numbers("max-speed", 1, &[115_200]),
        _ => chip,
    }
}

fn without_links(node: &Node) -> Node {
    let is_link = |name: &str| {
        LINK_PREFIXES.iter().any(|start| name.starts_with(start))
            || LINK_SUFFIXES.iter().any(|end| name.ends_with(end))
    };
    Node {
        name: node.name.clone(),
        properties: node.properties.iter().filter(|(name, _)| !is_link(name)).cloned().collect(),
        children: node.children.iter().map(without_links).map(at_first_speed).collect(),
    }
}

/// Makes the console the first UART, whichever driver starts first.
fn serial_aliases(nodes: &[Node]) -> Node {
    let is_uart = |node: &&Node| node.name.starts_with("serial@") || node.is_any_of(&["arm,pl011"]);
    let paths = nodes.iter().filter(is_uart).map(|node| String::from("/") + &node.name);
    paths.enumerate().fold(Node::new("aliases"), |aliases, (number, path)| {
        aliases.with_strings(&format!("serial{number}"), &[&path])
    })
}

fn cpus(count: u32) -> Node {
    let cpu = |number: u32| {
        Node::new(format!("cpu@{number}"))
            .with_strings("device_type", &["cpu"])
            .with_strings("compatible", &["arm,armv8"])
            .with_strings("enable-method", &["psci"])
            .with_numbers("reg", 1, &[number.into()])
    };
    with_cells(Node::new("cpus"), 1, 0).with_children((0..count).map(cpu))
}

/// A top-level node with these registers.
fn at(name: &str, registers: &[Region]) -> Node {
    let numbers: Vec<u64> = registers.iter().flat_map(|range| [range.start, range.size]).collect();
    Node::new(format!("{name}@{:x}", numbers[0])).with_numbers("reg", 2, &numbers)
}

fn raising(node: Node, interrupt: u32, trigger: Trigger) -> Node {
    node.with_numbers("interrupts", 1, &specifier(interrupt, trigger)[..3])
}

fn with_cells(node: Node, address: u64, size: u64) -> Node {
    node.with_numbers("#address-cells", 1, &[address]).with_numbers("#size-cells", 1, &[size])
}
