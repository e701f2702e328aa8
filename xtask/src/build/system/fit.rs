//! What the loader would make of a machine, worked out from its device tree with the loader's code.

use std::path::Path;

use lull_abi::{BLOCK, MIB, PAGE, Region, Uart, VmId};
use lull_bundle::TeeEntry;
use lull_devices::pci::{self, Host};
use lull_devicetree::{Bus, Chosen, Dma, Hardware, Tree};
use lull_manifest::{DEFAULT_MACHINE_MEMORY, Manifest, Size};
use lull_paging::{Pool, Regime, Table};
use lull_plan::{Io, Machine, Plan, RegionSet};
use miette::{IntoDiagnostic, Result, ensure, miette};

use crate::host::files::{self, FileContext};
use crate::host::text;

/// Where most machines' RAM starts.
const USUAL_RAM: [u64; 3] = [0x8000_0000, 0x4000_0000, 0];
/// The loader reads no more of a tree.
const LARGEST_TREE: u64 = BLOCK;

/// A system on a machine.
#[derive(Debug)]
pub struct Fit {
    /// The machine.
    pub hardware: Hardware,
    /// Whether its RAM is a guess, since the tree leaves that to the firmware.
    pub is_ram_assumed: bool,
    /// The UART that Lull would write to.
    pub console: Option<Uart>,
    /// Who would own which memory.
    pub plan: Plan,
    /// And which registers.
    pub io: Io,
    /// The tree that Linux would get.
    pub linux: Tree,
    /// The devices that it lacks.
    pub withheld: Vec<String>,
    /// What Linux's devices could reach.
    pub dma: Dma,
}

/// Reads a flattened device tree.
pub fn read_tree(path: &Path) -> Result<Tree> {
    ensure!(
        files::size(path)? <= LARGEST_TREE,
        "{} is larger than the {} that a device tree may be",
        text::path(path),
        Size(LARGEST_TREE)
    );
    Tree::parse(&files::read(path)?).cannot("read a device tree from", path)
}

impl Fit {
    /// Places `manifest`, whose `tees` come in a bundle of `bundle_size` bytes. `memory` overrides
    /// the size of the tree's RAM.
    pub fn of(
        tree: &Tree,
        manifest: &Manifest,
        tees: &[TeeEntry],
        bundle_size: u64,
        memory: Option<u64>,
    ) -> Result<Self> {
        let assumed = assumed_ram(tree, memory);
        let is_ram_assumed = assumed.is_some();
        let hardware = Hardware::read(tree, assumed).into_diagnostic()?;
        manifest.check_cores(hardware.mpidrs.len() as u8, false)?;
        let free = hardware.ram.without(&hardware.reserved).rounded_in(BLOCK);
        let bundle = free.iter().find(|region| region.size >= bundle_size).ok_or_else(|| {
            miette!("it has no {} MiB of RAM in one piece for the bundle", bundle_size / MIB)
        })?;
        let occupied = hardware.reserved.iter().chain([Region::new(bundle.start, bundle_size)]);
        let (ram, small_pages) = (hardware.ram.clone(), manifest.linux.small_pages);
        let machine = Machine { ram, occupied: occupied.collect(), small_pages };
        let plan = lull_plan::plan(&machine, tees).into_diagnostic()?;

        let is_confined = hardware.smmu.is_some();
        let bus = |host| pci::Bus { host: Host { is_confined, ..host }, functions: Vec::new() };
        let machine = hardware.machine(Vec::new(), hardware.pci.clone().map(bus));
        let io = lull_devices::assign(&machine, tees, &manifest.devices()).into_diagnostic()?;
        build_tables(&plan, &io, tees).into_diagnostic()?;
        let chosen =
            Chosen { cmdline: "", initrd: Region::default(), seeds: None, event_log: None };
        let linux = lull_devicetree::linux_tree(tree, &hardware, &io, &plan, tees, chosen);
        let smmus = Vec::from_iter(hardware.smmu.iter().chain(&hardware.other_smmus).copied());
        Ok(Self {
            console: lull_devicetree::find_console(tree).or(hardware
                .board
                .consoles
                .first()
                .copied()),
            withheld: lull_devicetree::withheld_devices(&tree.root, &linux.root),
            dma: Dma::of(tree, &io, &smmus),
            hardware,
            is_ram_assumed,
            plan,
            io,
            linux,
        })
    }
}

/// The RAM that a firmware would fill in, unless the tree has it already.
fn assumed_ram(tree: &Tree, size: Option<u64>) -> Option<RegionSet> {
    let nodes = tree.root.children.iter().filter(|node| node.has_string("device_type", "memory"));
    let banks = Vec::from_iter(nodes.flat_map(|node| Bus::root(&tree.root).registers(node)));
    // A tree may give a small bank just to show where RAM starts.
    let total = banks.iter().fold(0, |total: u64, bank| total.saturating_add(bank.size));
    if size.is_none() && total >= DEFAULT_MACHINE_MEMORY / 2 {
        return None;
    }
    let size = size.unwrap_or(DEFAULT_MACHINE_MEMORY);
    if let Some(board) = lull_devicetree::find_board(tree) {
        return Some(lull_devices::usual_ram(board, size));
    }
    let starts = banks.first().map(|bank| bank.start).into_iter().chain(USUAL_RAM);
    let guesses = starts.map(|start| RegionSet::from_iter([Region::new(start, size)]));
    // The right one holds the fewest of the devices' registers.
    guesses.min_by_key(|ram| {
        let used = |hardware: Hardware| hardware.listed.map(|listed| listed.registers.size());
        std::cmp::Reverse(Hardware::read(tree, Some(ram.clone())).ok().map(used))
    })
}

/// Builds every stage 2, in the part of the hypervisor's memory that its runtime leaves free.
fn build_tables(plan: &Plan, io: &Io, tees: &[TeeEntry]) -> Result<(), lull_paging::Error> {
    let mut tables = vec![Table::EMPTY; ((plan.hypervisor.size - MIB) / PAGE) as usize];
    let mut pool = Pool::new(&mut tables, plan.hypervisor.start + MIB);
    let of_tees = VmId::tees().zip(tees).map(|(id, tee)| plan.tee_grants(id, tee, io));
    of_tees.chain([plan.linux_grants(io)]).try_for_each(|grants| {
        let root = pool.new_root(Regime::Stage2)?;
        grants.iter().try_for_each(|grant| grant.map(&mut pool, root))
    })
}
