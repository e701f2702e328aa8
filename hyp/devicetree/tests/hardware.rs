//! Reading the firmware's tree.

mod common;

use common::*;
use lull_abi::{Region, Uart};
use lull_devicetree::{Error, Gic, Hardware, Node, Start, find_board, find_console};

/// Reads QEMU's tree with `replacement` in place of the node of its name.
fn read_with(replacement: Node) -> Result<Hardware, Error> {
    let mut tree = virt_gic_v3();
    let node = tree.root.children.iter_mut().find(|node| node.name == replacement.name).unwrap();
    *node = replacement;
    Hardware::read(&tree, None)
}

#[test]
fn qemu_is_read_with_either_gic() {
    assert_eq!(find_board(&virt_gic_v2()).unwrap().name, "qemu-virt");
    let distributor = Region::new(0x800_0000, 0x1_0000);
    let v2 = Gic::V2 { distributor, cpu_interface: Region::new(0x801_0000, 0x1_0000) };
    let v3 = Gic::V3 { distributor, redistributors: vec![Region::new(0x80a_0000, 0xf6_0000)] };
    for (tree, gic) in [(virt_gic_v2(), v2), (virt_gic_v3(), v3)] {
        let hardware = Hardware::read(&tree, None).unwrap();
        assert!(hardware.ram.iter().eq([Region::new(GIB, GIB)]));
        assert_eq!((hardware.gic, hardware.timer_interrupt), (gic, 26));
        assert_eq!((hardware.mpidrs, hardware.entropy), (vec![0, 1], SEED.to_vec()));
    }
}

#[test]
fn clusters_holes_and_bus_ranges_are_read() {
    assert!(find_board(&two_clusters()).is_none());
    let hardware = Hardware::read(&two_clusters(), None).unwrap();
    assert_eq!(hardware.mpidrs, [0, 1, 2, 3, 0x100, 0x101, 0x102, 0x103]);
    let ram = [Region::new(0, 0x5e0_0000), Region::between(0x5f0_0000, 0x3e00_0000)];
    assert!(hardware.ram.iter().eq(ram));
    let reserved = [Region::new(0x10_0000, 0x1000), Region::new(0x21f0_0000, 0x10_0000)];
    assert!(hardware.reserved.iter().eq(reserved));
    let gic = [Region::new(0xf680_1000, 0x1000), Region::new(0xf680_2000, 0x2000)];
    assert_eq!(hardware.gic.registers(), gic);
    assert!(hardware.entropy.is_empty());
}

#[test]
fn each_missing_or_unusable_part_is_named() {
    let good = |name| virt_gic_v3().root.child(name).unwrap().clone();
    let not_a_ppi = [1, 13, 4, 1, 14, 4, 1, 11, 4, 1, 16, 4];
    for (replacement, part) in [
        (Node::new("memory@40000000"), "memory"),
        (Node::new("psci"), "PSCI firmware or spin table"),
        (good("psci").with_strings("method", &["hvc"]), "PSCI firmware or spin table"),
        (cpus(1, &[]), "CPU"),
        (good("intc").with_strings("status", &["disabled"]), "GICv2 or GICv3"),
        (good("intc").with_numbers("#redistributor-regions", 1, &[2]), "GICv2 or GICv3"),
        (good("timer").with_numbers("interrupts", 1, &not_a_ppi[..9]), "EL2 timer"),
        (good("timer").with_numbers("interrupts", 1, &not_a_ppi), "EL2 timer"),
    ] {
        assert_eq!(read_with(replacement), Err(Error::Missing(part)));
    }
}

#[test]
fn a_seventeenth_core_is_refused() {
    let error = read_with(cpus(1, &Vec::from_iter(0..17))).unwrap_err();
    assert_eq!(error.to_string(), "the machine has 17 cores, and Lull runs on at most 16");
}

#[test]
fn the_timer_is_found_where_interrupts_take_four_cells() {
    let mut tree = virt_gic_v3();
    let interrupts = [[1, 13, 8, 0], [1, 14, 8, 0], [1, 11, 8, 0], [1, 10, 8, 0]].concat();
    for node in &mut tree.root.children {
        *node = match node.name.as_str() {
            "intc" => node.clone().with_numbers("#interrupt-cells", 1, &[4]),
            "timer" => node.clone().with_numbers("interrupts", 1, &interrupts),
            _ => continue,
        };
    }
    assert_eq!(Hardware::read(&tree, None).unwrap().timer_interrupt, 26);
}

#[test]
fn a_spin_table_stands_in_for_psci() {
    let hardware = Hardware::read(&spin_table(), None).unwrap();
    assert_eq!(hardware.start, Start::SpinTable(vec![0xd8, 0xe0]));
    assert_eq!(Hardware::read(&virt_gic_v2(), None).unwrap().start, Start::Psci);
}

#[test]
fn the_boards_hidden_memory_is_no_ram_whoever_lists_it() {
    let mapped = [Region::new(0, 2 * GIB)].into_iter().collect();
    for (mapped, end) in [(None, 0x3b40_0000), (Some(mapped), 2 * GIB)] {
        let hardware = Hardware::read(&spin_table(), mapped).unwrap();
        assert!(hardware.ram.iter().eq([Region::between(0x8_0000, end)]));
    }
}

#[test]
fn the_console_is_found_by_path_or_by_alias() {
    assert_eq!(find_console(&virt_gic_v2()), Some(Uart::pl011(0x900_0000)));
    assert_eq!(find_console(&spin_table()), Some(Uart::ns8250(0xfe21_5040, 2)));
    assert_eq!(find_console(&two_clusters()), None);
}

#[test]
fn the_pci_bridge_is_read_and_an_smmu_counts_only_if_it_sees_the_whole_bus() {
    let hardware = Hardware::read(&virt_gic_v3(), None).unwrap();
    let host = hardware.pci.unwrap();
    assert_eq!(host.memory, Region::new(0x1000_0000, 0x2eff_0000));
    assert_eq!(host.interrupts[6], [37, 38, 35, 36].map(Some));
    assert_eq!(hardware.smmu, Some(Region::new(0x905_0000, 0x2_0000)));

    let bridge = virt_gic_v3().root.child("pcie").unwrap().clone();
    let half = bridge.clone().with_numbers("iommu-map", 1, &[0, SMMU_PHANDLE, 0, 0x8000]);
    for partial in [half, bridge.without("iommu-map")] {
        assert_eq!(read_with(partial).unwrap().smmu, None);
    }
}

#[test]
fn memory_that_the_roots_cells_cannot_name_is_refused() {
    for (address_cells, size_cells) in [(1, 2), (0, 2), (5, 2), (2, 0), (2, 5)] {
        let mut tree = virt_gic_v3();
        tree.root = tree.root.with_numbers("#address-cells", 1, &[address_cells]);
        tree.root = tree.root.with_numbers("#size-cells", 1, &[size_cells]);
        let ram = [Region::new(GIB, 4 * GIB)].into_iter().collect();
        let error = Hardware::read(&tree, Some(ram)).unwrap_err();
        assert!(error.to_string().contains("#address-cells"), "{error}");
    }
}
