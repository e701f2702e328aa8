//! What `lullctl` and init must know of the boot.

use crate::{Node, Tree};
use alloc::{string::String, vec::Vec};
use lull_bundle::{Label, Rank};
use lull_plan::RegionSet;

/// The contents of the node `/hypervisor/boot`.
#[derive(Clone, Copy, Debug)]
pub struct ThisBoot<'a> {
    /// The bundle.
    pub label: Label,
    /// The board that it was built for.
    pub board: Option<&'a str>,
    /// What the counters held, if there are any.
    pub confirmed: Option<Rank>,
    /// Whether the bundle is an update on trial.
    pub is_trial: bool,
    /// The flags of each TEE's `BootInfo`.
    pub flags: u32,
    /// The board file that the machine has, or `generic`.
    pub machine: &'a str,
    /// The devices that may do DMA around every SMMU.
    pub unconfined: &'a [String],
    /// Those that Linux does not get.
    pub withheld: &'a [String],
    /// The RAM that Linux cannot reach. Where that lies is no secret.
    pub private_memory: &'a RegionSet,
}

impl ThisBoot<'_> {
    /// Linux's tree with that node.
    pub fn added_to(&self, mut tree: Tree) -> Tree {
        let Label { id, signer, rank, trial } = self.label;
        let ranges = self.private_memory.iter().flat_map(|region| [region.start, region.size]);
        let mut node = Node::new("boot")
            .with("bundle", id)
            .with("signer", signer)
            .with_strings("board", self.board.as_slice())
            .with_numbers("rank", 2, &[rank.counter()])
            .with_numbers("flags", 1, &[self.flags.into()])
            .with_strings("machine", &[self.machine])
            .with_numbers("private-memory", 2, &Vec::from_iter(ranges));
        for (name, devices) in [("unconfined", self.unconfined), ("withheld", self.withheld)] {
            node = node.with_strings(name, &Vec::from_iter(devices.iter().map(String::as_str)));
        }
        if let Some(confirmed) = self.confirmed {
            node = node.with_numbers("confirmed", 2, &[confirmed.counter()]);
        }
        if self.is_trial {
            node = node.with_numbers("trial", 1, &[trial.seconds.into()]);
        }
        let is_unconfirmed = self.is_trial || self.confirmed.is_some_and(|it| it < rank);
        if is_unconfirmed && !trial.is_manual {
            node = node.with("confirm", []);
        }
        let hypervisor = tree.root.children.iter_mut().find(|node| node.name == "hypervisor");
        hypervisor.expect("every tree of Linux's has it").children.push(node);
        tree
    }
}
