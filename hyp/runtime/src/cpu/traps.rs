//! What each kind of guest may touch.

use super::features::Features;
use lull_arch::{isb, mrs, msr};

mod hcr {
    pub const STAGE2: u64 = 1 << 0;
    pub const CLEAN_ON_SET_WAY_INVALIDATE: u64 = 1 << 1;
    pub const NO_TABLE_WALKS_IN_DEVICES: u64 = 1 << 2;
    pub const ROUTE_FIQ_IRQ: u64 = 0b11 << 3;
    pub const ROUTE_SERROR: u64 = 1 << 5;
    pub const VIRTUAL_IRQ: u64 = 1 << 7;
    pub const BROADCAST_MAINTENANCE: u64 = 1 << 9;
    pub const BARRIERS_INNER_SHAREABLE: u64 = 1 << 10;
    pub const TRAP_WFI: u64 = 1 << 13;
    pub const TRAP_IDENTITY: u64 = 1 << 18;
    pub const TRAP_SMC: u64 = 1 << 19;
    pub const TRAP_IMPLEMENTATION_DEFINED: u64 = 1 << 20;
    pub const TRAP_AUXILIARY_CONTROL: u64 = 1 << 21;
    pub const AARCH64: u64 = 1 << 31;
    pub const TRAP_ORDERING_REGIONS: u64 = 1 << 35;
    pub const TRAP_ERROR_RECORDS: u64 = 1 << 36;
    pub const ALLOW_POINTER_AUTHENTICATION: u64 = 0b11 << 40;

    const EVERYONE: u64 = STAGE2
        | CLEAN_ON_SET_WAY_INVALIDATE
        | NO_TABLE_WALKS_IN_DEVICES
        | TRAP_SMC
        | TRAP_IMPLEMENTATION_DEFINED
        | TRAP_AUXILIARY_CONTROL
        | AARCH64;
    /// No interrupt is routed to EL2, and WFI is not trapped: this is why Linux never exits.
    pub const LINUX: u64 = EVERYONE | ALLOW_POINTER_AUTHENTICATION;
    /// A TEE moves between cores, so its local TLB and cache maintenance is made global.
    pub const TEE: u64 = EVERYONE
        | ROUTE_FIQ_IRQ
        | ROUTE_SERROR
        | BROADCAST_MAINTENANCE
        | BARRIERS_INNER_SHAREABLE
        | TRAP_ORDERING_REGIONS
        | TRAP_ERROR_RECORDS;
}

mod cptr {
    const RES1: u64 = 0x22ff;
    pub const TRAP_SVE: u64 = 1 << 8;
    const TRAP_SME: u64 = 1 << 12;
    const TRAP_TRACE: u64 = 1 << 20;
    const TRAP_ACTIVITY_MONITORS: u64 = 1 << 30;

    pub const LINUX: u64 = RES1 | TRAP_SME | TRAP_TRACE;
    pub const TEE: u64 = LINUX | TRAP_SVE | TRAP_ACTIVITY_MONITORS;
}

mod mdcr {
    const TRAP_PMU: u64 = 0b11 << 5;
    const TRAP_DEBUG: u64 = 0b111 << 9;
    const TRAP_PROFILING: u64 = 1 << 14;
    const TRAP_TRACE_FILTER: u64 = 1 << 19;

    pub const TEE: u64 = TRAP_PMU | TRAP_DEBUG | TRAP_PROFILING | TRAP_TRACE_FILTER;
}

const PHYSICAL_COUNTER: u64 = 1 << 0;
const PHYSICAL_TIMER: u64 = 1 << 1;

/// `ICC_SRE_EL2`: the system register interface, with the legacy bypasses off.
const GIC_SYSTEM_REGISTERS: u64 = 0b111;
const GIC_ALLOW_SRE_EL1: u64 = 1 << 3;
/// `ICH_HCR_EL2`: TC, TALL0 and TALL1.
const GIC_TRAP_ALL: u64 = 0b111 << 10;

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
            hcr: hcr::LINUX,
            cptr: if features.sve { cptr::LINUX } else { cptr::LINUX | cptr::TRAP_SVE },
            mdcr: event_counters(features),
            cnthctl: PHYSICAL_COUNTER | PHYSICAL_TIMER,
            icc_sre: if features.gic_v3 { GIC_SYSTEM_REGISTERS | GIC_ALLOW_SRE_EL1 } else { 0 },
            ich_hcr: 0,
        }
    }

    pub fn for_tees(features: Features) -> Self {
        Self {
            hcr: hcr::TEE,
            cptr: cptr::TEE,
            mdcr: event_counters(features) | mdcr::TEE,
            cnthctl: PHYSICAL_COUNTER,
            icc_sre: if features.gic_v3 { GIC_SYSTEM_REGISTERS } else { 0 },
            ich_hcr: GIC_TRAP_ALL,
        }
    }

    /// On a core that has just started, opens the registers that a switch needs.
    pub fn prepare(&self) {
        // SAFETY: these only let EL2 reach the floating-point and GIC registers.
        unsafe {
            msr!(cptr_el2, self.cptr);
            if self.icc_sre != 0 {
                msr!(icc_sre_el2, self.icc_sre);
            }
        }
        isb();
    }
}

/// Interrupts the TEE that is loaded, until the core goes back to Linux.
pub fn raise_virtual_irq() {
    // SAFETY: it adds only a pending interrupt to a TEE's settings.
    unsafe { msr!(hcr_el2, hcr::TEE | hcr::VIRTUAL_IRQ) };
}

/// Lets the TEE that is loaded finish its turn, whatever is pending. Not even EL2's timer ends it.
pub fn ignore_interrupts() {
    // SAFETY: the GIC stays out of the TEE's reach, so it can take no interrupt from Linux.
    unsafe { msr!(hcr_el2, hcr::TEE & !hcr::ROUTE_FIQ_IRQ) };
}

/// Runs `work` with SErrors routed to EL2, as they are not while Linux is loaded.
pub fn with_serrors_routed(work: impl FnOnce()) {
    let guests = mrs!(hcr_el2);
    // SAFETY: EL2 has SErrors masked, and no guest runs until the value is put back.
    unsafe { msr!(hcr_el2, guests | hcr::ROUTE_SERROR) };
    isb();
    work();
    // SAFETY: this is the loaded guest's own value.
    unsafe { msr!(hcr_el2, guests) };
}

/// Adds to the settings of the TEE that is loaded what an isolated Linux needs.
pub fn set_isolated_traps(traps_idling: bool, is_signalled: bool) {
    let idling = if traps_idling { hcr::TRAP_WFI } else { 0 };
    let signal = if is_signalled { hcr::VIRTUAL_IRQ } else { 0 };
    // SAFETY: it adds only traps and a pending interrupt.
    unsafe { msr!(hcr_el2, hcr::TEE | hcr::TRAP_IDENTITY | idling | signal) };
}

/// `MDCR_EL2.HPMN`: all of the PMU's counters are Linux's.
fn event_counters(features: Features) -> u64 {
    if features.pmu { (mrs!(pmcr_el0) >> 11) & 0x1f } else { 0 }
}
