//! Finds the GIC registers that belong to each core.

use crate::error::Error;
use crate::memory::Memory;
use alloc::vec::Vec;
use lull_abi::{PAGE, Region};
use lull_devicetree::{Gic, Hardware};
use lull_paging::Access;

const FRAME: u64 = 64 * 1024;
const LPIS_ENABLED: u32 = 1 << 0;
const GICR_TYPER: u64 = 0x8;
const HAS_VIRTUAL_LPI_FRAMES: u64 = 1 << 1;
const LAST_REDISTRIBUTOR: u64 = 1 << 4;

/// On a GICv3, also returns the redistributors of the cores that are not `dedicated`.
pub fn locate(
    memory: &mut Memory,
    hardware: &Hardware,
    dedicated: u16,
) -> Result<(lull_handoff::Gic, Vec<u64>), Error> {
    let mut bases = Vec::new();
    let mut gic = lull_handoff::Gic {
        timer_interrupt: hardware.timer_interrupt.into(),
        virtual_timer_interrupt: hardware.virtual_timer_interrupt.into(),
        distributor: hardware.gic.registers()[0].rounded_out(PAGE),
        ..Default::default()
    };
    match &hardware.gic {
        Gic::V2 { distributor, cpu_interface } => {
            gic.cpu_interface = cpu_interface.start;
            gic.private_interrupts.fill(distributor.start);
        }
        Gic::V3 { redistributors, .. } => {
            redistributors.iter().try_for_each(|&region| memory.map(region, Access::Device))?;
            for (core, &mpidr) in hardware.mpidrs.iter().enumerate() {
                let found =
                    redistributors.iter().find_map(|&region| find_redistributor(region, mpidr));
                let base = found.ok_or(Error::NoRedistributor(mpidr))?;
                // SAFETY: it is mapped, and its control register comes first.
                if unsafe { (base as *const u32).read_volatile() } & LPIS_ENABLED != 0 {
                    return Err(Error::LpisEnabled);
                }
                gic.private_interrupts[core] = base + FRAME;
                bases.extend(((dedicated >> core) & 1 == 0).then_some(base));
            }
        }
    }
    Ok((gic, bases))
}

fn find_redistributor(region: Region, mpidr: u64) -> Option<u64> {
    // The GIC packs Aff3 next to Aff2; the MPIDR has a byte of flags between them.
    let affinity = (mpidr >> 32) << 24 | mpidr & 0xff_ffff;
    let mut address = region.start;
    while address < region.end() {
        // SAFETY: `region` is mapped, and a redistributor starts at `address`.
        let kind = unsafe { ((address + GICR_TYPER) as *const u64).read_volatile() };
        if kind >> 32 == affinity {
            return Some(address);
        } else if kind & LAST_REDISTRIBUTOR != 0 {
            break;
        }
        address += if kind & HAS_VIRTUAL_LPI_FRAMES == 0 { 2 * FRAME } else { 4 * FRAME };
    }
    None
}
