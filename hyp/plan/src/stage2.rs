//! What each VM's stage 2 maps, for its CPUs and for its devices.

use crate::{Io, Plan, RegionSet, Window};
use alloc::vec::Vec;
use lull_abi::{Kind, PAGE, Region, VmId, layout};
use lull_bundle::TeeEntry;
use lull_paging::{Access, Pool, Root};

/// Physical memory that a VM may reach.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Grant {
    /// Where the VM sees it.
    pub address: u64,
    /// Where it is.
    pub memory: Region,
    /// What the VM may do with it.
    pub access: Access,
    /// Whether to map it in pages even where blocks would fit.
    pub small_pages: bool,
}

impl Grant {
    /// `memory`, seen at `address`.
    pub fn at(address: u64, memory: Region, access: Access) -> Self {
        Self { address, memory, access, small_pages: false }
    }

    fn identity(memory: Region, access: Access) -> Self {
        Self::at(memory.start, memory, access)
    }

    /// Adds it to the stage 2 at `root`.
    pub fn map(&self, pool: &mut Pool, root: Root) -> Result<(), lull_paging::Error> {
        let from = Region::new(self.address, self.memory.size);
        if self.small_pages {
            pool.map_in_pages(root, from, self.memory.start, self.access)
        } else {
            pool.map(root, from, self.memory.start, self.access)
        }
    }
}

impl Plan {
    /// All that Linux can reach.
    pub fn linux_grants(&self, io: &Io) -> Vec<Grant> {
        let ram = self.linux.iter().map(|ram| Grant {
            small_pages: self.small_pages,
            ..Grant::identity(ram.rounded_in(PAGE), Access::Ram)
        });
        let windows = self.windows.iter().filter(|window| window.caller == VmId::LINUX);
        let (disguised, lent) = (io.disguises.iter(), io.loans.iter());
        let hidden = disguised.map(|grant| grant.address).chain(lent.map(|loan| loan.page));
        let hidden = hidden.map(|page| Region::new(page, PAGE)).collect();
        let (open, watched) = (io.linux.without(&io.watched), io.watched.without(&hidden));
        ram.chain(windows.map(|window| Grant::identity(window.memory, Access::Data)))
            .chain(io.firmware_memory.iter().map(|memory| Grant::identity(memory, Access::Data)))
            .chain(io.firmware_code.iter().map(|flash| Grant::identity(flash, Access::Code)))
            .chain(open.iter().map(|registers| Grant::identity(registers, Access::Device)))
            .chain(watched.iter().map(|pages| Grant::identity(pages, Access::ReadOnlyDevice)))
            .chain(io.disguises.iter().copied())
            .collect()
    }

    /// All that the TEE `id` can reach.
    pub fn tee_grants(&self, id: VmId, tee: &TeeEntry, io: &Io) -> Vec<Grant> {
        let place = self.tees[id.index() - 1];
        let own = [
            Grant::at(layout::BOOT_INFO, Region::new(place.boot_info, PAGE), Access::ReadOnly),
            Grant::at(layout::MEMORY, place.memory, Access::Ram),
        ];
        let window = |&Window { caller, service, memory }| {
            let address = match tee.kind {
                Kind::Optee if service == id => memory.start,
                Kind::Native | Kind::Linux if service == id => layout::window_from(caller),
                Kind::Native if caller == id => layout::window_to(service),
                _ => return None,
            };
            Some(Grant::at(address, memory, Access::Data))
        };
        let devices = io.devices_of(id).flat_map(|device| device.grants.iter().copied());
        own.into_iter().chain(self.windows.iter().filter_map(window)).chain(devices).collect()
    }

    /// All that the devices of `vm` can reach: no window, no register, and none of a native TEE's code.
    pub fn dma_grants(&self, vm: VmId) -> Vec<Grant> {
        let Some(place) = vm.index().checked_sub(1).map(|index| self.tees[index]) else {
            let ram = self.linux.rounded_in(PAGE);
            return ram.iter().map(|ram| Grant::identity(ram, Access::Data)).collect();
        };
        let seen = match place.linux {
            Some(_) => Region::new(layout::MEMORY, place.memory.size),
            None => layout::dma_memory(place.memory.size),
        };
        let memory = Region::new(place.memory.end() - seen.size, seen.size);
        [Grant::at(seen.start, memory, Access::Data)].into()
    }

    /// The RAM that Linux cannot reach.
    pub fn private_memory(&self) -> RegionSet {
        let mut private = self.tee_memory();
        let open = self.windows.iter().filter(|window| window.caller == VmId::LINUX);
        open.for_each(|window| private.remove(window.memory));
        private.insert(self.hypervisor);
        private
    }

    /// Every byte that a TEE can write or that holds its keys.
    pub fn tee_memory(&self) -> RegionSet {
        let private = self.tees.iter().map(|tee| tee.memory);
        private
            .chain(self.windows.iter().map(|window| window.memory))
            .chain([self.images])
            .collect()
    }
}
