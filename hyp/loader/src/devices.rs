//! Stops all DMA that can be stopped, finds the devices and shares them out.

use crate::error::Error;
use crate::memory::Memory;
use crate::smmu::Smmu;
use crate::uefi::Chain;
use alloc::vec::Vec;
use lull_bundle::Contents;
use lull_devices::pci::{self, Bus, ConfigSpace, Host, Setting};
use lull_devicetree::Hardware;
use lull_paging::Access;
use lull_plan::Io;

/// Returns who owns what, and the SMMUs that are to enforce it.
pub fn share_out(
    memory: &mut Memory,
    hardware: &Hardware,
    redistributors: Vec<u64>,
    contents: &Contents,
    chain: Option<&mut Chain>,
) -> Result<(Io, Vec<Smmu>), Error> {
    let smmu = hardware.smmu.map(|place| Smmu::find(memory, place, false)).transpose()?.flatten();
    let mut smmus = Vec::from_iter(smmu);
    for &place in &hardware.other_smmus {
        smmus.extend(Smmu::find(memory, place, true)?);
    }
    let (mut pci, mut settings) = (None, Vec::new());
    if let Some(host) = &hardware.pci {
        memory.map(host.config, Access::Device)?;
        let (config, host) =
            (&mut Ecam(host), Host { is_confined: smmu.is_some(), ..host.clone() });
        let bus;
        (bus, settings) = match chain {
            Some(_) => pci::survey(config, host)?,
            None => (pci::scan(config, host)?, settings),
        };
        pci = Some(bus);
    }
    let machine = hardware.machine(redistributors, pci);
    let mut io = lull_devices::assign(&machine, &contents.tees, &contents.devices)?;
    if let Some(chain) = chain {
        io.firmware_code = hardware.board.firmware_code.into();
        // The firmware's drivers may need DMA to stop their devices, so the SMMU comes later.
        chain.release_devices(
            &io,
            machine.pci.clone().map(|bus| (bus, settings)),
            smmus.clone(),
        )?;
    }
    smmus.iter().try_for_each(Smmu::seize)?;
    if let Some(bus) = &machine.pci {
        pci::enable_assigned(&mut Ecam(&bus.host), bus, &io);
    }
    Ok((io, smmus))
}

/// Puts the functions of a bus that [`share_out`] has mapped back as the firmware had them.
pub fn restore(bus: &Bus, settings: &[Setting]) {
    pci::restore(&mut Ecam(&bus.host), settings);
}

/// A host bridge whose configuration space is mapped.
struct Ecam<'a>(&'a Host);

impl Ecam<'_> {
    fn word(&self, id: u16, offset: u16) -> *mut u32 {
        (self.0.config_page(id).start + u64::from(offset)) as *mut u32
    }
}

impl ConfigSpace for Ecam<'_> {
    fn read(&mut self, id: u16, offset: u16) -> u32 {
        // SAFETY: the scan keeps to aligned words of the buses that are mapped.
        unsafe { self.word(id, offset).read_volatile() }
    }

    fn write(&mut self, id: u16, offset: u16, value: u32) {
        // SAFETY: as above; and a function's DMA is switched on only if the firmware had it on,
        // or while the SMMU aborts it.
        unsafe { self.word(id, offset).write_volatile(value) }
    }
}
