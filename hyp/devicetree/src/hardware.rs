//! What the firmware's tree says about the machine.

use crate::bus::Bus;
use crate::tree::decode;
use crate::{Error, Node, Tree, listed, pci};
use alloc::{vec, vec::Vec};
use lull_abi::{MAX_CORES, Region};
use lull_boards::{BOARDS, Board, GENERIC};
use lull_devices::pci::{self as bus, Host};
use lull_devices::{Listed, Machine};
use lull_plan::RegionSet;

pub(crate) const GIC_V2: &[&str] = &["arm,gic-400", "arm,cortex-a15-gic", "arm,cortex-a7-gic"];
pub(crate) const GIC_V3: &[&str] = &["arm,gic-v3"];
pub(crate) const TIMER: &[&str] = &["arm,armv8-timer"];
pub(crate) const PSCI: &[&str] = &["arm,psci-1.0", "arm,psci-0.2"];

/// The addresses that stage 2 can map.
pub(crate) const REACH: Region = Region::new(0, 1 << lull_paging::PHYSICAL_BITS);

/// The places of the timers in the timer node's `interrupts`.
pub(crate) const PHYSICAL_TIMER: usize = 1;
const VIRTUAL_TIMER: usize = 2;
const HYPERVISOR_TIMER: usize = 3;
const PRIVATE_INTERRUPTS: core::ops::Range<u32> = 16..FIRST_SHARED_INTERRUPT;
pub(crate) const FIRST_SHARED_INTERRUPT: u32 = 32;

/// The parts of a machine that Lull needs.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Hardware {
    /// Its board file, or [`GENERIC`].
    pub board: &'static Board,
    /// What its tree gives Linux, if it has no board file.
    pub listed: Option<Listed>,
    /// All RAM.
    pub ram: RegionSet,
    /// The parts of it that the firmware has reserved, or that a device uses.
    pub reserved: RegionSet,
    /// Each core's affinity fields. A core's index is its place here.
    pub mpidrs: Vec<u64>,
    /// How the cores are started.
    pub start: Start,
    /// The interrupt controller.
    pub gic: Gic,
    /// The interrupt ID of EL2's timer; always a PPI.
    pub timer_interrupt: u32,
    /// That of the virtual timer.
    pub virtual_timer_interrupt: u32,
    /// The PCI host bridge, if it is of the generic kind.
    pub pci: Option<Host>,
    /// The registers of the SMMUv3 through which all of that bridge's DMA goes.
    pub smmu: Option<Region>,
    /// Those of every other SMMUv3 that the tree puts a device behind. All such devices are Linux's.
    pub other_smmus: Vec<Region>,
    /// The firmware's random seed; empty if it gave none.
    pub entropy: Vec<u8>,
}

/// How the firmware lets cores be started.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Start {
    /// By PSCI calls.
    Psci,
    /// Once each, by writing an entry point to its address in this list. There may be no `SMC`.
    SpinTable(Vec<u64>),
}

/// The parts of the GIC that Linux drives. Those for virtualization are not among them.
#[derive(Clone, Debug, Eq, PartialEq)]
#[expect(missing_docs, reason = "the GIC's manual names these")]
pub enum Gic {
    V2 { distributor: Region, cpu_interface: Region },
    V3 { distributor: Region, redistributors: Vec<Region> },
}

impl Gic {
    /// Its registers, in the order of its node's `reg`.
    pub fn registers(&self) -> Vec<Region> {
        match self {
            Self::V2 { distributor, cpu_interface } => vec![*distributor, *cpu_interface],
            Self::V3 { distributor, redistributors } => {
                [&[*distributor], &redistributors[..]].concat()
            }
        }
    }

    /// The GIC as `lull-devices` needs it, given each core's redistributor.
    pub fn with_redistributors(&self, redistributors: Vec<u64>) -> lull_devices::Gic {
        let (open, redistributor_ranges) = match self {
            Self::V2 { .. } => (self.registers(), Vec::new()),
            Self::V3 { distributor, redistributors } => {
                (vec![*distributor], redistributors.clone())
            }
        };
        lull_devices::Gic { open, redistributor_ranges, redistributors }
    }

