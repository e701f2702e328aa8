//! What the boot core says about itself.

use crate::error::Error;
use alloc::vec::Vec;
use lull_arch::{MPIDR_AFFINITY, id_field, mrs};
use lull_bundle::{Contents, kernel_page_size};

const MMFR0_ADDRESS_SIZE: u32 = 0;
const ADDRESSES_40_BITS: u64 = 2;
const MMFR0_16K_GRANULE: u32 = 20;
const MMFR0_64K_GRANULE: u32 = 24;
const MMFR0_4K_GRANULE: u32 = 28;
const UNSUPPORTED: u64 = 0xf;

const PFR1_MEMORY_TAGGING: u32 = 8;
const PFR1_MATRIX: u32 = 24;
const PFR1_GUARDED_STACK: u32 = 44;

pub fn check_features() -> Result<(), Error> {
    let features = mrs!(id_aa64mmfr0_el1);
    let usable = id_field(features, MMFR0_ADDRESS_SIZE) >= ADDRESSES_40_BITS
        && id_field(features, MMFR0_4K_GRANULE) != UNSUPPORTED;
    if usable { Ok(()) } else { Err(Error::UnsupportedCore) }
}

/// A Linux whose pages this core lacks would stop before it had a console.
pub fn check_pages(contents: &Contents) -> Result<(), Error> {
    let features = mrs!(id_aa64mmfr0_el1);
    let is_lacking = |size: &u64| match size >> 10 {
        16 => id_field(features, MMFR0_16K_GRANULE) == 0,
        64 => id_field(features, MMFR0_64K_GRANULE) == UNSUPPORTED,
        _ => false,
    };
    let isolated = contents.tees.iter().filter(|tee| tee.linux.is_some()).map(|tee| tee.image);
    let mut sizes = isolated.chain([contents.kernel]).filter_map(kernel_page_size);
    sizes.find(is_lacking).map_or(Ok(()), |size| Err(Error::UnsupportedPages(size >> 10)))
}

/// This core's place among `mpidrs`.
pub fn index(mpidrs: &[u64]) -> Result<usize, Error> {
    let mpidr = mrs!(mpidr_el1) & MPIDR_AFFINITY;
    mpidrs.iter().position(|&listed| listed == mpidr).ok_or(Error::UnlistedCore(mpidr))
}

/// Kernel parameters that turn off the extensions that this core has and the runtime traps.
/// Hiding them in the ID registers instead would make each read of those an exit.
pub fn parameters_for_trapped_extensions() -> Vec<&'static str> {
    let features = mrs!(id_aa64pfr1_el1);
    [
        (PFR1_MEMORY_TAGGING, "arm64.nomte"),
        (PFR1_MATRIX, "arm64.nosme"),
        (PFR1_GUARDED_STACK, "arm64.nogcs"),
    ]
    .into_iter()
    .filter_map(|(field, parameter)| (id_field(features, field) != 0).then_some(parameter))
    .chain(lull_arch::has_mpam().then_some("arm64.nompam"))
    .collect()
}
