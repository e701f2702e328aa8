//! Holds Linux's interrupts back for a bounded time: while OP-TEE gets ready to yield, or a
//! watcher finishes its turn.
//!
//! The GIC is Linux's, so EL2's timer is set up anew each time. A Linux that undoes this from
//! another core only keeps its own interrupts waiting.

use crate::gic::{self, Line, swap_priority_mask};
use lull_arch::registers::*;
use lull_arch::{dsb, isb};

const TIMER_PRIORITY: u8 = 0;
const LOWEST_PRIORITY: u8 = 0xff;
/// Masks Linux's ordinary interrupts and not the timer, however the firmware has set the GIC up.
/// No stricter mask does: with two security states, the timer's priority is really 0x80.
const NO_INTERRUPTS: u8 = 0x90;
/// How often a waiting core looks up, to notice that its instance was stopped elsewhere.
const CHECK_EVERY_MS: u64 = 10;
/// Linux has pseudo-NMIs for its PMU, for backtraces, to stop a core and for its debugger.
const MAX_DEMOTED: usize = 4;
/// More than those and a slow GIC can explain, between two of the timer's interrupts.
const MAX_STRAYS: u32 = 16;

pub struct Watchdog {
    core: usize,
    limit_ms: u32,
    armed: Option<Armed>,
}

struct Armed {
    deadline: u64,
    linux_priority_mask: u64,
    /// The interrupts that the mask did not hold back, with the priorities that Linux gave them.
    /// A place is free while it has the lowest.
    demoted: [(u32, u8); MAX_DEMOTED],
    /// How many interrupts have come since the timer's last.
    strays: u32,
}

impl Watchdog {
    pub const fn new(core: usize, limit_ms: u32) -> Self {
        Self { core, limit_ms, armed: None }
    }

    /// Call at each interrupt. The first one starts the clock.
    pub fn has_expired(&mut self) -> bool {
        let ticks_per_ms = CNTFRQ_EL0.get() / 1000;
        let now = CNTPCT_EL0.get();
        let timer = crate::system().gic.timer_interrupt as u32;
        if let Some(armed) = &mut self.armed {
            if !CNTHP_CTL_EL2.is_set(CNTHP_CTL_EL2::ISTATUS) {
                armed.hold_back(self.core, gic::highest_pending().filter(|&id| id != timer));
                return now >= armed.deadline;
            }
            armed.strays = 0;
        }
        let armed = self.armed.get_or_insert_with(|| {
            let timer = Line::new(self.core, timer);
            timer.set_priority(TIMER_PRIORITY);
            timer.set_enabled(true);
            Armed {
                deadline: now + u64::from(self.limit_ms) * ticks_per_ms,
                linux_priority_mask: swap_priority_mask(NO_INTERRUPTS.into()),
                demoted: [(0, LOWEST_PRIORITY); _],
                strays: 0,
            }
        });
        CNTHP_CVAL_EL2.set(armed.deadline.min(now + CHECK_EVERY_MS * ticks_per_ms));
        CNTHP_CTL_EL2.write(CNTHP_CTL_EL2::ENABLE::SET);
        now >= armed.deadline
    }

    /// Whether Linux keeps interrupting all the same, so that the guest gets no time to run.
    pub fn is_swamped(&self) -> bool {
        self.armed.as_ref().is_some_and(|armed| armed.strays > MAX_STRAYS)
    }
}

impl Armed {
    /// Puts an interrupt that got past the mask under it. A spurious one has no `id`.
    fn hold_back(&mut self, core: usize, id: Option<u32>) {
        self.strays = self.strays.saturating_add(1);
        if let Some((id, line)) = id.map(|id| (id, Line::new(core, id)))
            && let priority @ ..NO_INTERRUPTS = line.priority()
            && let Some(free) = self.demoted.iter_mut().find(|place| place.1 == LOWEST_PRIORITY)
        {
            *free = (id, priority);
            line.set_priority(LOWEST_PRIORITY);
            dsb();
        }
    }
}

/// Lets Linux's interrupts through again.
impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some(armed) = &self.armed {
            CNTHP_CTL_EL2.set(0);
            isb();
            for &(id, priority) in armed.demoted.iter().filter(|place| place.1 != LOWEST_PRIORITY) {
                Line::new(self.core, id).set_priority(priority);
            }
            swap_priority_mask(armed.linux_priority_mask);
        }
    }
}