    fn read(root: &Node) -> Option<Self> {
        let (node, bus) = Bus::root(root).find(root, &[GIC_V2, GIC_V3].concat())?;
        let registers = bus.registers(node);
        let (&distributor, rest) = registers.split_first()?;
        if !registers.iter().all(|&region| REACH.contains(region)) {
            return None;
        }
        if node.is_any_of(GIC_V2) {
            return Some(Self::V2 { distributor, cpu_interface: *rest.first()? });
        }
        let count = node.cell("#redistributor-regions", 0).unwrap_or(1) as usize;
        Some(Self::V3 { distributor, redistributors: rest.get(..count)?.to_vec() })
    }
}

/// The board that `tree` describes, if it has a board file.
pub fn find_board(tree: &Tree) -> Option<&'static Board> {
    BOARDS.iter().copied().find(|board| tree.root.is_any_of(&[board.compatible]))
}

/// Where the firmware has loaded an initrd, if it has.
pub fn find_initrd(tree: &Tree) -> Option<Region> {
    let chosen = tree.root.child("chosen")?;
    let [start, end] = ["linux,initrd-start", "linux,initrd-end"].map(|name| chosen.get(name));
    let (start, end) = (decode(start?), decode(end?));
    Some(Region::new(start, end.checked_sub(start)?))
}

/// Whether firmware answers PSCI calls.
pub fn has_psci(tree: &Tree) -> bool {
    let psci = Bus::root(&tree.root).find(&tree.root, PSCI);
    psci.is_some_and(|(psci, _)| psci.has_string("method", "smc"))
}

impl Hardware {
    /// Reads the firmware's tree. A firmware that has a memory map of its own passes `mapped_ram`.
    pub fn read(tree: &Tree, mapped_ram: Option<RegionSet>) -> Result<Self, Error> {
        let root = &tree.root;
        let bus = Bus::root(root);
        let memories = root.children.iter().filter(|node| is_memory(node) && node.is_enabled());
        let ram =
            mapped_ram.unwrap_or_else(|| memories.flat_map(|node| bus.registers(node)).collect());
        let board = find_board(tree).unwrap_or(&GENERIC);
        let hidden = if board.is_reviewed() {
            board.hidden_memory.into()
        } else {
            listed::secure_memory(root)
        };
        let mut ram = ram.without(&hidden);
        ram.remove(Region::between(REACH.end(), u64::MAX));
        if ram.size() == 0 {
            return Err(Error::Missing("memory"));
        }
        if !ram.iter().all(|region| bus.can_name(region)) {
            return Err(Error::Missing("#address-cells and #size-cells for its memory"));
        }
        let mut reserved = tree.reservations.clone();
        if let Some(list) = root.child("reserved-memory") {
            reserved.extend(list.children.iter().flat_map(|node| bus.below(list).registers(node)));
        }
        let (listed, used) = (!board.is_reviewed()).then(|| listed::read(root, &ram)).unzip();
        reserved.extend(used.unwrap_or_default().iter());
        let mpidrs = read_mpidrs(root)?;
        let start = if has_psci(tree) { Some(Start::Psci) } else { read_spin_table(root) };
        if matches!(start, Some(Start::SpinTable(_))) && board.power_manager.is_none() {
            return Err(Error::NoReset);
        }
        let gic = Gic::read(root).ok_or(Error::Missing("GICv2 or GICv3"))?;
        if ram.without(&gic.registers().into_iter().collect()) != ram {
            return Err(Error::GicInRam);
        }
        let smmu = pci::read_host(root).and(pci::read_smmu(root));
        let others = pci::smmus(root).into_iter().map(|(_, registers)| registers);
        let seed = root.child("chosen").and_then(|chosen| chosen.get("rng-seed"));
        Ok(Self {
            board,
            listed,
            ram,
            reserved: reserved.into_iter().collect(),
            mpidrs,
            start: start.ok_or(Error::Missing("PSCI firmware or spin table"))?,
            gic,
            timer_interrupt: read_timer_interrupt(root, HYPERVISOR_TIMER)
                .ok_or(Error::Missing("EL2 timer"))?,
            virtual_timer_interrupt: read_timer_interrupt(root, VIRTUAL_TIMER)
                .ok_or(Error::Missing("virtual timer"))?,
            // A bus that nobody has reviewed is left alone, unless Lull can give its devices away.
            pci: pci::read_host(root).filter(|_| board.is_reviewed() || smmu.is_some()),
            smmu,
            other_smmus: others.filter(|&other| Some(other) != smmu).collect(),
            entropy: seed.unwrap_or_default().into(),
        })
    }

