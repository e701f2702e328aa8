//! What each kind of guest may touch.

use super::features::Features;
use lull_arch::isb;
use lull_arch::registers::*;

/// The value of `$register` in which these fields are all ones.
macro_rules! ones {
    ($register:ident: $($field:ident)|+) => { $($register::$field::SET.value)|+ };
}

/// Stage 2 is on, with no table walk into a device, and set/way invalidation also cleans. `SMC` and
/// the implementation's own registers are trapped, and EL1 is AArch64.
const HCR_EVERYONE: u64 = ones!(HCR_EL2: VM | PTW | SWIO | TSC | TIDCP | TACR | RW);
/// No interrupt is routed to EL2, and `WFI` is not trapped: this is why Linux never exits.
/// It has pointer authentication.
const HCR_LINUX: u64 = HCR_EVERYONE | ones!(HCR_EL2: APK | API);
const ROUTE_INTERRUPTS: u64 = ones!(HCR_EL2: FMO | IMO);
/// A TEE moves between cores, so its local TLB and cache maintenance and its barriers are made
/// global. Ordering regions and error records are trapped.
const HCR_TEE: u64 =
    HCR_EVERYONE | ROUTE_INTERRUPTS | ones!(HCR_EL2: AMO | FB | TLOR | TERR) | INNER_SHAREABLE;
const INNER_SHAREABLE: u64 = HCR_EL2::BSU.val(0b01).value;

const CPTR_RES1: u64 = 0x22ff;
/// SME and the trace unit are trapped; for a TEE, so are SVE and the activity monitors.
const CPTR_LINUX: u64 = CPTR_RES1 | ones!(CPTR_EL2: TSM | TTA);
const CPTR_TEE: u64 = CPTR_LINUX | ones!(CPTR_EL2: TZ | TAM);

const TRAP_PMU: u64 = ones!(MDCR_EL2: TPMCR | TPM);
const TRAP_DEBUG: u64 = ones!(MDCR_EL2: TDA | TDOSA | TDRA);
/// Statistical profiling and the trace filter are trapped too.
const MDCR_TEE: u64 = TRAP_PMU | TRAP_DEBUG | ones!(MDCR_EL2: TPMS | TTRF);

const PHYSICAL_COUNTER: u64 = ones!(CNTHCTL_EL2: EL1PCTEN);
const PHYSICAL_TIMER: u64 = ones!(CNTHCTL_EL2: EL1PCEN);

/// The system register interface, with the legacy bypasses off.
const GIC_SYSTEM_REGISTERS: u64 = ones!(ICC_SRE_EL2: SRE | DFB | DIB);
const GIC_ALLOW_SRE_EL1: u64 = ones!(ICC_SRE_EL2: ENABLE);
const GIC_TRAP_ALL: u64 = ones!(ICH_HCR_EL2: TC | TALL0 | TALL1);

/// The values of EL2's control registers for one kind of guest on one core,
/// laid out as `switch.S` expects.
#[repr(C)]
pub struct Traps {
    hcr: u64,
    cptr: u64,
    mdcr: u64,
    cnthctl: u64,
    /// Zero on a GICv2, which has neither this register nor the next.
    icc_sre: u64,
    ich_hcr: u64,
}

impl Traps {
    pub fn for_linux(features: Features) -> Self {
        Self {
            hcr: HCR_LINUX,
            cptr: if features.sve { CPTR_LINUX } else { CPTR_LINUX | ones!(CPTR_EL2: TZ) },
            mdcr: event_counters(features),
            cnthctl: PHYSICAL_COUNTER | PHYSICAL_TIMER,
            icc_sre: if features.gic_v3 { GIC_SYSTEM_REGISTERS | GIC_ALLOW_SRE_EL1 } else { 0 },
            ich_hcr: 0,
        }
    }

    pub fn for_tees(features: Features) -> Self {
        Self {
            hcr: HCR_TEE,
            cptr: CPTR_TEE,
            mdcr: event_counters(features) | MDCR_TEE,
            cnthctl: PHYSICAL_COUNTER,
            icc_sre: if features.gic_v3 { GIC_SYSTEM_REGISTERS } else { 0 },
            ich_hcr: GIC_TRAP_ALL,
        }
    }

    /// On a core that has just started, opens the registers that a switch needs.
    pub fn prepare(&self) {
        CPTR_EL2.set(self.cptr);
        if self.icc_sre != 0 {
            ICC_SRE_EL2.set(self.icc_sre);
        }
        isb();
    }
}

/// Interrupts the TEE that is loaded, until the core goes back to Linux.
pub fn raise_virtual_irq() {
    HCR_EL2.set(HCR_TEE | ones!(HCR_EL2: VI));
}

/// Lets the TEE that is loaded finish its turn, whatever is pending. Not even EL2's timer ends it.
pub fn ignore_interrupts() {
    // The GIC stays out of the TEE's reach, so it can take no interrupt from Linux.
    HCR_EL2.set(HCR_TEE & !ROUTE_INTERRUPTS);
}

/// Runs `work` with SErrors routed to EL2, as they are not while Linux is loaded.
pub fn with_serrors_routed(work: impl FnOnce()) {
    let guests = HCR_EL2.get();
    // EL2 has SErrors masked, and no guest runs until the value is put back.
    HCR_EL2.set(guests | ones!(HCR_EL2: AMO));
    isb();
    work();
    HCR_EL2.set(guests);
}

/// Adds to the settings of the TEE that is loaded what an isolated Linux needs.
pub fn set_isolated_traps(traps_idling: bool, is_signalled: bool) {
    let idling = if traps_idling { ones!(HCR_EL2: TWI) } else { 0 };
    let signal = if is_signalled { ones!(HCR_EL2: VI) } else { 0 };
    HCR_EL2.set(HCR_TEE | ones!(HCR_EL2: TID3) | idling | signal);
}

/// `MDCR_EL2.HPMN`: all of the PMU's counters are Linux's.
fn event_counters(features: Features) -> u64 {
    if features.pmu { PMCR_EL0.read(PMCR_EL0::N) } else { 0 }
}
