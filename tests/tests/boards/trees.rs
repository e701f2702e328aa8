//! Does on the host what the loader would do with each board's real device tree.

use lull::Toolchain;
use lull::build::boards::{Model, hikey, rpi4};
use lull::build::system;
use lull_abi::{MAX_LINUX_VMS, MIB, PAGE, Region, Uart, VmId};
use lull_bundle::TeeEntry;
use lull_devicetree::{Bus, Chosen, Gic, Hardware, Node, Start, Tree};
use lull_plan::{Machine, Plan, RegionSet};
use std::path::Path;

const GIB: u64 = 1024 * MIB;
/// More than the bundle of either board's system takes.
const BUNDLE_SIZE: u64 = 96 * MIB;

/// What the loader makes of a firmware's tree.
pub struct Outcome {
    pub firmware: Tree,
    hardware: Hardware,
    plan: Plan,
    /// All that Linux's stage 2 maps.
    mapped: RegionSet,
    pub linux: Tree,
    /// Each isolated Linux's name, its tree, and the registers that its stage 2 maps.
    isolated: Vec<(String, Tree, RegionSet)>,
}

impl Outcome {
    pub fn of(model: Model, firmware: Tree) -> Self {
        Self::of_system(model.description().usual_system, model, firmware)
    }

    pub fn of_system(name: &str, model: Model, firmware: Tree) -> Self {
        let board = lull_devicetree::find_board(&firmware).unwrap();
        assert_eq!(board.name, model.board().name);
        let manifest = system::load(name.as_ref()).unwrap();
        let tees: Vec<TeeEntry> =
            manifest.tees.iter().map(|tee| tee.with_image(&[0; 4096])).collect();
        let hardware = Hardware::read(&firmware, None).unwrap();
        let bundle = Region::new(board.load_address, BUNDLE_SIZE);
        assert!(hardware.ram.without(&hardware.reserved).contains(bundle));

        let occupied = hardware.reserved.iter().chain([bundle]).collect();
        let machine = Machine { ram: hardware.ram.clone(), occupied, ..Machine::default() };
        let plan = lull_plan::plan(&machine, &tees).unwrap();
        let machine = hardware.machine(Vec::new(), None);
        let io = lull_devices::assign(&machine, &tees, &manifest.devices()).unwrap();
        let chosen =
            Chosen { cmdline: "earlycon", initrd: Region::default(), seeds: None, event_log: None };
        let linux = lull_devicetree::linux_tree(&firmware, &hardware, &io, &plan, &tees, chosen);
        let isolated = |(id, tee): (VmId, &TeeEntry)| {
            let tree = lull_devicetree::isolated_tree(&firmware, &io, id, tee, chosen);
            let grants = plan.tee_grants(id, tee, &io);
            let mapped: RegionSet = grants.iter().map(|grant| grant.memory).collect();
            let tree = Tree::parse(&tree.flatten()).unwrap();
            (tee.name.to_owned(), tree, mapped.without(&hardware.ram))
        };
        let vms = VmId::tees().zip(&tees).filter(|(_, tee)| tee.linux.is_some());
        let outcome = Self {
            isolated: vms.map(isolated).collect(),
            mapped: plan.linux_grants(&io).iter().map(|grant| grant.memory).collect(),
            linux: Tree::parse(&linux.flatten()).unwrap(),
            firmware,
            hardware,
            plan,
        };
        outcome.check_memory();
        outcome
    }

    /// The tree of the isolated Linux called `name`, and the registers that it can reach.
    pub fn isolated(&self, name: &str) -> (Tree, RegionSet) {
        let (_, tree, registers) = self.isolated.iter().find(|vm| vm.0 == name).unwrap();
        (tree.clone(), registers.clone())
    }

    /// Every byte of RAM has an owner, and Linux can reach no other's.
    fn check_memory(&self) {
        let Self { plan, hardware, .. } = self;
        let private = plan.tees.iter().map(|tee| tee.memory).chain([plan.hypervisor, plan.images]);
        private.for_each(|region| assert!(!self.reaches(region), "{region}"));
        let owned = plan.tee_memory().iter().chain([plan.hypervisor]).collect::<RegionSet>();
        assert!(
            owned.iter().all(|region| hardware.ram.without(&hardware.reserved).contains(region))
        );
        assert_eq!(hardware.ram.without(&owned), plan.linux);

        let seen_by_linux = Hardware::read(&self.with_firmwares_timer(), None).unwrap();
        assert_eq!(seen_by_linux.ram, plan.linux);
        assert_eq!((&seen_by_linux.mpidrs, seen_by_linux.start), (&hardware.mpidrs, Start::Psci));
        let console = lull_devicetree::find_console;
        assert_eq!(console(&self.linux), console(&self.firmware));
    }

    /// Linux's tree, with the EL2 timer that `Hardware::read` insists on.
    fn with_firmwares_timer(&self) -> Tree {
        let mut tree = self.linux.clone();
        tree.root.children.insert(0, self.firmware.root.child("timer").unwrap().clone());
        tree
    }

