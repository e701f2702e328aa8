//! What this core has, and the EL2 registers that are set once for it.

use super::extras::Auxiliary;
use lull_arch::{id_field, isb, mrs, msr};
use lull_paging::registers::VTCR_EL2;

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

const PFR0_RAS: u32 = 28;
const PFR0_SVE: u32 = 32;
const DFR0_PMU: u32 = 8;
const NONSTANDARD_PMU: u64 = 0xf;
const MMFR0_FINE_GRAINED_TRAPS: u32 = 56;
const MMFR1_HCRX: u32 = 40;
const ISAR2_MEMORY_COPY: u32 = 16;

const HCRX_MEMORY_COPY: u64 = 1 << 11;
const LONGEST_VECTORS: u64 = 0xf;
const MPAM2_TRAP_EL0_AND_EL1_LABELS: u64 = 0b11 << 48;
const MPAMIDR_HAS_HCR: u64 = 1 << 17;

const MIDR_MODEL: u64 = 0xff00_fff0;
const CORTEX_A57: u64 = 0x4100_d070;
const CORTEX_A72: u64 = 0x4100_d080;

impl Features {
    pub fn detect() -> Self {
        Self {
            gic_v3: crate::system().gic.cpu_interface == 0,
            pmu: !matches!(id_field(mrs!(id_aa64dfr0_el1), DFR0_PMU), 0 | NONSTANDARD_PMU),
            auxiliary: Auxiliary::probe(),
            ras: id_field(mrs!(id_aa64pfr0_el1), PFR0_RAS) != 0,
            sve: id_field(mrs!(id_aa64pfr0_el1), PFR0_SVE) != 0,
        }
    }

    /// Gives a value to each register that resets to an unknown one and is the same for all guests.
    /// `CPTR_EL2` must already be Linux's.
    pub fn configure(self, core: usize) {
        let midr = mrs!(midr_el1);
        let vectors = match midr & MIDR_MODEL {
            _ if crate::power::has_spectre_v2_workaround(core) => predictor_clearing_vectors,
            CORTEX_A57 | CORTEX_A72 => history_clearing_vectors,
            _ => plain_vectors,
        };
        // SAFETY: the tables are complete and aligned. The other registers only affect guests,
        // and each is written only if the core has it.
        unsafe {
            msr!(vbar_el2, vectors as *const () as u64);
            msr!(vtcr_el2, VTCR_EL2);
            msr!(vpidr_el2, midr);
            msr!(hstr_el2, 0);
            msr!(cntvoff_el2, 0);
            msr!(cnthp_ctl_el2, 0);
            if self.sve {
                msr!(s3_4_c1_c2_0, LONGEST_VECTORS); // ZCR_EL2
            }
            if id_field(mrs!(id_aa64mmfr1_el1), MMFR1_HCRX) != 0 {
                let has_copy = id_field(mrs!(s3_0_c0_c6_2), ISAR2_MEMORY_COPY) != 0;
                msr!(s3_4_c1_c2_2, if has_copy { HCRX_MEMORY_COPY } else { 0 }); // HCRX_EL2
            }
            // All guests keep the default label, or Linux could meter a TEE's use of the caches.
            if lull_arch::has_mpam() {
                msr!(s3_4_c10_c5_0, MPAM2_TRAP_EL0_AND_EL1_LABELS); // MPAM2_EL2
                msr!(s3_0_c10_c5_0, 0); // MPAM1_EL1
                msr!(s3_0_c10_c5_1, 0); // MPAM0_EL1
                let identity = mrs!(s3_0_c10_c4_4); // MPAMIDR_EL1
                if identity & MPAMIDR_HAS_HCR != 0 {
                    msr!(s3_4_c10_c4_0, 0); // MPAMHCR_EL2
                }
            }
            // Zero traps every register that is newer than these traps, and nothing older.
            if id_field(mrs!(id_aa64mmfr0_el1), MMFR0_FINE_GRAINED_TRAPS) != 0 {
                msr!(s3_4_c1_c1_4, 0); // HFGRTR_EL2
                msr!(s3_4_c1_c1_5, 0); // HFGWTR_EL2
                msr!(s3_4_c1_c1_6, 0); // HFGITR_EL2
                msr!(s3_4_c3_c1_4, 0); // HDFGRTR_EL2
                msr!(s3_4_c3_c1_5, 0); // HDFGWTR_EL2
            }
        }
        isb();
    }
}
