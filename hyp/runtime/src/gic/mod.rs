//! The little that EL2 does with the physical GIC.
//!
//! The GIC is Linux's, which can undo any of this. That only delays interrupts: no decision that
//! keeps VMs apart rests on one.

mod registers;

use crate::system;
use core::sync::atomic::{AtomicU8, Ordering};
use lull_abi::MAX_CORES;
use lull_arch::registers::*;
use lull_arch::{dsb, isb};
use registers::{
    CTLR, CpuInterface, Distributor, IROUTER_OFFSET, Routes, SGIR, WAKER, WAKER_BELOW, Waker,
};

const WAKE_SGI: u32 = 0;
const FIRST_SHARED: u32 = 32;
const FIRST_SPECIAL: u64 = 1020;
const ORDINARY_PRIORITY: u8 = 0xa0;
const ALL_PRIORITIES: u64 = 0xf0;

/// A GICv2 numbers the cores in its own way. Each dedicated core notes its bit here.
static V2_TARGET: [AtomicU8; MAX_CORES] = [const { AtomicU8::new(0) }; MAX_CORES];

/// One interrupt, as one core sees it.
#[derive(Clone, Copy)]
pub struct Line {
    frame: &'static Distributor,
    id: usize,
}

impl Line {
    /// `id` must come from the loader or the GIC. `core` must be this one, unless the interrupt is shared.
    pub fn new(core: usize, id: u32) -> Self {
        let gic = &system().gic;
        let start =
            if id >= FIRST_SHARED { gic.distributor.start } else { gic.private_interrupts[core] };
        Self { frame: at(start), id: id as usize % 1024 }
    }

    pub fn set_enabled(self, is_enabled: bool) {
        let words = if is_enabled { &self.frame.ISENABLER } else { &self.frame.ICENABLER };
        words[self.id / 32].set(self.bit());
    }

    pub fn priority(self) -> u8 {
        self.frame.IPRIORITYR[self.id].get()
    }

    pub fn set_priority(self, priority: u8) {
        self.frame.IPRIORITYR[self.id].set(priority);
    }

    /// For a level-triggered interrupt, whether its device asserts it.
    pub fn is_pending(self) -> bool {
        self.frame.ISPENDR[self.id / 32].get() & self.bit() != 0
    }

    pub fn raise(self) {
        dsb();
        self.frame.ISPENDR[self.id / 32].set(self.bit());
    }

    /// Sends this shared interrupt to `core`, which has been through [`take_over`].
    pub fn route_to(self, core: usize) {
        if cpu_interface().is_some() {
            self.frame.ITARGETSR[self.id].set(V2_TARGET[core].load(Ordering::SeqCst));
        } else {
            let routes: &Routes = at(system().gic.distributor.start + IROUTER_OFFSET);
            routes[self.id].set(system().mpidrs[core]);
        }
    }

    fn bit(self) -> u32 {
        1 << (self.id % 32)
    }
}

pub fn virtual_timer(core: usize) -> Line {
    Line::new(core, system().gic.virtual_timer_interrupt as u32)
}

/// Does for this core, which Linux never runs on, what Linux does for its own.
pub fn take_over(core: usize) {
    let start = system().gic.private_interrupts[core];
    let private: &Distributor = at(start);
    if let Some(interface) = cpu_interface() {
        V2_TARGET[core].store(private.ITARGETSR[0].get(), Ordering::SeqCst);
        let bypass = interface.CTLR.read(CTLR::BypassDisable);
        interface.CTLR.write(CTLR::BypassDisable.val(bypass) + CTLR::Enable::SET);
    } else {
        at::<Waker>(start - WAKER_BELOW).modify(WAKER::ProcessorSleep::CLEAR);
        private.IGROUPR[0].set(u32::MAX);
        ICC_CTLR_EL1.set(0);
        ICC_IGRPEN1_EL1.write(ICC_IGRPEN1_EL1::Enable::SET);
    }
    private.ICENABLER[0].set(u32::MAX);
    virtual_timer(core).set_priority(ORDINARY_PRIORITY);
    Line::new(core, WAKE_SGI).set_priority(ORDINARY_PRIORITY);
    Line::new(core, WAKE_SGI).set_enabled(true);
    swap_priority_mask(ALL_PRIORITIES);
}

/// Brings a dedicated `core` to EL2, or out of its sleep there.
pub fn wake(core: usize) {
    dsb();
    if cpu_interface().is_some() {
        let target = u32::from(V2_TARGET[core].load(Ordering::SeqCst));
        let distributor: &Distributor = at(system().gic.distributor.start);
        distributor.SGIR.write(SGIR::CPUTargetList.val(target) + SGIR::SGIINTID.val(WAKE_SGI));
    } else {
        let [level0, level1, level2, _, level3, ..] =
            system().mpidrs[core].to_le_bytes().map(u64::from);
        use ICC_SGI1R_EL1::{Aff1, Aff2, Aff3, INTID, RS, TargetList};
        let cluster = Aff3.val(level3) + Aff2.val(level2) + Aff1.val(level1) + RS.val(level0 / 16);
        ICC_SGI1R_EL1
            .write(cluster + TargetList.val(1 << (level0 % 16)) + INTID.val(WAKE_SGI.into()));
        isb();
    }
}

/// On a dedicated core, takes and ends one interrupt. One that is still asserted comes again.
pub fn dismiss() {
    match cpu_interface() {
        // The end of an SGI must name its sender too, so the whole value goes back.
        Some(interface) => match interface.IAR.get() {
            taken if u64::from(taken) % 1024 < FIRST_SPECIAL => interface.EOIR.set(taken),
            _ => {}
        },
        None => match ICC_IAR1_EL1.get() {
            FIRST_SPECIAL..1024 => {}
            taken => ICC_EOIR1_EL1.set(taken),
        },
    }
    dsb();
    isb();
}

/// The interrupt that this core would take next, if there is one and it can be a [`Line`].
pub fn highest_pending() -> Option<u32> {
    let id = match cpu_interface() {
        Some(interface) => u64::from(interface.HPPIR.get()) % 1024,
        None => ICC_HPPIR1_EL1.get(),
    };
    (id < FIRST_SPECIAL).then_some(id as u32)
}

pub fn swap_priority_mask(mask: u64) -> u64 {
    let previous;
    if let Some(interface) = cpu_interface() {
        previous = interface.PMR.get().into();
        interface.PMR.set(mask as u32);
    } else {
        previous = ICC_PMR_EL1.get();
        ICC_PMR_EL1.set(mask);
    }
    dsb();
    previous
}

/// That of a GICv2.
fn cpu_interface() -> Option<&'static CpuInterface> {
    Some(system().gic.cpu_interface).filter(|&address| address != 0).map(at)
}

fn at<T>(address: u64) -> &'static T {
    // SAFETY: this module names only aligned frames of the GIC, which the loader mapped for good.
    // Their types read and write volatilely, and none of the registers makes the GIC touch memory.
    unsafe { &*(address as *const T) }
}