    /// The machine as `lull-devices` needs it, given each core's redistributor and what is on the bus.
    pub fn machine(&self, redistributors: Vec<u64>, pci: Option<bus::Bus>) -> Machine<'static> {
        let gic = self.gic.with_redistributors(redistributors);
        Machine { board: self.board, ram: self.ram.clone(), gic, pci, listed: self.listed.clone() }
    }
}

pub(crate) fn is_cpu(node: &Node) -> bool {
    node.has_string("device_type", "cpu")
}

pub(crate) fn is_memory(node: &Node) -> bool {
    node.has_string("device_type", "memory")
}

fn read_mpidrs(root: &Node) -> Result<Vec<u64>, Error> {
    let cpus = root.child("cpus").ok_or(Error::Missing("CPU"))?;
    let bus = Bus::root(root).below(cpus);
    let nodes = cpus.children.iter().filter(|node| is_cpu(node));
    let mpidrs: Vec<u64> =
        nodes.filter_map(|node| Some(bus.raw_registers(node).first()?.start)).collect();
    match mpidrs.len() {
        0 => Err(Error::Missing("CPU")),
        1..=MAX_CORES => Ok(mpidrs),
        count => Err(Error::TooManyCores(count)),
    }
}

fn read_spin_table(root: &Node) -> Option<Start> {
    let release_address = |cpu: &Node| {
        let address = decode(cpu.get("cpu-release-addr")?);
        let usable = address != 0 && address.is_multiple_of(8);
        (usable && cpu.has_string("enable-method", "spin-table")).then_some(address)
    };
    let cpus = root.child("cpus")?.children.iter().filter(|node| is_cpu(node));
    cpus.map(release_address).collect::<Option<_>>().map(Start::SpinTable)
}

/// The GIC's interrupts are given as kind, number, flags and, on some GICv3s, a partition.
pub(crate) fn interrupt_cells(root: &Node) -> usize {
    let gic = Bus::root(root).find(root, &[GIC_V2, GIC_V3].concat());
    gic.and_then(|(gic, _)| gic.cell("#interrupt-cells", 0)).unwrap_or_default().max(3) as usize
}

/// How an interrupt is signalled.
#[derive(Clone, Copy)]
pub(crate) enum Trigger {
    RisingEdge = 1,
    HighLevel = 4,
}

/// The cells that name a GIC's interrupt. A GIC that has three drops the last.
pub(crate) fn specifier(id: u32, trigger: Trigger) -> [u64; 4] {
    let (kind, number) = match id.checked_sub(FIRST_SHARED_INTERRUPT) {
        Some(number) => (0, number),
        None => (1, id % PRIVATE_INTERRUPTS.start),
    };
    [kind, number.into(), trigger as u64, 0]
}

/// The property in which `timer` lists its interrupts, and how many cells come before each one's own.
pub(crate) fn timer_list(timer: &Node) -> (&'static str, usize) {
    if timer.get("interrupts").is_some() { ("interrupts", 0) } else { ("interrupts-extended", 1) }
}

fn read_timer_interrupt(root: &Node, place: usize) -> Option<u32> {
    let (timer, _) = Bus::root(root).find(root, TIMER)?;
    let (list, parent) = timer_list(timer);
    let number = timer.cell(list, place * (parent + interrupt_cells(root)) + parent + 1)?;
    number.checked_add(PRIVATE_INTERRUPTS.start).filter(|id| PRIVATE_INTERRUPTS.contains(id))
}
