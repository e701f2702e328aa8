//! Trees such as firmware passes.

use lull_devicetree::{Node, Tree};

pub const GIB: u64 = 1 << 30;
pub const SEED: [u8; 32] = [0x5e; 32];
const ITS_PHANDLE: u64 = 9;
pub const SMMU_PHANDLE: u64 = 10;

pub fn compatible(name: &str, model: &str) -> Node {
    Node::new(name).with_strings("compatible", &[model])
}

fn device(name: &str, model: &str, cells: usize, registers: &[u64]) -> Node {
    compatible(name, model).with_numbers("reg", cells, registers)
}

fn bus(node: Node, address_cells: u64, size_cells: u64) -> Node {
    let node = node.with_numbers("#address-cells", 1, &[address_cells]);
    node.with_numbers("#size-cells", 1, &[size_cells])
}

fn memory(name: &str, registers: &[u64]) -> Node {
    Node::new(name).with_strings("device_type", &["memory"]).with_numbers("reg", 2, registers)
}

pub fn cpus(cells: usize, mpidrs: &[u64]) -> Node {
    let cpu = |&mpidr: &u64| {
        let node = Node::new(format!("cpu@{mpidr:x}")).with_strings("device_type", &["cpu"]);
        node.with_numbers("reg", cells, &[mpidr]).with_strings("enable-method", &["psci"])
    };
    bus(Node::new("cpus"), cells as u64, 0)
        .with_children([Node::new("cpu-map")])
        .with_children(mpidrs.iter().map(cpu))
}

fn root(model: &str) -> Node {
    let interrupts = [1, 13, 4, 1, 14, 4, 1, 11, 4, 1, 10, 4];
    bus(compatible("", model), 2, 2).with_children([
        compatible("psci", "arm,psci-0.2").with_strings("method", &["smc"]),
        compatible("timer", "arm,armv8-timer").with_numbers("interrupts", 1, &interrupts),
    ])
}

fn gic(model: &str, cells: usize, registers: &[u64]) -> Node {
    let node = device("intc", model, cells, registers).with_numbers("#interrupt-cells", 1, &[3]);
    bus(node, 2, 2).with_numbers("interrupts", 1, &[1, 9, 4]).with("ranges", [])
}

pub fn virt_gic_v2() -> Tree {
    let frames = [0x800_0000, 0x801_0000, 0x803_0000, 0x804_0000].map(|start| [start, 0x1_0000]);
    virt(gic("arm,cortex-a15-gic", 2, frames.as_flattened()))
}

pub fn virt_gic_v3() -> Tree {
    let its = device("its@8080000", "arm,gic-v3-its", 2, &[0x808_0000, 0x2_0000]);
    let gic = gic("arm,gic-v3", 2, &[0x800_0000, 0x1_0000, 0x80a_0000, 0xf6_0000]);
    virt(gic.with_children([its.with_numbers("phandle", 1, &[ITS_PHANDLE])]))
}

fn virt(gic: Node) -> Tree {
    let pci = device("pcie", "pci-host-ecam-generic", 2, &[0x40_1000_0000, 0x1000_0000]);
    let route = |line: u64| {
        [(line / 4) << 11, 0, 0, line % 4 + 1, 1, 0, 0, 0, 3 + (line / 4 + line) % 4, 4]
    };
    let pci = pci
        .with_numbers("ranges", 1, &[0x200_0000, 0, 0x1000_0000, 0, 0x1000_0000, 0, 0x2eff_0000])
        .with_numbers("interrupt-map-mask", 1, &[0x1800, 0, 0, 7])
        .with_numbers("interrupt-map", 1, &(0..16).flat_map(route).collect::<Vec<_>>())
        .with_numbers("iommu-map", 1, &[0, SMMU_PHANDLE, 0, 0x1_0000]);
    let smmu = device("smmuv3", "arm,smmu-v3", 2, &[0x905_0000, 0x2_0000]);
    let root = root("linux,dummy-virt").with_children([
        memory("memory@40000000", &[GIB, GIB]),
        cpus(1, &[0, 1]),
        gic,
        smmu.with_numbers("phandle", 1, &[SMMU_PHANDLE]),
        device("pl011@9000000", "arm,pl011", 2, &[0x900_0000, 0x1000]),
        device("fw-cfg@9020000", "qemu,fw-cfg-mmio", 2, &[0x902_0000, 0x18]),
        device("virtio_mmio@a000000", "virtio,mmio", 2, &[0xa00_0000, 0x200]),
        device("flash@0", "cfi-flash", 2, &[0, 0x400_0000, 0x400_0000, 0x400_0000]),
        bus(pci, 3, 2).with_numbers("msi-map", 1, &[0, ITS_PHANDLE, 0, 0x1_0000]),
        Node::new("chosen").with("rng-seed", SEED).with_strings("stdout-path", &["/pl011@9000000"]),
        Node::new("secure-chosen").with("rng-seed", SEED),
    ]);
    Tree { root, reservations: Vec::new() }
}