    pub fn reaches(&self, region: Region) -> bool {
        self.mapped.iter().any(|mapped| mapped.overlaps(region))
    }

    /// The names of the enabled nodes that Linux's tree lacks, but not of those below them.
    /// The loader's own list would agree with its mistakes, and leaves out nodes with no driver.
    pub fn withheld(&self) -> Vec<String> {
        fn compare(firmware: &Node, linux: &Node, names: &mut Vec<String>) {
            for node in firmware.children.iter().filter(|node| node.is_enabled()) {
                match linux.child(&node.name) {
                    Some(copy) => compare(node, copy, names),
                    None => names.push(node.name.clone()),
                }
            }
        }
        let mut names = Vec::new();
        compare(&self.firmware.root, &self.linux.root, &mut names);
        names.retain(|name| !name.starts_with("memory@") && name != "__symbols__");
        names
    }
}

fn read(path: &Path) -> Tree {
    Tree::parse(&std::fs::read(path).unwrap()).unwrap()
}

pub fn hikey_tree() -> Tree {
    read(&hikey::stock_tree(&Toolchain::new().unwrap()).unwrap())
}

fn gic_400(distributor: u64) -> Gic {
    let cpu_interface = Region::new(distributor + PAGE, 2 * PAGE);
    Gic::V2 { distributor: Region::new(distributor, PAGE), cpu_interface }
}

/// The Pi's tree as its firmware completes it: RAM, less the GPU's part and the peripherals.
pub fn pi_with(size: u64) -> Tree {
    let mut tree = read(&rpi4::stock_tree(&Toolchain::new().unwrap()).unwrap());
    let banks = [(0, 948 * MIB), (GIB, 0xfc00_0000), (4 * GIB, 6 * GIB), (6 * GIB, 8 * GIB)];
    let banks = banks.into_iter().filter(|&(start, _)| start < size);
    let cells: Vec<_> =
        banks.flat_map(|(start, end)| [start >> 32, start, end.min(size) - start]).collect();
    lull::build::boards::tree::edit(&mut tree, "memory@0", |node| {
        node.with_numbers("reg", 1, &cells)
    })
    .unwrap();
    tree
}

#[test]
fn the_pi_keeps_its_devices_at_every_memory_size() {
    // What is left after the GPU, the peripherals, the firmware's stub, and 124 MiB for Lull's VMs.
    for (gibibytes, mebibytes_for_linux) in [(1, 823), (2, 1847), (4, 3831), (8, 7927)] {
        let pi = Outcome::of(Model::Rpi4, pi_with(gibibytes * GIB));
        assert_eq!(pi.plan.linux.size() / MIB, mebibytes_for_linux);
        assert_eq!(pi.hardware.mpidrs, [0, 1, 2, 3]);
        assert_eq!(pi.hardware.start, Start::SpinTable(vec![0xd8, 0xe0, 0xe8, 0xf0]));
        assert_eq!(pi.hardware.gic, gic_400(0xff84_1000));
        assert_eq!(lull_devicetree::find_console(&pi.linux), Some(Uart::ns8250(0xfe21_5040, 2)));
        // The older interrupt controller, which Linux does not use beside the GIC.
        assert_eq!(pi.withheld(), ["interrupt-controller@40000000"]);

        // SD, Ethernet, PCIe with USB's registers behind it, and the display.
        for device in [0xfe34_0000, 0xfd58_0000, 0xfd50_0000, 24 * GIB, 0xfe40_0000, 0xfef0_0000] {
            assert!(pi.mapped.contains(Region::new(device, PAGE)), "{device:#x}");
        }
        // The stub or TF-A, the OTP, the counter's controls, and the GIC's virtualization.
        for (start, size) in
            [(0, 0x8_0000), (0xfe20_f000, PAGE), (0xff80_0000, PAGE), (0xff84_4000, 4 * PAGE)]
        {
            assert!(!pi.reaches(Region::new(start, size)), "{start:#x}");
        }
    }
}

