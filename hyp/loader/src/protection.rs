//! Says what this machine does not protect the TEEs from.

use crate::console::say;
use crate::smmu::Smmu;
use alloc::{format, string::String, vec::Vec};
use lull_abi::BootInfo;
use lull_boards::Board;
use lull_devicetree::{Dma, Tree};
use lull_plan::Io;

/// How many devices the console hears of. `lullctl machine` lists them all.
const NAMED: usize = 4;

pub struct Protection {
    /// For [`BootInfo::flags`].
    pub flags: u32,
    /// Linux's devices that may do DMA around every SMMU.
    pub unconfined: Vec<String>,
    /// For [`System::firmware_calls`](lull_handoff::System::firmware_calls).
    pub firmware_calls: [u32; 2],
}

impl Protection {
    pub fn announce(firmware: &Tree, board: &Board, io: &Io, smmus: &[Smmu]) -> Self {
        let places = Vec::from_iter(smmus.iter().map(|smmu| smmu.place));
        let dma = Dma::of(firmware, io, &places);
        let (is_confined, unconfined) = (dma.is_confined(), dma.unconfined);
        let mut flags = if is_confined { 0 } else { BootInfo::UNCONFINED_DMA };
        if !dma.has_smmu {
            say!("warning: DMA is not confined, so Linux's devices can reach the TEEs' memory");
        } else if !is_confined {
            let (named, rest) = unconfined.split_at(unconfined.len().min(NAMED));
            let more =
                if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            let names = named.join(" ");
            say!("warning: DMA can go around the SMMU, from {}{more}", names.escape_default());
        }
        if !board.is_reviewed() {
            flags |= BootInfo::UNREVIEWED_MACHINE;
            say!(
                "warning: this machine has no board file, so Linux gets devices that nobody has reviewed"
            );
        }
        // A call that nobody has reviewed may write to any memory. So may DMA, unless it is confined.
        let calls = &board.firmware_calls;
        let is_allowed = board.is_reviewed() || !is_confined;
        let firmware_calls = if is_allowed { [calls.start, calls.end] } else { [0; 2] };
        Self { flags, unconfined, firmware_calls }
    }
}
