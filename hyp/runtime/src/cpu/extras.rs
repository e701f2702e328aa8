//! State that most switches can ignore, since most cores lack it or do not use it: a running PMU,
//! SVE, the RAS extension's deferred errors, EL1's auxiliary registers, and newer extensions.

use super::features::{Features, open_extensions};
use core::arch::asm;
use lull_abi::MAX_CORES;
use lull_arch::isb;
use lull_arch::registers::*;
use spin::mutex::SpinMutex;

const LONGEST_VECTOR: usize = 256;

#[repr(C, align(16))]
struct Saved {
    /// Writing a V register truncates its Z register.
    z: [[u8; LONGEST_VECTOR]; 32],
    /// P0 to P15, then FFR. A core may zero them while it runs a guest for which SVE is trapped.
    predicates: [[u8; LONGEST_VECTOR / 8]; 17],
    pmu_control: u64,
}

/// Each core uses only its own.
static SAVED: [SpinMutex<Saved>; MAX_CORES] =
    [const { SpinMutex::new(Saved { z: [[0; _]; _], predicates: [[0; _]; _], pmu_control: 0 }) };
        MAX_CORES];

/// Assembly that stores or loads every Z register at `{z}`, and every P register at `{p}`.
macro_rules! each_sve_register {
    ($instruction:literal) => {
        concat!(
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n",
            $instruction, " z\\n, [{z}, #\\n, mul vl]\n",
            ".endr\n",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n",
            $instruction, " p\\n, [{p}, #\\n, mul vl]\n",
            ".endr",
        )
    };
}

/// `AMAIR_EL1`, `AFSR0_EL1` and `AFSR1_EL1`, whose meaning is up to the core's maker.
#[derive(Eq, PartialEq)]
pub struct Auxiliary([u64; 3]);

impl Auxiliary {
    pub const ZERO: Self = Self([0; 3]);

    /// Whether this core has any bit of them. A Cortex-A53 or A72 has none. Leaves them zero.
    pub fn probe() -> bool {
        Self([u64::MAX; 3]).swap();
        isb();
        let mut kept = Self::ZERO;
        kept.swap();
        kept != Self::ZERO
    }

    fn swap(&mut self) {
        let [attributes, status0, status1] = self.0;
        self.0 = [AMAIR_EL1.get(), AFSR0_EL1.get(), AFSR1_EL1.get()];
        AMAIR_EL1.set(attributes);
        AFSR0_EL1.set(status0);
        AFSR1_EL1.set(status1);
    }
}

/// When a core has any such state.
#[derive(Clone, Copy)]
pub enum InUse {
    WhileCounting,
    Always,
    Never,
}

impl InUse {
    pub fn on(features: Features) -> Self {
        match features {
            _ if crate::system().extensions.enables != 0 => Self::Always,
            _ if features.sve || features.ras || features.auxiliary => Self::Always,
            Features { pmu: true, .. } => Self::WhileCounting,
            _ => Self::Never,
        }
    }

    #[inline(always)]
    pub fn now(self) -> bool {
        match self {
            Self::WhileCounting => PMCR_EL0.is_set(PMCR_EL0::E),
            Self::Always => true,
            Self::Never => false,
        }
    }
}

/// Linux's traps must be loaded, here and in [`restore`].
/// Between the two, the TEE's `auxiliary` holds Linux's values.
#[cold]
#[inline(never)]
pub fn set_aside(core: usize, features: &Features, auxiliary: &mut Auxiliary) {
    auxiliary.swap();
    open_extensions(Default::default());
    let mut saved = SAVED[core].lock();
    if features.pmu {
        saved.pmu_control = PMCR_EL0.get();
        PMCR_EL0.set(saved.pmu_control & !PMCR_EL0::E::SET.value);
    }
    if features.sve {
        // SAFETY: the buffers have room for the longest vectors. P0 is saved before FFR goes there.
        unsafe {
            asm!(
                ".arch_extension sve",
                each_sve_register!("str"),
                "rdffr p0.b",
                "str p0, [{p}, #16, mul vl]",
                // Some cores would zero them and QEMU would not. This way all behave alike.
                ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
                r"pfalse p\n\().b",
                ".endr",
                "wrffr p0.b",
                z = in(reg) &raw mut saved.z,
                p = in(reg) &raw mut saved.predicates,
                options(nostack, preserves_flags),
            )
        };
    }
}

#[cold]
#[inline(never)]
pub fn restore(core: usize, features: &Features, auxiliary: &mut Auxiliary) {
    auxiliary.swap();
    open_extensions(crate::system().extensions);
    let saved = SAVED[core].lock();
    if features.ras {
        // TEEs see this as DISR_EL1, and the next must not read this one's.
        VDISR_EL2.set(0);
    }
    if features.sve {
        // SAFETY: as above; and no code at EL2 keeps a value in these registers.
        unsafe {
            asm!(
                ".arch_extension sve",
                "ldr p0, [{p}, #16, mul vl]",
                "wrffr p0.b",
                each_sve_register!("ldr"),
                z = in(reg) &raw const saved.z,
                p = in(reg) &raw const saved.predicates,
                options(nostack, preserves_flags),
            )
        };
    }
    if features.pmu {
        PMCR_EL0.set(saved.pmu_control);
    }
}
