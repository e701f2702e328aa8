//! The little that EL2 does with the physical GIC.
//!
//! The GIC is Linux's, which can undo any of this. That only delays interrupts: no decision that
//! keeps VMs apart rests on one.

use crate::system;
use core::sync::atomic::{AtomicU8, Ordering};
use lull_abi::MAX_CORES;
use lull_arch::{dsb, isb, mrs, msr};

const GROUPS: u64 = 0x080;
const SET_ENABLE: u64 = 0x100;
const CLEAR_ENABLE: u64 = 0x180;
const SET_PENDING: u64 = 0x200;
const PRIORITIES: u64 = 0x400;
const V2_TARGETS: u64 = 0x800;
const V2_SEND_SGI: u64 = 0xf00;
const V3_ROUTES: u64 = 0x6000;
/// How far below a redistributor's frame for SGIs its `GICR_WAKER` lies.
const V3_WAKER_BELOW: u64 = 0x1_0000 - 0x14;
const V3_ASLEEP: u32 = 1 << 1;

const GICC_CONTROL: u64 = 0x00;
const GICC_PRIORITY_MASK: u64 = 0x04;
const GICC_ACKNOWLEDGE: u64 = 0x0c;
const GICC_END: u64 = 0x10;
const GICC_HIGHEST_PENDING: u64 = 0x18;
const GICC_BYPASS_CONTROLS: u32 = 0b1111 << 5;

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
    registers: u64,
    id: u32,
}

impl Line {
    /// `id` must come from the loader or the GIC. `core` must be this one, unless the interrupt is shared.
    pub fn new(core: usize, id: u32) -> Self {
        let gic = &system().gic;
        let is_shared = id >= FIRST_SHARED;
        Self {
            registers: if is_shared { gic.distributor.start } else { gic.private_interrupts[core] },
            id,
        }
    }

    pub fn set_enabled(self, is_enabled: bool) {
        write(self.word(if is_enabled { SET_ENABLE } else { CLEAR_ENABLE }), self.bit());
    }

    pub fn priority(self) -> u8 {
        (read(self.registers + PRIORITIES + u64::from(self.id & !3)) >> (self.id % 4 * 8)) as u8
    }

    pub fn set_priority(self, priority: u8) {
        write(self.registers + PRIORITIES + u64::from(self.id), priority);
    }

    /// For a level-triggered interrupt, whether its device asserts it.
    pub fn is_pending(self) -> bool {
        read(self.word(SET_PENDING)) & self.bit() != 0
    }

    pub fn raise(self) {
        dsb();
        write(self.word(SET_PENDING), self.bit());
    }

    /// Sends this shared interrupt to `core`, which has been through [`take_over`].
    pub fn route_to(self, core: usize) {
        let id = u64::from(self.id);
        match cpu_interface() {
            Some(_) => {
                write(self.registers + V2_TARGETS + id, V2_TARGET[core].load(Ordering::SeqCst))
            }
            None => write(self.registers + V3_ROUTES + 8 * id, system().mpidrs[core]),
        }
    }

    fn word(self, register: u64) -> u64 {
        self.registers + register + u64::from(self.id / 32 * 4)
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
    let private = system().gic.private_interrupts[core];
    if let Some(interface) = cpu_interface() {
        V2_TARGET[core].store(read(private + V2_TARGETS) as u8, Ordering::SeqCst);
        write(interface + GICC_CONTROL, read(interface + GICC_CONTROL) & GICC_BYPASS_CONTROLS | 1);
    } else {
        write(private - V3_WAKER_BELOW, read(private - V3_WAKER_BELOW) & !V3_ASLEEP);
        write(private + GROUPS, u32::MAX);
        // SAFETY: EL2 takes no interrupt, whatever the CPU interface signals.
        unsafe {
            msr!(icc_ctlr_el1, 0);
            msr!(icc_igrpen1_el1, 1);
        }
    }
    write(private + CLEAR_ENABLE, u32::MAX);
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
        write(system().gic.distributor.start + V2_SEND_SGI, target << 16 | WAKE_SGI);
    } else {
        let [level0, level1, level2, _, level3, ..] =
            system().mpidrs[core].to_le_bytes().map(u64::from);
        let cluster = level3 << 48 | (level0 / 16) << 44 | level2 << 32 | level1 << 16;
        // SAFETY: it only interrupts that core.
        unsafe { msr!(icc_sgi1r_el1, cluster | u64::from(WAKE_SGI) << 24 | 1 << (level0 % 16)) };
        isb();
    }
}

/// On a dedicated core, takes and ends one interrupt. One that is still asserted comes again.
pub fn dismiss() {
    match cpu_interface() {
        // The end of an SGI must name its sender too, so the whole value goes back.
        Some(interface) => match read(interface + GICC_ACKNOWLEDGE) {
            taken if u64::from(taken) % 1024 < FIRST_SPECIAL => write(interface + GICC_END, taken),
            _ => {}
        },
        None => match mrs!(icc_iar1_el1) {
            FIRST_SPECIAL..1024 => {}
            // SAFETY: it ends the interrupt that was just taken.
            taken => unsafe { msr!(icc_eoir1_el1, taken) },
        },
    }
    dsb();
    isb();
}

/// The interrupt that this core would take next, if there is one and it can be a [`Line`].
pub fn highest_pending() -> Option<u32> {
    let id = match cpu_interface() {
        Some(interface) => u64::from(read(interface + GICC_HIGHEST_PENDING)) % 1024,
        None => mrs!(icc_hppir1_el1),
    };
    (id < FIRST_SPECIAL).then_some(id as u32)
}

pub fn swap_priority_mask(mask: u64) -> u64 {
    let previous;
    if let Some(interface) = cpu_interface() {
        previous = read(interface + GICC_PRIORITY_MASK).into();
        write(interface + GICC_PRIORITY_MASK, mask as u32);
    } else {
        previous = mrs!(icc_pmr_el1);
        // SAFETY: EL2 takes no interrupt, whatever the mask.
        unsafe { msr!(icc_pmr_el1, mask) };
    }
    dsb();
    previous
}

/// That of a GICv2.
fn cpu_interface() -> Option<u64> {
    Some(system().gic.cpu_interface).filter(|&address| address != 0)
}

fn read(register: u64) -> u32 {
    // SAFETY: this module names only aligned registers of the GIC, which the loader mapped.
    unsafe { (register as *const u32).read_volatile() }
}

fn write<T>(register: u64, value: T) {
    // SAFETY: as above; and none of them makes the GIC touch memory.
    unsafe { (register as *mut T).write_volatile(value) }
}
