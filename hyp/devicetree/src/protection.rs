//! What Linux's devices mean for the TEEs on one machine.

use crate::bus::Bus;
use crate::hardware::{GIC_V2, GIC_V3, PSCI, is_memory};
use crate::{Node, Tree, pci};
use alloc::{string::String, vec::Vec};
use lull_abi::Region;
use lull_plan::Io;

/// A tree does not say which devices do DMA. So all count, but for those whose names start like this.
#[rustfmt::skip]
const PASSIVE: &[&str] = &[
    "adc", "blk-ctrl", "clock", "efuse", "gpio", "hwlock", "i2c", "interrupt-controller", "mailbox",
    "phy", "pinctrl", "pl011", "pl031", "pl061", "power", "pwm", "qos", "reset", "rng", "rtc", "serial",
    "shmem", "sram", "syscon", "thermal", "timer", "tmu", "tsadc", "uart", "usb-phy", "watchdog",
];

/// How far SMMUs stand between Linux's devices and the TEEs.
#[derive(Debug)]
pub struct Dma {
    /// Whether Lull drives any.
    pub has_smmu: bool,
    /// The enabled devices of Linux's that may do DMA around them all.
    pub unconfined: Vec<String>,
}

impl Dma {
    /// For a machine on which Lull drives the SMMUs at `confining`.
    pub fn of(tree: &Tree, io: &Io, confining: &[Region]) -> Self {
        let smmus =
            pci::smmus(&tree.root).into_iter().filter(|(_, place)| confining.contains(place));
        let phandles = Vec::from_iter(smmus.map(|(phandle, _)| phandle));
        let mut unconfined = Vec::new();
        find_unconfined(&tree.root, &Bus::root(&tree.root), io, &phandles, &mut unconfined);
        Self { has_smmu: !confining.is_empty(), unconfined }
    }

    /// Whether no device of Linux's can reach a TEE.
    pub fn is_confined(&self) -> bool {
        self.has_smmu && self.unconfined.is_empty()
    }
}

fn find_unconfined(parent: &Node, bus: &Bus, io: &Io, smmus: &[u32], names: &mut Vec<String>) {
    let is_behind_smmu = |node: &Node| pci::iommu_of(node).is_some_and(|it| smmus.contains(&it));
    for node in parent.children.iter().filter(|node| node.is_enabled() && !is_behind_smmu(node)) {
        let is_passive = PASSIVE.iter().any(|start| node.name.starts_with(start))
            || [GIC_V2, GIC_V3, &["simple-bus"]].iter().any(|models| node.is_any_of(models));
        if !is_passive && bus.registers(node).first().is_some_and(|&it| io.linux.contains(it)) {
            names.push(node.name.clone());
        } else {
            find_unconfined(node, &bus.below(node), io, smmus, names);
        }
    }
}

/// The enabled devices in the `firmware`'s tree that `linux`'s lacks, but not those below them.
pub fn withheld_devices(firmware: &Node, linux: &Node) -> Vec<String> {
    let is_device = |node: &&Node| node.is_enabled() && !is_memory(node) && !node.is_any_of(PSCI);
    let lost = |node: &Node| match linux.child(&node.name) {
        Some(copy) => withheld_devices(node, copy),
        None => Vec::from_iter(node.get("compatible").map(|_| node.name.clone())),
    };
    firmware.children.iter().filter(is_device).flat_map(lost).collect()
}
