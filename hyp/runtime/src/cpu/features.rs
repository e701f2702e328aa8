//! What this core has, and the EL2 registers that are set once for it.

use super::extras::Auxiliary;
use lull_arch::isb;
use lull_arch::registers::*;
use lull_handoff::Extensions;

/// The optional parts of a core that a world switch must care about.
#[derive(Clone, Copy)]
pub struct Features {
    pub gic_v3: bool,
    pub pmu: bool,
    pub sve: bool,
    pub ras: bool,
    pub auxiliary: bool,
}

unsafe extern "C" {
    safe fn plain_vectors();
    safe fn history_clearing_vectors();
    safe fn predictor_clearing_vectors();
}

const NONSTANDARD_PMU: u64 = 0xf;
const MIDR_MODEL: u64 = 0xff00_fff0;
const CORTEX_A57: u64 = 0x4100_d070;
const CORTEX_A72: u64 = 0x4100_d080;

impl Features {
    pub fn detect() -> Self {
        Self {
            gic_v3: crate::system().gic.cpu_interface == 0,
            pmu: !matches!(ID_AA64DFR0_EL1.read(ID_AA64DFR0_EL1::PMUVer), 0 | NONSTANDARD_PMU),
            auxiliary: Auxiliary::probe(),
            ras: ID_AA64PFR0_EL1.is_set(ID_AA64PFR0_EL1::RAS),
            sve: ID_AA64PFR0_EL1.is_set(ID_AA64PFR0_EL1::SVE),
        }
    }

    /// Gives a value to each register that resets to an unknown one and is the same for all guests.
    /// `CPTR_EL2` must already be Linux's.
    pub fn configure(self, core: usize) {
        let midr = MIDR_EL1.get();
        let vectors = match midr & MIDR_MODEL {
            _ if crate::power::has_spectre_v2_workaround(core) => predictor_clearing_vectors,
            CORTEX_A57 | CORTEX_A72 => history_clearing_vectors,
            _ => plain_vectors,
        };
        VBAR_EL2.set(vectors as *const () as u64);
        VTCR_EL2.set(lull_paging::registers::VTCR_EL2);
        VPIDR_EL2.set(midr);
        HSTR_EL2.set(0);
        CNTVOFF_EL2.set(0);
        CNTHP_CTL_EL2.set(0);
        if self.sve {
            ZCR_EL2.write(ZCR_EL2::LEN::SET);
        }
        // All guests keep the default label, or Linux could meter a TEE's use of the caches.
        if lull_arch::has_mpam() {
            MPAM2_EL2.write(MPAM2_EL2::TRAPMPAM0EL1::SET + MPAM2_EL2::TRAPMPAM1EL1::SET);
            MPAM1_EL1.set(0);
            MPAM0_EL1.set(0);
            if MPAMIDR_EL1.is_set(MPAMIDR_EL1::HAS_HCR) {
                MPAMHCR_EL2.set(0);
            }
        }
        // Zero traps every register that is newer than these traps, and nothing older.
        if ID_AA64MMFR0_EL1.is_set(ID_AA64MMFR0_EL1::FGT) {
            HFGITR_EL2.set(0);
            HDFGRTR_EL2.set(0);
            HDFGWTR_EL2.set(0);
            if ID_AA64PFR0_EL1.is_set(ID_AA64PFR0_EL1::AMU) {
                HAFGRTR_EL2.set(0);
            }
        }
        open_extensions(crate::system().extensions);
        isb();
    }
}

/// Opens these to EL1, and closes the others. The copy instructions have no state, and stay open.
pub fn open_extensions(Extensions { enables, registers }: Extensions) {
    if ID_AA64MMFR1_EL1.is_set(ID_AA64MMFR1_EL1::HCX) {
        let has_memory_copy = ID_AA64ISAR2_EL1.is_set(ID_AA64ISAR2_EL1::MOPS);
        HCRX_EL2.set(enables | HCRX_EL2::MSCEn.val(has_memory_copy.into()).value);
    }
    if ID_AA64MMFR0_EL1.is_set(ID_AA64MMFR0_EL1::FGT) {
        HFGRTR_EL2.set(registers);
        HFGWTR_EL2.set(registers);
    }
}
