//! System registers under Arm's names: those of `aarch64-cpu`, and in its style those that it lacks
//! or has too few fields of.

#![expect(missing_docs, reason = "Arm's manual names and describes these")]

pub use aarch64_cpu::registers::*;
pub use tock_registers::LocalRegisterCopy;

/// Defines each register from its name for the assembler and its fields. Those of an extension go
/// by their encoding, which every assembler takes.
macro_rules! define {
    ($($name:ident = $code:literal [$($field:ident $offset:literal $bits:literal),*];)*) => {$(
        tock_registers::register_bitfields![u64, pub $name [$($field OFFSET($offset) NUMBITS($bits) []),*]];

        pub const $name: Defined<$name::Register> = Defined(core::marker::PhantomData);

        impl Readable for Defined<$name::Register> {
            type T = u64;
            type R = $name::Register;

            #[inline(always)]
            fn get(&self) -> u64 {
                let value;
                // SAFETY: reading a system register touches no memory.
                unsafe { core::arch::asm!(concat!("mrs {}, ", $code), out(reg) value, options(nomem, nostack)) };
                value
            }
        }

        impl Writeable for Defined<$name::Register> {
            type T = u64;
            type R = $name::Register;

            #[inline(always)]
            fn set(&self, value: u64) {
                // SAFETY: none of these registers changes how this exception level reaches memory.
                unsafe { core::arch::asm!(concat!("msr ", $code, ", {}"), in(reg) value, options(nomem, nostack)) };
            }
        }
    )*};
}

/// A register that is defined here.
pub struct Defined<R>(core::marker::PhantomData<R>);

// Each field is its name, its lowest bit and its width.
define! {
    CNTHP_CVAL_EL2 = "cnthp_cval_el2" [CompareValue 0 64];
    CPTR_EL2 = "cptr_el2" [TZ 8 1, TSM 12 1, TTA 20 1, TAM 30 1];
    CTR_EL0 = "ctr_el0" [DminLine 16 4];
    DCZID_EL0 = "dczid_el0" [BS 0 4];
    HCRX_EL2 = "s3_4_c1_c2_2" [EnALS 1 1, EnASR 2 1, MSCEn 11 1, TCR2En 14 1, SCTLR2En 15 1, EnFPM 23 1];
    HSTR_EL2 = "hstr_el2" [T 0 16];
    ICC_CTLR_EL1 = "icc_ctlr_el1" [EOImode 1 1];
    ICC_EOIR1_EL1 = "icc_eoir1_el1" [INTID 0 24];
    ICC_HPPIR1_EL1 = "icc_hppir1_el1" [INTID 0 24];
    ICC_IAR1_EL1 = "icc_iar1_el1" [INTID 0 24];
    ICC_IGRPEN1_EL1 = "icc_igrpen1_el1" [Enable 0 1];
    ICC_PMR_EL1 = "icc_pmr_el1" [Priority 0 8];
    ICC_SGI1R_EL1 = "icc_sgi1r_el1" [TargetList 0 16, Aff1 16 8, INTID 24 4, Aff2 32 8, RS 44 4, Aff3 48 8];
    ICC_SRE_EL1 = "icc_sre_el1" [SRE 0 1];
    ICH_HCR_EL2 = "ich_hcr_el2" [TC 10 1, TALL0 11 1, TALL1 12 1];
    ID_AA64DFR0_EL1 = "id_aa64dfr0_el1" [PMUVer 8 4, BRBE 52 4];
    ID_AA64ISAR0_EL1 = "id_aa64isar0_el1" [AES 4 4, SHA2 12 4];
    ID_AA64ISAR1_EL1 = "id_aa64isar1_el1" [LS64 60 4];
    ID_AA64ISAR2_EL1 = "s3_0_c0_c6_2" [MOPS 16 4];
    ID_AA64MMFR0_EL1 = "id_aa64mmfr0_el1" [PARange 0 4, TGran16 20 4, TGran64 24 4, TGran4 28 4, FGT 56 4];
    ID_AA64MMFR1_EL1 = "id_aa64mmfr1_el1" [HCX 40 4];
    ID_AA64MMFR3_EL1 = "s3_0_c0_c7_3" [TCRX 0 4, SCTLRX 4 4, S1PIE 8 4, S1POE 16 4, AIE 24 4];
    ID_AA64MMFR4_EL1 = "s3_0_c0_c7_4" [E2H0 24 4];
    ID_AA64PFR0_EL1 = "id_aa64pfr0_el1" [GIC 24 4, RAS 28 4, SVE 32 4, MPAM 40 4, AMU 44 4];
    ID_AA64PFR1_EL1 = "id_aa64pfr1_el1" [MTE 8 4, MPAM_frac 16 4, SME 24 4, GCS 44 4];
    ID_AA64PFR2_EL1 = "s3_0_c0_c4_2" [FPMR 32 4];
    ISR_EL1 = "isr_el1" [F 6 1, I 7 1, A 8 1];
    MPAM0_EL1 = "s3_0_c10_c5_1" [PARTID_I 0 16];
    MPAM1_EL1 = "s3_0_c10_c5_0" [PARTID_I 0 16];
    MPAM2_EL2 = "s3_4_c10_c5_0" [TRAPMPAM1EL1 48 1, TRAPMPAM0EL1 49 1];
    MPAMHCR_EL2 = "s3_4_c10_c4_0" [EL0_VPMEN 0 1];
    MPAMIDR_EL1 = "s3_0_c10_c4_4" [HAS_HCR 17 1];
    PMCR_EL0 = "pmcr_el0" [E 0 1, N 11 5];
    VDISR_EL2 = "s3_4_c12_c1_1" [A 31 1];
    VPIDR_EL2 = "vpidr_el2" [PartNum 4 12];
    ZCR_EL2 = "s3_4_c1_c2_0" [LEN 0 4];
}
