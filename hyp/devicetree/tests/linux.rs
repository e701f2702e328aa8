//! What Linux's tree has, and what it lacks.

mod common;

use common::*;
use lull_abi::{BLOCK, DeviceName, Kind, PAGE, Region, VmSet};
use lull_bundle::{Assignment, Devices, IsolatedLinux, TeeEntry};
use lull_devices::pci::{Bus, Function, Host};
use lull_devicetree::{Chosen, Hardware, Node, Tree, find_board, linux_tree};
use lull_plan::{Io, Machine, Plan, plan};

const CHOSEN: Chosen = Chosen {
    cmdline: "quiet",
    initrd: Region::new(GIB, 100),
    seeds: Some(([1; 32], 2)),
    event_log: None,
};
const I2C: Region = Region::new(0xf710_2000, PAGE);

fn tee(name: &'static str, kind: Kind, callers: u64) -> TeeEntry<'static> {
    let (memory, shared_memory, callers) = (BLOCK, Some(BLOCK), VmSet(callers));
    TeeEntry {
        name,
        kind,
        memory,
        address: None,
        callers,
        shared_memory,
        watchdog_ms: Some(1),
        role: lull_bundle::Role::Ordinary,
        image: &[0],
        linux: None,
    }
}

/// The tree as Linux reads it. Of a board that Lull does not know, Linux owns the GIC and I2C.
fn build(firmware: &Tree, tees: &[TeeEntry], chosen: Chosen) -> (Tree, Plan) {
    build_with(firmware, tees, chosen, &Devices::default())
}

fn build_with(
    firmware: &Tree,
    tees: &[TeeEntry],
    chosen: Chosen,
    devices: &Devices,
) -> (Tree, Plan) {
    let hardware = Hardware::read(firmware, None).unwrap();
    let io = match find_board(firmware) {
        Some(board) => {
            let gic = hardware.gic.with_redistributors(Vec::new());
            let pci = hardware.pci.clone().map(|host| Bus {
                host: Host { is_confined: true, ..host },
                functions: vec![Function { id: 0x18, interrupt: Some(38), ..Function::default() }],
            });
            let machine =
                lull_devices::Machine { board, gic, pci, ..hardware.machine(Vec::new(), None) };
            lull_devices::assign(&machine, tees, devices).unwrap()
        }
        None => Io {
            linux: hardware.gic.registers().into_iter().chain([I2C]).collect(),
            ..Io::default()
        },
    };
    let machine = Machine {
        ram: hardware.ram.clone(),
        occupied: hardware.reserved.clone(),
        small_pages: false,
    };
    let plan = plan(&machine, tees).unwrap();
    let blob = linux_tree(firmware, &hardware, &io, &plan, tees, chosen).flatten();
    assert!(!blob.windows(SEED.len()).any(|bytes| bytes == SEED), "the firmware's seed leaked");
    (Tree::parse(&blob).unwrap(), plan)
}

fn find<'a>(tree: &'a Tree, path: &str) -> Option<&'a Node> {
    path.split('/').try_fold(&tree.root, |node, name| node.child(name))
}

fn numbers(tree: &Tree, path: &str, property: &str, cells: usize) -> Vec<u64> {
    let bytes = find(tree, path).unwrap().get(property).unwrap_or_default();
    let number = |bytes: &[u8]| bytes.iter().fold(0, |high, &low| high << 8 | u64::from(low));
    bytes.chunks(4 * cells).map(number).collect()
}

fn says(tree: &Tree, path: &str, property: &str, text: &str) -> bool {
    find(tree, path).unwrap().has_string(property, text)
}

#[test]
fn only_devices_that_linux_owns_are_listed() {
    for firmware in [virt_gic_v2(), virt_gic_v3()] {
        let (tree, _) = build(&firmware, &[], CHOSEN);
        for path in ["pl011@9000000", "cpus"] {
            assert_eq!(find(&tree, path), Some(find(&firmware, path).unwrap()));
        }
        for path in ["fw-cfg@9020000", "virtio_mmio@a000000", "flash@0", "intc/its@8080000"] {
            assert_eq!(find(&tree, path), None);
        }
        assert_eq!(find(&tree, "pcie").unwrap().get("msi-map"), None);
        assert!(says(&tree, "psci", "method", "smc"));
    }
}

