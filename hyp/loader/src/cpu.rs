//! What the boot core says about itself.

use crate::error::Error;
use alloc::vec::Vec;
use lull_arch::MPIDR_AFFINITY;
use lull_arch::registers::*;
use lull_bundle::{Contents, kernel_page_size};

const ADDRESSES_40_BITS: u64 = 2;
const UNSUPPORTED: u64 = 0xf;

pub fn check_features() -> Result<(), Error> {
    let features = ID_AA64MMFR0_EL1.extract();
    let usable = features.read(ID_AA64MMFR0_EL1::PARange) >= ADDRESSES_40_BITS
        && features.read(ID_AA64MMFR0_EL1::TGran4) != UNSUPPORTED;
    if usable { Ok(()) } else { Err(Error::UnsupportedCore) }
}

/// A Linux whose pages this core lacks would stop before it had a console.
pub fn check_pages(contents: &Contents) -> Result<(), Error> {
    let features = ID_AA64MMFR0_EL1.extract();
    let is_lacking = |size: &u64| match size >> 10 {
        16 => features.read(ID_AA64MMFR0_EL1::TGran16) == 0,
        64 => features.read(ID_AA64MMFR0_EL1::TGran64) == UNSUPPORTED,
        _ => false,
    };
    let isolated = contents.tees.iter().filter(|tee| tee.linux.is_some()).map(|tee| tee.image);
    let mut sizes = isolated.chain([contents.kernel]).filter_map(kernel_page_size);
    sizes.find(is_lacking).map_or(Ok(()), |size| Err(Error::UnsupportedPages(size >> 10)))
}

/// This core's place among `mpidrs`.
pub fn index(mpidrs: &[u64]) -> Result<usize, Error> {
    let mpidr = MPIDR_EL1.get() & MPIDR_AFFINITY;
    mpidrs.iter().position(|&listed| listed == mpidr).ok_or(Error::UnlistedCore(mpidr))
}

/// Kernel parameters that turn off the extensions that this core has and the runtime traps.
/// Hiding them in the ID registers instead would make each read of those an exit.
pub fn parameters_for_trapped_extensions() -> Vec<&'static str> {
    let features = ID_AA64PFR1_EL1.extract();
    let fields = [ID_AA64PFR1_EL1::MTE, ID_AA64PFR1_EL1::SME, ID_AA64PFR1_EL1::GCS];
    let are_present = fields.map(|field| features.read(field) != 0);
    let are_present = are_present.into_iter().chain([lull_arch::has_mpam()]);
    let parameters = lull_boards::TRAPPED_EXTENSIONS.into_iter().zip(are_present);
    parameters.filter_map(|(parameter, is_present)| is_present.then_some(parameter)).collect()
}
