//! Starts Lull underneath a firmware that goes on running.
//!
//! The loader works on its own stack and in its own address space, and visits the firmware's for
//! each service. Until the runtime starts, all that it has done can be undone.

use super::el1::{self, Sequel};
use super::space::Space;
use super::{Firmware, check, legacy, pci, tcg2, volume};
use crate::console::{self, say};
use crate::error::Error;
use crate::memory::{self, Memory};
use crate::smmu::Smmu;
use crate::tpm::Tpm;
use alloc::{string::ToString, vec::Vec};
use core::fmt::Write;
use lull_abi::{PAGE, Region};
use lull_arch::cache;
use lull_arch::registers::*;
use lull_bundle::Contents;
use lull_devices::pci::{Bus, Setting};
use lull_keys::device_file::{self, DeviceFile};
use lull_paging::Access;
use lull_plan::{Io, Plan, RegionSet};
use r_efi::efi::{self, Status};

/// What a board calls its real-time clock.
const CLOCK: &str = "rtc";

unsafe extern "C" {
    #[expect(improper_ctypes, reason = "it knows only the first two fields of a `Sequel`")]
    fn run_apart(sequel: *mut Sequel, work: extern "C" fn(&mut Sequel)) -> bool;
    fn resume_at_el1();
}

/// The firmware, and what has been taken from it so far.
pub struct Chain<'a> {
    sequel: &'a mut Sequel,
    firmwares: Space,
    own: Space,
    reserved: Vec<Region>,
    /// What UEFI had free, and the board hides from every VM. It is reserved too, and never mapped.
    hidden: Vec<Region>,
    /// Whether `reserved` is mapped, and so may hold keys.
    is_filled: bool,
    pci: Option<(Bus, Vec<Setting>)>,
    smmus: Vec<Smmu>,
}

/// Returns once Lull has failed to start, or the next loader has returned.
pub(super) fn start(firmware: Firmware, tree: u64) -> Status {
    if HCR_EL2.is_set(HCR_EL2::E2H) {
        return firmware.refuse("UEFI runs with the host extensions on (HCR_EL2.E2H)");
    }
    let mut sequel = Sequel::capture(firmware, tree);
    // SAFETY: the loader's stack is not in use, and either way back restores the saved registers.
    if unsafe { run_apart(&mut sequel, try_to_start) } {
        el1::go_on(&mut sequel)
    } else {
        Status::LOAD_ERROR
    }
}

extern "C" fn try_to_start(sequel: &mut Sequel) {
    // Both are read with the MMU off.
    cache::flush(sequel.place());
    cache::flush(memory::code());
    let tree = sequel.tree;
    // SAFETY: nothing else on this path calls either, and the firmware's MMU is on.
    let (own, mut memory) = unsafe { (Space::own(memory::map_early(tree)), Memory::take()) };
    let firmware = sequel.firmware;
    let mapped = memory.map(sequel.place(), Access::Data).map_err(Error::from);
    if let Err(error) = mapped.and(firmware.read_map()) {
        firmware.refuse(error);
        return;
    }
    let firmwares = Space::current();
    let mut chain = Chain {
        sequel,
        firmwares,
        own,
        reserved: Vec::new(),
        hidden: Vec::new(),
        is_filled: false,
        pci: None,
        smmus: Vec::new(),
    };
    // SAFETY: `map_early` has mapped the bundle, and the code is clean.
    unsafe { own.enter() };
    let Err(error) = crate::launch(&mut memory, memory::firmware_tree(tree), Some(&mut chain));
    chain.undo();
    firmware.refuse(error);
}

