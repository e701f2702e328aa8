//! Gives each device to one VM, and refuses what cannot be kept apart.

use crate::error::{Error, Owned};
use crate::{Machine, pci};
use alloc::{string::String, vec::Vec};
use lull_abi::{BLOCK, DeviceInfo, DeviceName, MAX_TEE_DEVICES, PAGE, Region, VmId, layout};
use lull_boards::{Board, COUNTER_FLASH, Device};
use lull_bundle::{Devices, Role, TeeEntry, vault_of};
use lull_paging::Access;
use lull_plan::{Grant, Io, RegionSet, TeeDevice};

/// The work in progress.
pub(crate) struct Sharing<'a> {
    pub machine: &'a Machine<'a>,
    pub io: Io,
    wanted: &'a Devices,
    tees: &'a [TeeEntry<'a>],
}

/// What a device cannot share with another owner's.
struct Footprint {
    name: DeviceName,
    pages: Region,
    interrupt: Option<u32>,
    slot: Option<u16>,
}

/// Shares out the devices of `machine` between Linux and `tees`.
pub fn assign(machine: &Machine, tees: &[TeeEntry], wanted: &Devices) -> Result<Io, Error> {
    let mut sharing = Sharing { machine, io: all_to_linux(machine), wanted, tees };
    sharing.refuse_conflicts()?;
    for assignment in &wanted.assignments {
        if let Some(device) = board_device(machine.board, assignment.device) {
            sharing.assign_board_device(assignment.device, device)?;
        }
    }
    if let Some(bus) = &machine.pci {
        sharing.share_pci(bus)?;
    }
    if let Some((vault, flash)) = vault_of(tees).zip(machine.board.counter_flash) {
        let name = DeviceName::new(COUNTER_FLASH).unwrap_or_default();
        let info = DeviceInfo { name, ..DeviceInfo::default() };
        let shelf = machine.board.shelf_flash.unwrap_or_default();
        sharing.give(vault, info, &[flash, shelf], Access::Device)?;
    }
    wanted.watches.iter().try_for_each(|watch| sharing.watch(watch))?;
    let isolated = VmId::tees().zip(tees).filter(|(_, tee)| tee.linux.is_some()).map(|(id, _)| id);
    let usual = Some(machine.board.first_doorbell);
    let first = machine.listed.as_ref().map_or(usual, |listed| listed.first_doorbell);
    for (place, id) in (0..).zip(isolated) {
        sharing.io.doorbells.push((id, first.ok_or(Error::NoDoorbell)? + place));
    }
    Ok(sharing.io)
}

pub(crate) fn board_device(board: &Board, name: DeviceName) -> Option<&Device> {
    board.devices.iter().find(|device| Some(device.name) == name.get())
}

fn all_to_linux(Machine { board, ram, gic, listed, .. }: &Machine) -> Io {
    let devices = board.devices.iter().map(|device| device.registers);
    let registers = devices.chain(board.linux_ranges.iter().map(|range| range.registers));
    let shared = RegionSet::from(board.firmware_memory).without(&board.hidden_memory.into());
    let mut io = Io {
        linux: registers.map(|registers| registers.rounded_out(PAGE)).collect(),
        firmware_memory: shared.without(ram).rounded_in(PAGE),
        ..Io::default()
    };
    if let Some(listed) = listed {
        (io.linux, io.firmware_memory) = (listed.registers.clone(), listed.memory.clone());
    }
    gic.share(&mut io);
    io
}

