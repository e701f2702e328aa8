//! Splits a bus between Linux and the TEEs.

use super::{Bus, FUNCTIONS_ON_BUS, Function, RESERVED_SIZE, name, stand_in};
use crate::Error;
use crate::assign::Sharing;
use crate::watch::denial;
use lull_abi::{DeviceInfo, PAGE, Region, VmId, layout};
use lull_handoff::{Loan, Stream, Watch};
use lull_paging::Access;
use lull_plan::Grant;

impl Sharing<'_> {
    pub(crate) fn share_pci(&mut self, bus: &Bus) -> Result<(), Error> {
        let mut next_address = None;
        for function in &bus.functions {
            let name = name(function.id);
            let owner = self.owner_of(name);
            if bus.host.is_confined && function.bypasses_smmu {
                return Err(Error::BypassesSmmu(name));
            } else if bus.host.is_confined {
                let (pci_id, id, owner) = (function.pci_id, function.id, owner.number() as u16);
                self.io.streams.push(Stream { name, pci_id, id, owner });
            }
            if owner != VmId::LINUX {
                let start = match next_address {
                    Some(address) => address,
                    None => self.fence_linux_in(bus)?,
                };
                next_address = Some(self.assign_function(bus, function, owner, start)?);
            }
        }
        Ok(())
    }

    /// Takes addresses for the TEEs' BARs from Linux, and returns the first. From now on, Linux
    /// must not move a BAR over them, or make a device of its own pass for a TEE's.
    fn fence_linux_in(&mut self, Bus { host, functions }: &Bus) -> Result<u64, Error> {
        let is_huge = |function: &&Function| function.bars.iter().any(|&size| size > RESERVED_SIZE);
        let mut huge = functions.iter().filter(is_huge).map(|function| name(function.id));
        if let Some(name) = huge.find(|&name| self.owner_of(name) == VmId::LINUX) {
            return Err(Error::HugeBar(name));
        }
        let start = host.memory.start.next_multiple_of(RESERVED_SIZE);
        self.io.pci_reserved = Region::new(start, RESERVED_SIZE);
        self.io.linux.remove(self.io.pci_reserved);
        self.io.watched.insert(host.config);
        let watch = denial("pci", host.config.start, host.config);
        self.io.watches.push(Watch { kind: Watch::PCI_CONFIGURATION, ..watch });
        Ok(start)
    }

    /// Places its BARs from `next` on, and returns the address after them.
    fn assign_function(
        &mut self,
        Bus { host, .. }: &Bus,
        function: &Function,
        owner: VmId,
        mut next: u64,
    ) -> Result<u64, Error> {
        let name = name(function.id);
        if function.is_bridge || function.id >= FUNCTIONS_ON_BUS {
            return Err(Error::NotAnEndpoint(name));
        } else if !host.is_confined {
            return Err(Error::Unconfined(name));
        }
        let mut bars = [Region::default(); 6];
        for (bar, &size) in bars.iter_mut().zip(&function.bars).filter(|(_, size)| **size > 0) {
            let start = next.checked_next_multiple_of(size.max(PAGE)).unwrap_or(u64::MAX);
            *bar = Region::new(start, size);
            if !(self.io.pci_reserved.contains(*bar) && host.memory.contains(*bar)) {
                return Err(Error::NoPciAddresses(name));
            }
            next = bar.rounded_out(PAGE).end();
        }

        let page = host.config_page(function.id);
        let info = DeviceInfo { name, pci_id: function.pci_id, ..DeviceInfo::default() };
        if self.is_borrower(owner) {
            return self.lend(function.id, owner, info, &bars, page).map(|()| next);
        }

        // No bus has the last number, so its functions read as absent.
        let absent = Region::new(host.config.end() - PAGE, PAGE);
        self.io.disguises.push(Grant::at(page.start, absent, Access::ReadOnlyDevice));
        self.io.watches.push(Watch { device: name, ..denial("", page.start, page) });

        let info = DeviceInfo { interrupt: function.interrupt.unwrap_or(0), ..info };
        let device = self.give(owner, info, &bars, Access::Device)?;
        device.configuration = stand_in::configuration(function, &device.info);
        Ok(next)
    }

    /// Maps the places that the BARs have during a loan, and after them the configuration `page`.
    fn lend(
        &mut self,
        function: u16,
        borrower: VmId,
        info: DeviceInfo,
        bars: &[Region; 6],
        page: Region,
    ) -> Result<(), Error> {
        let index = self.io.devices.len();
        self.give(borrower, info, bars, Access::Device)?;
        let address = self.first_free_address(borrower);
        if address == layout::DEVICES.end() {
            return Err(Error::TooMuch(self.owned(info.name)));
        }
        let device = &mut self.io.devices[index];
        device.grants.push(Grant::at(address, page, Access::ReadOnlyDevice));
        device.configuration_address = address;
        self.io.loans.push(Loan {
            page: page.start,
            bars: bars.map(|bar| bar.start as u32),
            function: function.into(),
            borrower: borrower.number() as u32,
        });
        Ok(())
    }
}