impl Chain<'_> {
    fn with_firmware<T>(&self, work: impl FnOnce(Firmware) -> T) -> T {
        // SAFETY: UEFI has mapped the bundle, which holds the stack and the heap.
        unsafe { self.firmwares.enter() };
        let result = work(self.sequel.firmware);
        // SAFETY: as at the first entry.
        unsafe { self.own.enter() };
        result
    }

    /// Has the firmware load the first of the next loaders that it can, and check its signature.
    pub fn load_next(&mut self, contents: &Contents) -> Result<(), Error> {
        // Loaders would measure into that one, and leave the PCRs of Lull's open to any claim.
        if lull_bundle::tpm_of(&contents.tees).is_some() && self.with_firmware(tcg2::is_offered) {
            return Err(Error::SecondTpm);
        }
        let next = self.with_firmware(|firmware| volume::load_first(firmware, contents))?;
        self.sequel.next = Some(next);
        Ok(())
    }

    /// The secret's file, if the volume that holds the bundle has one.
    pub fn device_file(&self) -> Result<Option<DeviceFile>, Error> {
        // One byte more shows a file that is too long.
        let mut bytes = [0; device_file::SIZE + 1];
        let size =
            self.with_firmware(|firmware| volume::read(firmware, device_file::NAME, &mut bytes))?;
        size.map_or(Ok(None), |size| DeviceFile::parse(&bytes[..size]).map_err(Error::DeviceFile))
    }

    /// Has `plan` place everything around the RAM that is in use, and takes those places.
    pub fn reserve(
        &mut self,
        plan: impl FnOnce(RegionSet) -> Result<Plan, Error>,
    ) -> Result<Plan, Error> {
        let (mut reserved, mut hidden) = (Vec::new(), Vec::new());
        let plan = self.with_firmware(|firmware| {
            let services = firmware.services();
            // No event may allocate memory meanwhile.
            let level = (services.raise_tpl)(efi::TPL_NOTIFY);
            let taken = firmware.read_map().and_then(|_| {
                let plan = plan(legacy().map.all_ram().without(&legacy().map.free_ram()))?;
                let take = |region: Region| {
                    let (kind, pages) = (efi::RESERVED_MEMORY_TYPE, (region.size / PAGE) as usize);
                    let start = &mut { region.start };
                    check((services.allocate_pages)(efi::ALLOCATE_ADDRESS, kind, pages, start))
                        .map_err(|_| Error::NotReserved(region))
                };
                for region in plan.tee_memory().iter().chain([plan.hypervisor]) {
                    take(region).map(|()| reserved.push(region))?;
                }
                // Linux takes its RAM from UEFI's map, and not from its tree.
                let others = legacy().map.free_ram().without(&reserved.iter().copied().collect());
                for region in others.without(&plan.linux).iter() {
                    take(region).map(|()| hidden.push(region))?;
                }
                Ok(plan)
            });
            (services.restore_tpl)(level);
            taken
        });
        (self.reserved, self.hidden) = (reserved, hidden);
        plan
    }

    /// Says where Lull is, since that depends on the firmware.
    pub fn announce(&self) {
        let reserved: RegionSet = self.reserved.iter().copied().collect();
        let regions: Vec<_> = reserved.iter().map(|region| region.to_string()).collect();
        say!("reserved from UEFI: {}", regions.join(" "));
    }

    /// Notes that the reserved memory is mapped, so that a failure erases it.
    pub fn expect_keys(&mut self) {
        self.is_filled = true;
    }

    /// Takes the firmware's drivers off the TEEs' devices, and notes what a failure must put back.
    pub fn release_devices(
        &mut self,
        io: &Io,
        pci: Option<(Bus, Vec<Setting>)>,
        smmus: Vec<Smmu>,
    ) -> Result<(), Error> {
        let names = io.devices.iter().map(|device| device.info.name);
        let mut names = names.chain(io.watches.iter().map(|watch| watch.device));
        self.sequel.has_clock = names.all(|name| name.get() != Some(CLOCK));
        if let Some((bus, _)) = &pci {
            self.with_firmware(|firmware| pci::disconnect(firmware, bus, io))?;
        }
        (self.pci, self.smmus) = (pci, smmus);
        Ok(())
    }

    /// Where the runtime is to start EL1, and with what in x0. Linux's tree is at `tree`.
    pub fn entry(&mut self, tree: u64, tpm: Option<Tpm>) -> (u64, u64) {
        if console::is_silent() {
            let text = console::transcript().replace('\n', "\r\n");
            let _ = self.with_firmware(|mut firmware| firmware.write_str(&text));
        }
        (self.sequel.tree, self.sequel.tpm) = (tree, tpm);
        (resume_at_el1 as *const () as u64, self.sequel.place().start)
    }

    /// Gives the machine back as it was, and stays in the firmware's address space.
    fn undo(self) {
        for &region in self.reserved.iter().filter(|_| self.is_filled) {
            // SAFETY: it is mapped, and nothing will use what was put there.
            unsafe { memory::erase(region) };
        }
        if let Some((bus, settings)) = &self.pci {
            crate::devices::restore(bus, settings);
        }
        self.smmus.iter().for_each(Smmu::give_back);
        // SAFETY: as in `with_firmware`.
        unsafe { self.firmwares.enter() };
        let services = self.sequel.firmware.services();
        for region in self.reserved.into_iter().chain(self.hidden) {
            (services.free_pages)(region.start, (region.size / PAGE) as usize);
        }
        if let Some(next) = self.sequel.next {
            (services.unload_image)(next.handle);
        }
    }
}