#[test]
fn linux_gets_neither_the_virtual_gic_nor_the_virtual_timer() {
    let (tree, _) = build(&virt_gic_v2(), &[], CHOSEN);
    assert_eq!(numbers(&tree, "intc", "reg", 2), [0x800_0000, 0x1_0000, 0x801_0000, 0x1_0000]);
    assert_eq!(numbers(&tree, "intc", "interrupts", 1), []);
    assert_eq!(numbers(&tree, "timer", "interrupts", 1), [1, 14, 4]);
    assert!(says(&tree, "timer", "interrupt-names", "phys"));
}

#[test]
fn devices_are_judged_by_their_physical_addresses() {
    let firmware = two_clusters();
    let (tree, _) = build(&firmware, &[], CHOSEN);
    assert!(find(&tree, "soc/apb/i2c@2000/pmic@48").is_some());
    assert_eq!(find(&tree, "soc/apb/dma@3000"), None);
    assert_eq!(numbers(&tree, "soc/intc", "reg", 1), [0x80_1000, 0x1000, 0x80_2000, 0x2000]);
    assert_eq!(find(&tree, "firmware/optee"), None, "TrustZone's OP-TEE is out of reach");
}

#[test]
fn memory_is_linuxs_part_with_the_firmwares_reservations() {
    let firmware = two_clusters();
    let (tree, plan) = build(&firmware, &[tee("echo", Kind::Native, 1)], CHOSEN);
    let ram: Vec<u64> = plan.linux.iter().flat_map(|ram| [ram.start, ram.size]).collect();
    assert_eq!(numbers(&tree, "memory@0", "reg", 2), ram);
    assert_eq!(tree.root.children.iter().filter(|node| node.name.starts_with("memory")).count(), 1);
    assert_eq!(find(&tree, "reserved-memory"), find(&firmware, "reserved-memory"));
    assert_eq!(tree.reservations, firmware.reservations);
}

#[test]
fn chosen_holds_only_what_was_given_and_the_console() {
    let (tree, _) = build(&virt_gic_v3(), &[], CHOSEN);
    assert!(says(&tree, "chosen", "bootargs", "quiet"));
    assert!(says(&tree, "chosen", "stdout-path", "/pl011@9000000"));
    assert_eq!(numbers(&tree, "chosen", "linux,initrd-start", 2), [GIB]);
    assert_eq!(numbers(&tree, "chosen", "linux,initrd-end", 2), [GIB + 100]);
    assert_eq!(numbers(&tree, "chosen", "kaslr-seed", 2), [2]);
    assert_eq!(find(&tree, "chosen").unwrap().get("rng-seed"), Some(&[1; 32][..]));

    let bare = Chosen { initrd: Region::default(), seeds: None, ..CHOSEN };
    let (tree, _) = build(&virt_gic_v3(), &[], bare);
    let properties = &find(&tree, "chosen").unwrap().properties;
    assert!(properties.iter().map(|(name, _)| name).eq(["bootargs", "stdout-path"]));
}

#[test]
fn a_native_tee_has_a_window_only_if_linux_may_call_it() {
    let tees = [tee("app", Kind::Native, 0b01), tee("vault", Kind::Native, 0b10)];
    let (tree, plan) = build(&virt_gic_v3(), &tees, CHOSEN);
    assert!(says(&tree, "hypervisor", "compatible", "lull,hypervisor"));
    assert_eq!(numbers(&tree, "hypervisor/tee-1", "reg", 2), [plan.windows[0].memory.start, BLOCK]);
    let vault = "hypervisor/tee-2";
    assert!(says(&tree, vault, "label", "vault") && says(&tree, vault, "lull,kind", "native"));
    assert_eq!(numbers(&tree, vault, "lull,id", 1), [2]);
    assert_eq!(numbers(&tree, vault, "lull,memory-size", 2), [BLOCK]);
    assert_eq!(numbers(&tree, vault, "reg", 2), []);
}