/// Two clusters, holes in RAM, an OP-TEE in TrustZone, and devices behind two levels of `ranges`.
pub fn two_clusters() -> Tree {
    let i2c = bus(device("i2c@2000", "test,i2c", 1, &[0x2000, 0x100]), 1, 0)
        .with_children([device("pmic@48", "test,pmic", 1, &[0x48])]);
    let apb = bus(compatible("apb", "simple-bus"), 1, 1)
        .with_numbers("ranges", 1, &[0, 0x110_0000, 0x10_0000])
        .with_children([i2c, device("dma@3000", "test,dma", 1, &[0x3000, 0x100])]);
    let frames = [0x80_1000, 0x1000, 0x80_2000, 0x2000, 0x80_4000, 0x2000, 0x80_6000, 0x2000];
    let soc = bus(compatible("soc", "simple-bus"), 1, 1)
        .with_numbers("ranges", 1, &[0, 0, 0xf600_0000, 0x200_0000])
        .with_children([gic("arm,gic-400", 1, &frames), apb]);
    let reserved = bus(Node::new("reserved-memory"), 2, 2)
        .with("ranges", [])
        .with_children([device("ramoops@21f00000", "ramoops", 2, &[0x21f0_0000, 0x10_0000])]);
    let root = root("test,two-clusters").with_children([
        memory("memory@0", &[0, 0x5e0_0000, 0x5f0_0000, 0x3810_0000]),
        memory("memory@3e000000", &[0x3e00_0000, 0x200_0000]).with_strings("status", &["disabled"]),
        reserved,
        cpus(2, &[0, 1, 2, 3, 0x100, 0x101, 0x102, 0x103]),
        soc,
        Node::new("firmware").with_children([compatible("optee", "linaro,optee-tz")]),
    ]);
    Tree { root, reservations: vec![lull_abi::Region::new(0x10_0000, 0x1000)] }
}

/// What a Raspberry Pi 4's firmware passes: no PSCI, an alias for the console, and a frame buffer
/// in the GPU's memory.
pub fn spin_table() -> Tree {
    let mut cpus = cpus(1, &[0, 1]);
    for (cpu, slot) in cpus.children[1..].iter_mut().zip([0xd8, 0xe0]) {
        let node = cpu.clone().with_strings("enable-method", &["spin-table"]);
        *cpu = node.with_numbers("cpu-release-addr", 2, &[slot]);
    }
    let soc = bus(compatible("soc", "simple-bus"), 1, 1)
        .with_numbers("ranges", 1, &[0x7e00_0000, 0, 0xfe00_0000, 0x200_0000])
        .with_children([
            gic("arm,gic-400", 1, &[0x7f84_1000, 0x1000, 0x7f84_2000, 0x2000]),
            device("serial@7e215040", "brcm,bcm2835-aux-uart", 1, &[0x7e21_5040, 0x40]),
        ]);
    let chosen = bus(Node::new("chosen"), 2, 2)
        .with("ranges", [])
        .with_strings("stdout-path", &["serial1:115200n8"])
        .with_children([
            device("framebuffer", "simple-framebuffer", 2, &[0x3e40_2000, 0x7e_9000]),
            Node::new("bootloader").with("notes", SEED),
        ]);
    let mut root = root("brcm,bcm2711").with_children([
        memory("memory@0", &[0, 0x3b40_0000]),
        Node::new("aliases").with_strings("serial1", &["/soc/serial@7e215040"]),
        chosen,
        cpus,
        soc,
    ]);
    root.children.retain(|node| node.name != "psci");
    Tree { root, reservations: Vec::new() }
}