#[test]
fn hikey_has_two_clusters_and_keeps_all_but_its_debug_blocks() {
    let hikey = Outcome::of(Model::Hikey, hikey_tree());
    assert_eq!(hikey.hardware.mpidrs, [0, 1, 2, 3, 0x100, 0x101, 0x102, 0x103]);
    assert_eq!(hikey.hardware.start, Start::Psci);
    assert_eq!(hikey.hardware.gic, gic_400(0xf680_1000));
    assert_eq!(lull_devicetree::find_console(&hikey.linux), Some(Uart::pl011(0xf711_3000)));
    assert_eq!(hikey.plan.linux.size() / MIB, 865);

    let mut kinds = hikey.withheld();
    kinds.iter_mut().for_each(|name| name.truncate(name.find('@').unwrap_or(name.len())));
    kinds.sort();
    kinds.dedup();
    // CoreSight's parts, the cores' controller and the SRAM.
    assert_eq!(kinds.join(" "), "acpu_sctrl cti debug etf etm etr funnel sram tpiu");

    // eMMC, SD, USB, the display, and the memory of the firmware's mailbox.
    for device in [0xf723_d000, 0xf723_e000, 0xf72c_0000, 0xf410_0000, 0x06df_f000] {
        assert!(hikey.mapped.contains(Region::new(device, PAGE)), "{device:#x}");
    }
    // The MCU's firmware, secure RAM, trace and debug, the GIC's virtualization, and EL3's SRAM.
    for (start, end) in [
        (0x05e0_0000, 0x05f0_0000),
        (0x3e00_0000, GIB),
        (0xf640_0000, 0xf660_0000),
        (0xf680_4000, 0xf680_8000),
        (0xfff8_0000, 4 * GIB),
    ] {
        assert!(!hikey.reaches(Region::between(start, end)), "{start:#x}");
    }
}

/// A node that has registers.
#[derive(Debug)]
struct Described<'a> {
    name: &'a str,
    registers: Vec<Region>,
    /// The IDs of its shared interrupts at the GIC.
    interrupts: Vec<u32>,
}

/// `size` is the number of cells by which the GIC names an interrupt.
fn describe<'a>(
    parent: &'a Node,
    bus: &Bus,
    gic: Option<u32>,
    size: usize,
    all: &mut Vec<Described<'a>>,
) {
    const FIRST_SHARED: u32 = 32;
    for node in &parent.children {
        let is_on_gic = node.cell("interrupt-parent", 0).is_none_or(|other| Some(other) == gic);
        let cell = |index| node.cell("interrupts", index).filter(|_| is_on_gic);
        let entries = (0..).map_while(|entry| Some((cell(size * entry)?, cell(size * entry + 1)?)));
        // A PCI host's routes to the GIC each end with its three cells.
        let map = node.cells("interrupt-map");
        let routes = map.chunks_exact(8).filter(|route| Some(route[4]) == gic);
        let routes = routes.map(|route| (route[5], route[6]));
        let shared = entries.chain(routes).filter(|&(kind, _)| kind == 0);
        let interrupts = shared.map(|(_, number)| number + FIRST_SHARED).collect();
        all.push(Described { name: &node.name, registers: bus.registers(node), interrupts });
        describe(node, &bus.below(node), gic, size, all);
    }
}

#[test]
fn each_named_device_is_in_the_tree_and_shares_nothing_with_an_unnamed_one() {
    for (model, Tree { root, .. }) in [(Model::Rpi4, pi_with(GIB)), (Model::Hikey, hikey_tree())] {
        let mut nodes = Vec::new();
        describe(&root, &Bus::root(&root), root.cell("interrupt-parent", 0), 3, &mut nodes);
        let devices = model.board().devices;
        let starts_at = |node: &Described, registers: Region| {
            node.registers.first().is_some_and(|first| first.start == registers.start)
        };
        let (named, unnamed): (Vec<_>, Vec<_>) = nodes
            .iter()
            .partition(|node| devices.iter().any(|device| starts_at(node, device.registers)));
        for device in devices {
            let node =
                named.iter().find(|node| starts_at(node, device.registers)).expect(device.name);
            assert_eq!(node.interrupts.first(), Some(&device.interrupt), "{node:?}");
            assert!(device.registers.contains(node.registers[0]), "{node:?}");
            let page = device.registers.rounded_out(PAGE);
            for other in &unnamed {
                let is_in_page =
                    |range: &Region| range.start < page.end() && page.start < range.end();
                let shares = other.registers.iter().any(is_in_page)
                    || other.interrupts.contains(&device.interrupt);
                assert!(!shares, "{} and {}", device.name, other.name);
            }
        }
    }
}

#[test]
fn no_node_uses_a_doorbells_interrupt() {
    let stock = |name| read(&Toolchain::new().unwrap().kernel().unwrap().device_trees().join(name));
    for (model, Tree { root, .. }) in [
        (Model::Rpi4, pi_with(GIB)),
        (Model::Hikey, hikey_tree()),
        (Model::Rpi5, stock("broadcom/bcm2712-rpi-5-b.dtb")),
        (Model::Rock5b, stock("rockchip/rk3588-rock-5b.dtb")),
    ] {
        let mut nodes = Vec::new();
        let size = if model == Model::Rock5b { 4 } else { 3 };
        describe(&root, &Bus::root(&root), root.cell("interrupt-parent", 0), size, &mut nodes);
        let first = model.board().first_doorbell;
        let doorbells = first..first + MAX_LINUX_VMS as u32;
        for node in &nodes {
            assert!(!node.interrupts.iter().any(|id| doorbells.contains(id)), "{node:?}");
        }
        // Only a higher one in use shows that the GIC has these.
        assert!(nodes.iter().flat_map(|node| &node.interrupts).any(|&id| id >= doorbells.end));
    }
}
