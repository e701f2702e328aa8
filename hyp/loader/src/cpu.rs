//! What the boot core says about itself.

use crate::error::Error;
use alloc::vec::Vec;
use lull_arch::MPIDR_AFFINITY;
use lull_arch::registers::*;
use lull_bundle::{Contents, kernel_page_size};
use lull_handoff::Extensions;

const ADDRESSES_40_BITS: u64 = 2;
const UNSUPPORTED: u64 = 0xf;
/// Bits of `HFGRTR_EL2` and `HFGWTR_EL2`, each of which ends the trap of one register.
const PIR_AND_PIRE0: u64 = 0b11 << 57;
const POR_AT_EL1_AND_EL0: u64 = 0b11 << 59;
const MAIR2_AND_AMAIR2: u64 = 0b11 << 62;

pub fn check_features() -> Result<(), Error> {
    let features = ID_AA64MMFR0_EL1.extract();
    let usable = features.read(ID_AA64MMFR0_EL1::PARange) >= ADDRESSES_40_BITS
        && features.read(ID_AA64MMFR0_EL1::TGran4) != UNSUPPORTED;
    if !usable {
        return Err(Error::UnsupportedCore);
    }
    // Linux would use each of these, and no kernel parameter turns it off.
    let unsupported = [
        ("FEAT_FGT2", features.read(ID_AA64MMFR0_EL1::FGT) > 1),
        ("FEAT_BRBE", ID_AA64DFR0_EL1.is_set(ID_AA64DFR0_EL1::BRBE)),
        (
            "an EL2 whose host extensions are always on",
            ID_AA64MMFR4_EL1.is_set(ID_AA64MMFR4_EL1::E2H0),
        ),
        (
            "newer registers at EL1 and no fine-grained traps for them",
            extensions().registers != 0 && !features.is_set(ID_AA64MMFR0_EL1::FGT),
        ),
    ];
    let found = unsupported.into_iter().find(|&(_, is_present)| is_present);
    found.map_or(Ok(()), |(name, _)| Err(Error::UnsupportedExtension(name)))
}

/// What opens to Linux the extensions that this core advertises.
pub fn extensions() -> Extensions {
    use HCRX_EL2::{EnALS, EnASR, EnFPM, SCTLR2En, TCR2En};
    use ID_AA64MMFR3_EL1::{AIE, S1PIE, S1POE, SCTLRX, TCRX};
    let (memory, long_stores) =
        (ID_AA64MMFR3_EL1.extract(), ID_AA64ISAR1_EL1.read(ID_AA64ISAR1_EL1::LS64));
    let enables = TCR2En.val(memory.is_set(TCRX).into())
        + SCTLR2En.val(memory.is_set(SCTLRX).into())
        + EnFPM.val(ID_AA64PFR2_EL1.is_set(ID_AA64PFR2_EL1::FPMR).into())
        + EnALS.val((long_stores >= 1).into())
        + EnASR.val((long_stores >= 2).into());
    let pairs = [(S1PIE, PIR_AND_PIRE0), (S1POE, POR_AT_EL1_AND_EL0), (AIE, MAIR2_AND_AMAIR2)];
    let registers = pairs.into_iter().filter(|&(field, _)| memory.is_set(field));
    Extensions { enables: enables.value, registers: registers.map(|(_, bits)| bits).sum() }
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
