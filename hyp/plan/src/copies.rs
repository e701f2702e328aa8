//! Lays out the protected copies from which TEEs are loaded.

use crate::Placement;
use alloc::vec::Vec;
use lull_abi::{MAX_TEE_DEVICES, PAGE, Region, isolated};
use lull_bundle::TeeEntry;

/// The copies of an isolated Linux's parts other than its kernel.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct LinuxCopies {
    /// A page of configuration space for each PCI function that it could have.
    pub pci_functions: Region,
    /// The room for its device tree.
    pub tree: Region,
    /// Its initrd.
    pub initrd: Region,
}

/// Places the copies from `start` on, and returns where they end. Equal kernels share one.
pub(crate) fn place(tees: &[TeeEntry], start: u64) -> (Vec<Placement>, u64) {
    let mut next = start;
    let mut take = |size: u64| {
        let region = Region::new(next, size);
        next += size.next_multiple_of(PAGE);
        region
    };
    let mut placements: Vec<Placement> = Vec::new();
    for (index, tee) in tees.iter().enumerate() {
        let boot_info = take(PAGE).start;
        let image = match tee.first_with_its_kernel(&tees[..index]) {
            Some(earlier) => placements[earlier].image,
            None => take(tee.image.len() as u64),
        };
        let linux = tee.linux.map(|linux| LinuxCopies {
            pci_functions: take(MAX_TEE_DEVICES as u64 * PAGE),
            tree: take(isolated::TREE.size),
            initrd: take(linux.initrd.len() as u64),
        });
        placements.push(Placement { memory: Region::default(), boot_info, image, linux });
    }
    (placements, next)
}