impl Sharing<'_> {
    pub fn owner_of(&self, device: DeviceName) -> VmId {
        let found = self.wanted.assignments.iter().find(|entry| entry.device == device);
        found.and_then(|entry| VmId::new(entry.owner.into())).unwrap_or(VmId::LINUX)
    }

    fn tee(&self, vm: VmId) -> Option<&TeeEntry<'_>> {
        self.tees.get(vm.index().checked_sub(1)?)
    }

    pub fn name(&self, vm: VmId) -> String {
        self.tee(vm).map_or("linux", |tee| tee.name).into()
    }

    pub fn is_borrower(&self, vm: VmId) -> bool {
        self.tee(vm).is_some_and(|tee| tee.role == Role::Borrower)
    }

    /// A borrower polls, so the interrupts of its devices stay Linux's.
    fn interrupt_owner(&self, device: DeviceName) -> VmId {
        Some(self.owner_of(device)).filter(|&vm| !self.is_borrower(vm)).unwrap_or(VmId::LINUX)
    }

    pub fn owned(&self, device: DeviceName) -> Owned {
        Owned { device, owner: self.name(self.owner_of(device)) }
    }

    fn footprints(&self) -> Vec<Footprint> {
        let listed = self.machine.board.devices.iter().map(|device| Footprint {
            name: DeviceName::new(device.name).unwrap_or_default(),
            pages: device.registers.rounded_out(PAGE),
            interrupt: Some(device.interrupt),
            slot: None,
        });
        let functions = self.machine.pci.iter().flat_map(|bus| &bus.functions);
        let found = functions.map(|function| Footprint {
            name: pci::name(function.id),
            pages: Region::default(),
            interrupt: function.interrupt,
            slot: Some(function.id / pci::FUNCTIONS_IN_SLOT),
        });
        listed.chain(found).collect()
    }

    fn refuse_conflicts(&self) -> Result<(), Error> {
        let footprints = self.footprints();
        for (index, entry) in self.wanted.assignments.iter().enumerate() {
            let name = entry.device;
            if self.wanted.assignments[..index].iter().any(|earlier| earlier.device == name) {
                let second = VmId::new(entry.owner.into()).unwrap_or(VmId::LINUX);
                return Err(Error::AssignedTwice {
                    first: self.owned(name),
                    second: self.name(second),
                });
            }
            let mine = footprints.iter().find(|found| found.name == name);
            let mine = mine.ok_or(Error::Unknown(name))?;
            let is_foreign = |other: &&Footprint| self.owner_of(other.name) != self.owner_of(name);
            for theirs in footprints.iter().filter(is_foreign) {
                let (one, other) = (self.owned(name), self.owned(theirs.name));
                let is_apart = self.interrupt_owner(name) != self.interrupt_owner(theirs.name);
                if mine.pages.overlaps(theirs.pages) {
                    return Err(Error::SharedPage(one, other));
                } else if mine.slot.is_some() && mine.slot == theirs.slot {
                    // One function of a device can reset the others, or talk to them.
                    return Err(Error::SharedSlot(one, other));
                } else if let Some(line) =
                    mine.interrupt.filter(|_| is_apart && mine.interrupt == theirs.interrupt)
                {
                    return Err(Error::SharedInterrupt(one, other, line));
                }
            }
        }
        Ok(())
    }

    fn assign_board_device(&mut self, name: DeviceName, device: &Device) -> Result<(), Error> {
        self.io.linux.remove(device.registers.rounded_out(PAGE));
        let owner = self.owner_of(name);
        if self.is_borrower(owner) {
            return Err(Error::CannotLend(name));
        } else if device.is_dma_master && self.tee(owner).is_some_and(|tee| tee.linux.is_some()) {
            // It may be named to free its interrupt for another device. Then nobody gets it.
            let shares =
                |other: &Device| other.interrupt == device.interrupt && !other.is_dma_master;
            let is_in_the_way = self.machine.board.devices.iter().any(shares);
            return if is_in_the_way { Ok(()) } else { Err(Error::Unconfined(name)) };
        }
        let info = DeviceInfo { name, interrupt: device.interrupt, ..DeviceInfo::default() };
        self.give(owner, info, &[device.registers], Access::Device).map(drop)
    }

    /// Where the registers that `tee` has so far end.
    pub fn first_free_address(&self, tee: VmId) -> u64 {
        let earlier = self.io.devices_of(tee).flat_map(|device| &device.grants);
        let ends = earlier.map(|grant| grant.address + grant.memory.size);
        ends.max().unwrap_or(layout::DEVICES.start)
    }

    /// Finds room for `registers` in the address space of `tee`, and adds the device to its list.
    pub fn give(
        &mut self,
        tee: VmId,
        mut info: DeviceInfo,
        registers: &[Region],
        access: Access,
    ) -> Result<&mut TeeDevice, Error> {
        let mut next = self.first_free_address(tee);
        let mut grants = Vec::new();
        for (seen, physical) in info.registers.iter_mut().zip(registers) {
            if physical.size > 0 {
                let pages = physical.rounded_out(PAGE);
                let address = next.next_multiple_of(if pages.size < BLOCK { PAGE } else { BLOCK });
                *seen = Region::new(address + physical.start % PAGE, physical.size);
                grants.push(Grant::at(address, pages, access));
                next = address + pages.size;
            }
        }
        if next > layout::DEVICES.end() || self.io.devices_of(tee).count() == MAX_TEE_DEVICES {
            return Err(Error::TooMuch(Owned { device: info.name, owner: self.name(tee) }));
        }
        let index = self.io.devices.len();
        let (configuration, configuration_address) = (Vec::new(), 0);
        self.io.devices.push(TeeDevice { tee, info, grants, configuration, configuration_address });
        Ok(&mut self.io.devices[index])
    }
}
