//! Gives Linux the GIC, but not the tables that a GICv3 reads and writes in memory.

use crate::watch::denial;
use alloc::vec::Vec;
use lull_abi::{PAGE, Region};
use lull_plan::{Io, RegionSet};

const FRAME: u64 = 64 * 1024;
const GICR_WAKER: u64 = 0x14;

/// The parts of the GIC that Linux drives.
#[derive(Clone, Debug, Default)]
pub struct Gic {
    /// The distributor, and a GICv2's CPU interface.
    pub open: Vec<Region>,
    /// A GICv3's ranges of redistributors.
    pub redistributor_ranges: Vec<Region>,
    /// The redistributor of each core.
    pub redistributors: Vec<u64>,
}

impl Gic {
    /// A redistributor's LPI tables are DMA that no SMMU sees. So Linux may write only the frame
    /// for SGIs and PPIs, and the register that wakes the redistributor.
    pub(crate) fn share(&self, io: &mut Io) {
        let in_pages = |regions: &[Region]| -> RegionSet {
            regions.iter().map(|region| region.rounded_out(PAGE)).collect()
        };
        let each = |offset, size| -> RegionSet {
            self.redistributors.iter().map(|base| Region::new(base + offset, size)).collect()
        };
        let ranges = in_pages(&self.redistributor_ranges);
        in_pages(&self.open).iter().chain(ranges.iter()).for_each(|pages| io.linux.insert(pages));

        let watched = ranges.without(&each(FRAME, FRAME));
        watched.iter().for_each(|pages| io.watched.insert(pages));
        for registers in watched.without(&each(GICR_WAKER, 4)).iter() {
            let base = registers.start - registers.start % FRAME;
            io.watches.push(denial("redistributor", base, registers));
        }
    }
}
