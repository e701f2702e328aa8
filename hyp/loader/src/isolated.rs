//! Gets each isolated Linux ready: the copies of its parts, and what the runtime must know of it.

use crate::error::Error;
use crate::memory;
use crate::secrets::Secrets;
use alloc::vec::Vec;
use lull_abi::isolated::{PCI_CONFIGURATION, TREE};
use lull_abi::{MAX_LINUX_VMS, PAGE, Region, VmId, layout};
use lull_bundle::TeeEntry;
use lull_devicetree::{Chosen, Tree};
use lull_handoff::{LinuxVm, Piece};
use lull_plan::{Io, Placement, Plan};
use zerocopy::IntoBytes;

/// Returns the cores that Linux does not get: bit n is core n.
pub fn dedicated_cores(tees: &[TeeEntry], count: usize, boot_core: usize) -> Result<u16, Error> {
    for tee in tees {
        let mut cores = (0..u16::BITS as usize).filter(|core| (tee.cores() >> core) & 1 == 1);
        if let Some(core) = cores.find(|&core| core >= count || core == boot_core) {
            return Err(Error::UnavailableCore { tee: tee.name.into(), core });
        }
    }
    Ok(tees.iter().fold(0, |cores, tee| cores | tee.cores()))
}

/// What `tee` is loaded from.
pub fn pieces(tee: &TeeEntry, place: &Placement) -> Result<[Piece; 4], Error> {
    let piece = |copy: Region, address: u64| Piece { copy, offset: address - layout::MEMORY };
    let mut pieces = [Piece::default(); _];
    match tee.linux.zip(place.linux) {
        None => pieces[0] = piece(place.image, layout::MEMORY),
        Some((linux, copies)) => {
            let parts = linux.layout(tee.image)?;
            pieces = [
                piece(copies.pci_functions, PCI_CONFIGURATION.start),
                piece(copies.tree, TREE.start),
                piece(place.image, parts.kernel),
                piece(copies.initrd, parts.initrd.start),
            ];
        }
    }
    Ok(pieces)
}

/// Makes the copies of all but the kernels. [`Plan::images`] must be mapped and erased.
pub fn install(
    firmware: &Tree,
    plan: &Plan,
    io: &Io,
    tees: &[TeeEntry],
    secrets: &Secrets,
) -> Result<[LinuxVm; MAX_LINUX_VMS], Error> {
    let mut vms = Vec::new();
    for ((id, tee), place) in VmId::tees().zip(tees).zip(&plan.tees) {
        let Some((linux, copies)) = tee.linux.zip(place.linux) else { continue };
        let parts = linux.layout(tee.image)?;
        let seeds = secrets.linux_seeds(tee.name);
        let chosen =
            Chosen { cmdline: linux.cmdline, initrd: parts.initrd, seeds, event_log: None };
        let tree = lull_devicetree::isolated_tree(firmware, io, id, tee, chosen);
        let tree = tree.with_vm_key(secrets.tee_key(tee.name)).flatten();
        if tree.len() as u64 > copies.tree.size {
            return Err(Error::TreeTooLarge(tee.name.into()));
        }
        let functions = io.devices_of(id).filter(|device| !device.configuration.is_empty());
        // SAFETY: the plan set room aside for each, with a page for as many devices as a TEE can have.
        unsafe {
            memory::store(copies.tree.start, &tree);
            memory::store(copies.initrd.start, linux.initrd);
            for (page, function) in (0..).zip(functions) {
                memory::store(
                    copies.pci_functions.start + page * PAGE,
                    function.configuration.as_bytes(),
                );
            }
        }
        let address_of = |seed: &[u8]| {
            let offset = tree.windows(seed.len()).position(|bytes| bytes == seed);
            offset.map_or(0, |offset| {
                place.memory.start + TREE.start - layout::MEMORY + offset as u64
            })
        };
        vms.push(LinuxVm {
            id: id.number(),
            entry: parts.kernel,
            seeds: seeds.map_or([0; 2], |(rng, kaslr)| {
                [address_of(&rng), address_of(&kaslr.to_be_bytes())]
            }),
            doorbell: io.doorbell_of(id).unwrap_or_default(),
            cores: linux.cores.into(),
        });
    }
    Ok(core::array::from_fn(|index| vms.get(index).copied().unwrap_or_default()))
}
