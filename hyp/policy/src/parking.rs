//! Stands in for PSCI firmware on a board that has none. A core that is off waits at EL2.

use crate::firmware::{
    AFFINITY_INFO, ALREADY_ON, CPU_OFF, CPU_ON, CPU_SUSPEND, INVALID_PARAMETERS, NOT_SUPPORTED,
    PSCI_FEATURES, SYSTEM_OFF, SYSTEM_RESET, narrowed,
};
use core::sync::atomic::{AtomicU8, Ordering::SeqCst};
use lull_abi::MAX_CORES;

const OFF: u8 = 0;
const STARTING: u8 = 1;
const ON: u8 = 2;

const ON_PENDING: i64 = -5;
/// `AFFINITY_INFO`'s results, by state.
const AFFINITY: [i64; 3] = [1, 2, 0];

/// What the calling core must do.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Step {
    /// Return this.
    Return(i64),
    /// Wake the parked cores, and return 0.
    Wake,
    /// Wait for an interrupt, and return 0.
    Standby,
    /// Leave Linux, and wait until [`Parking::is_wanted`].
    Park,
    /// Reset the board.
    Reset,
    /// Switch the board off.
    PowerOff,
}

/// Which cores are on. It takes no lock, since taking one would wake a parked core from its `WFE`.
pub struct Parking([AtomicU8; MAX_CORES]);

impl Parking {
    /// Every core is off.
    pub const fn all_off() -> Self {
        Self([const { AtomicU8::new(OFF) }; MAX_CORES])
    }

    /// Whether the parked `core` has been told to start.
    pub fn is_wanted(&self, core: usize) -> bool {
        self.0[core].load(SeqCst) != OFF
    }

    /// `core` is about to enter Linux.
    pub fn started(&self, core: usize) {
        self.0[core].store(ON, SeqCst);
    }

    /// Answers a `call` that [`decide`](crate::firmware::decide) has made for core `current`.
    pub fn call(&self, call: [u64; 4], mpidrs: &[u64], current: usize) -> Step {
        let target = mpidrs.iter().zip(&self.0).find(|(mpidr, _)| **mpidr == call[1]);
        match (narrowed(call[0] as u32), target) {
            (CPU_ON, Some((_, state))) => {
                match state.compare_exchange(OFF, STARTING, SeqCst, SeqCst) {
                    Ok(_) => Step::Wake,
                    Err(STARTING) => Step::Return(ON_PENDING),
                    Err(_) => Step::Return(ALREADY_ON),
                }
            }
            (AFFINITY_INFO, Some((_, state))) => {
                Step::Return(AFFINITY[usize::from(state.load(SeqCst))])
            }
            (CPU_ON | AFFINITY_INFO, None) => Step::Return(INVALID_PARAMETERS),
            (CPU_OFF, _) => {
                self.0[current].store(OFF, SeqCst);
                Step::Park
            }
            // PSCI lets any state be entered as a shallower one.
            (CPU_SUSPEND, _) => Step::Standby,
            (PSCI_FEATURES, _) if narrowed(call[1] as u32) == CPU_SUSPEND => Step::Return(0),
            (SYSTEM_RESET, _) => Step::Reset,
            (SYSTEM_OFF, _) => Step::PowerOff,
            _ => Step::Return(NOT_SUPPORTED),
        }
    }
}
