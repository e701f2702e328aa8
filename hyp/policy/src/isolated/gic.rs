//! The GICv2 that an isolated Linux sees, whichever GIC the machine has.
//!
//! Its CPU interface is emulated too, so there are no list registers to run out of. It has 64
//! interrupts of one priority, and sends the shared ones to vCPU 0. Registers that would change
//! that, or switch the whole GIC off, read as zero and ignore writes.

use lull_abi::MAX_VCPUS;
use lull_abi::isolated::{DOORBELL_INTERRUPT, TIMER_INTERRUPT};

const TYPE: u64 = 0x004;
const SET_ENABLE: u64 = 0x100;
const CLEAR_ENABLE: u64 = 0x180;
const SET_PENDING: u64 = 0x200;
const CLEAR_PENDING: u64 = 0x280;
const PRIVATE_TARGETS: core::ops::Range<u64> = 0x800..0x820;
const DOORBELL_TRIGGER: u64 = 0xc00 + DOORBELL_INTERRUPT as u64 / 4;
const SEND_SGI: u64 = 0xf00;
const ACKNOWLEDGE: u64 = 0x00c;
const END_OF_INTERRUPT: u64 = 0x010;

const TWO_WORDS_OF_INTERRUPTS: u32 = 1;
const EDGE: u32 = 0b10;
const FIRST_SHARED: u32 = 32;
const SPURIOUS: u32 = 1023;

/// Sets of interrupts: bit n is interrupt n.
#[derive(Clone, Copy)]
struct Cpu {
    enabled: u64,
    pending: u64,
    /// Has one member at most, since no interrupt preempts another.
    active: u64,
}

/// One VM's GIC. Every `cpu` is the number of one of its vCPUs.
#[derive(Clone)]
pub struct Gic {
    cpus: [Cpu; MAX_VCPUS],
    count: usize,
}

impl Gic {
    pub(super) const fn new(count: usize) -> Self {
        Self { cpus: [Cpu { enabled: 0, pending: 0, active: 0 }; MAX_VCPUS], count }
    }

    /// Makes a shared interrupt pending until the guest acknowledges it.
    pub fn raise(&mut self, interrupt: u32) {
        self.cpus[0].pending |= bit(interrupt);
    }

    /// The timer's interrupt is pending for as long as it is due.
    pub fn set_timer(&mut self, cpu: usize, is_due: bool) {
        let pending = &mut self.cpus[cpu].pending;
        *pending = *pending & !bit(TIMER_INTERRUPT) | u64::from(is_due) << TIMER_INTERRUPT;
    }

    /// Whether `cpu` has an interrupt to take.
    pub fn is_signalled(&self, cpu: usize) -> bool {
        let Cpu { enabled, pending, active } = self.cpus[cpu];
        active == 0 && enabled & pending != 0
    }

    /// The interrupts whose sources would tell `cpu` something new. All others must be masked.
    pub fn awaited(&self, cpu: usize) -> u64 {
        let Cpu { enabled, pending, active } = self.cpus[cpu];
        enabled & !pending & !active
    }

    /// Reads the register at `offset`, or writes `written` to it.
    pub(super) fn distributor(&mut self, cpu: usize, offset: u64, written: Option<u32>) -> u32 {
        let is_shared = offset & 4 != 0;
        let (owner, shift) = if is_shared { (0, FIRST_SHARED) } else { (cpu, 0) };
        let Cpu { enabled, pending, .. } = &mut self.cpus[owner];
        let chosen = u64::from(written.unwrap_or(0)) << shift;
        let (set, updated) = match offset & !4 {
            SET_ENABLE => (*enabled | chosen, enabled),
            CLEAR_ENABLE => (*enabled & !chosen, enabled),
            SET_PENDING => (*pending | chosen, pending),
            CLEAR_PENDING => (*pending & !chosen, pending),
            _ => return self.other_register(cpu, offset, written),
        };
        *updated = set;
        (set >> shift) as u32
    }

    fn other_register(&mut self, cpu: usize, offset: u64, written: Option<u32>) -> u32 {
        match (offset, written) {
            (TYPE, _) => TWO_WORDS_OF_INTERRUPTS | (self.count.saturating_sub(1) as u32) << 5,
            (DOORBELL_TRIGGER, _) => EDGE,
            _ if PRIVATE_TARGETS.contains(&offset) => 0x0101_0101 << cpu,
            (SEND_SGI, Some(request)) => {
                self.send_sgi(cpu, request.to_le_bytes());
                0
            }
            _ => 0,
        }
    }

    fn send_sgi(&mut self, sender: usize, [number, _, list, filter]: [u8; 4]) {
        let targets = [list, !(1 << sender), 1 << sender, 0][usize::from(filter & 0b11)];
        for (index, cpu) in self.cpus.iter_mut().enumerate() {
            cpu.pending |= u64::from((targets >> index) & 1) << (number & 0xf);
        }
    }

    /// As [`Self::distributor`], for the CPU interface.
    pub(super) fn interface(&mut self, cpu: usize, offset: u64, written: Option<u32>) -> u32 {
        let is_signalled = self.is_signalled(cpu);
        let Cpu { enabled, pending, active } = &mut self.cpus[cpu];
        match (offset, written) {
            (ACKNOWLEDGE, None) if is_signalled => {
                let interrupt = (*enabled & *pending).trailing_zeros();
                *active = bit(interrupt);
                *pending &= !*active;
                return interrupt;
            }
            (ACKNOWLEDGE, None) => return SPURIOUS,
            // It ends whether or not it is still enabled, or it would never come again.
            (END_OF_INTERRUPT, Some(value)) => *active &= !bit(value & SPURIOUS),
            _ => {}
        }
        0
    }
}

fn bit(interrupt: u32) -> u64 {
    1_u64.checked_shl(interrupt).unwrap_or(0)
}