#[test]
fn two_optees_get_one_conduit_each() {
    let tees = [tee("a", Kind::Optee, 1), tee("echo", Kind::Native, 1), tee("b", Kind::Optee, 1)];
    for firmware in [virt_gic_v3(), two_clusters()] {
        let (tree, _) = build(&firmware, &tees, CHOSEN);
        for (driver, tee, method) in [
            ("firmware/optee", "hypervisor/tee-1", "smc"),
            ("firmware/optee-2", "hypervisor/tee-3", "hvc"),
        ] {
            assert!(says(&tree, driver, "compatible", "linaro,optee-tz"));
            assert!(says(&tree, driver, "method", method));
            assert!(says(&tree, tee, "lull,method", method));
        }
    }
}

#[test]
fn cores_from_a_spin_table_are_started_by_psci_and_the_screen_is_kept() {
    let (tree, _) = build(&spin_table(), &[], CHOSEN);
    assert!(says(&tree, "cpus/cpu@1", "enable-method", "psci"));
    assert_eq!(numbers(&tree, "cpus/cpu@1", "cpu-release-addr", 2), []);
    assert!(says(&tree, "psci", "method", "smc"));
    assert_eq!(numbers(&tree, "chosen/framebuffer", "reg", 2), [0x3e40_2000, 0x7e_9000]);
}

#[test]
fn an_assigned_device_leaves_only_its_interrupt() {
    let assign = |name| Assignment { device: DeviceName::new(name).unwrap(), owner: 1 };
    let devices =
        Devices { assignments: vec![assign("uart0"), assign("pci:03.0")], watches: vec![] };
    let (tree, _) = build_with(&virt_gic_v3(), &[tee("a", Kind::Native, 1)], CHOSEN, &devices);
    assert_eq!(find(&tree, "pl011@9000000"), None);
    assert_eq!(numbers(&tree, "hypervisor/tee-1", "interrupts", 1), [0, 1, 4, 0, 6, 4]);
    let window = [0x200_0000, 0, 0x2000_0000, 0, 0x2000_0000, 0, 0x1eff_0000];
    assert_eq!(numbers(&tree, "pcie", "ranges", 1), window);
    assert_eq!(find(&tree, "pcie").unwrap().get("iommu-map"), None);
    assert_eq!(find(&tree, "smmuv3"), None);
}

#[test]
fn an_isolated_linux_leaves_its_doorbell_and_takes_its_cores_with_their_interrupts() {
    let assignment = Assignment { device: DeviceName::new("pci:03.0").unwrap(), owner: 2 };
    let devices = Devices { assignments: vec![assignment], watches: vec![] };
    let isolated = |name, cores| TeeEntry {
        linux: Some(IsolatedLinux { cores, ..IsolatedLinux::default() }),
        ..tee(name, Kind::Linux, 1)
    };
    for (cores, interrupts) in [(0, &[0, 217, 1, 0, 6, 4][..]), (0b10, &[0, 217, 1])] {
        let tees = [isolated("a", 0), isolated("b", cores)];
        let (tree, plan) = build_with(&virt_gic_v3(), &tees, CHOSEN, &devices);
        assert!(says(&tree, "hypervisor/tee-2", "lull,kind", "linux"));
        assert_eq!(numbers(&tree, "hypervisor/tee-2", "interrupts", 1), interrupts);
        assert_eq!(numbers(&tree, "hypervisor/tee-2", "reg", 2)[0], plan.windows[1].memory.start);
        let is_hidden = |cpu| says(&tree, &format!("cpus/cpu@{cpu}"), "status", "fail");
        assert_eq!([0, 1].map(is_hidden), [false, cores != 0]);
    }
}

#[test]
fn memory_that_is_too_large_for_one_size_cell_takes_several_entries() {
    let mut firmware = spin_table();
    let banks = [[1, 0, 2 * GIB], [1, 2 * GIB, 2 * GIB], [2, 0, 2 * GIB]];
    firmware.root = firmware.root.with_numbers("#size-cells", 1, &[1]);
    let memory = firmware.root.children.iter_mut().find(|node| node.name == "memory@0").unwrap();
    *memory = memory.clone().with_numbers("reg", 1, banks.as_flattened());
    let (tree, _) = build(&firmware, &[], CHOSEN);
    let expected = [banks[0], banks[1], [2, 0, 2 * GIB - BLOCK]];
    assert_eq!(numbers(&tree, "memory@100000000", "reg", 1), expected.as_flattened());
}
