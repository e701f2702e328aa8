//! Holds Linux's interrupts back for a bounded time: while OP-TEE gets ready to yield, or a
//! watcher finishes its turn.
//!
//! The GIC is Linux's, so EL2's timer is set up anew each time. A Linux that undoes this from
//! another core only keeps its own interrupts waiting.

use crate::gic::{Line, swap_priority_mask};
use lull_arch::{isb, mrs, msr};

const TIMER_PRIORITY: u8 = 0;
/// Masks Linux's ordinary interrupts and not the timer, however the firmware has set the GIC up.
const NO_INTERRUPTS: u64 = 0x90;
/// Masks its pseudo-NMIs too. Under some firmware it also masks the timer, so it is the last resort.
const NO_PSEUDO_NMIS: u64 = 0x20;
const TIMER_FIRED: u64 = 1 << 2;
const TIMER_ENABLED: u64 = 1;
/// How often a waiting core looks up, to notice that its instance was stopped elsewhere.
const CHECK_EVERY_MS: u64 = 10;

pub struct Watchdog {
    core: usize,
    limit_ms: u32,
    armed: Option<Armed>,
}

struct Armed {
    deadline: u64,
    linux_priority_mask: u64,
}

impl Watchdog {
    pub const fn new(core: usize, limit_ms: u32) -> Self {
        Self { core, limit_ms, armed: None }
    }

    /// Call at each interrupt. The first one starts the clock.
    pub fn has_expired(&mut self) -> bool {
        let ticks_per_ms = mrs!(cntfrq_el0) / 1000;
        let now = mrs!(cntpct_el0);
        if self.armed.is_some() && mrs!(cnthp_ctl_el2) & TIMER_FIRED == 0 {
            swap_priority_mask(NO_PSEUDO_NMIS);
        }
        let armed = self.armed.get_or_insert_with(|| {
            let timer = Line::new(self.core, crate::system().gic.timer_interrupt as u32);
            timer.set_priority(TIMER_PRIORITY);
            timer.set_enabled(true);
            Armed {
                deadline: now + u64::from(self.limit_ms) * ticks_per_ms,
                linux_priority_mask: swap_priority_mask(NO_INTERRUPTS),
            }
        });
        // SAFETY: this timer is EL2's own.
        unsafe {
            msr!(cnthp_cval_el2, armed.deadline.min(now + CHECK_EVERY_MS * ticks_per_ms));
            msr!(cnthp_ctl_el2, TIMER_ENABLED);
        }
        now >= armed.deadline
    }
}

/// Lets Linux's interrupts through again.
impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some(armed) = &self.armed {
            // SAFETY: this timer is EL2's own.
            unsafe { msr!(cnthp_ctl_el2, 0) };
            isb();
            swap_priority_mask(armed.linux_priority_mask);
        }
    }
}
