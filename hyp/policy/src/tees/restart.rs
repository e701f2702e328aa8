//! Restarting a TEE in bounded steps, so that Linux's interrupts never wait long for it.

use super::{Phase, TeeRecord, Tees};
use lull_abi::{Region, Status, VmId, VmSet};

/// How many bytes one step scrubs and reloads.
pub const RESTART_STEP: u64 = 64 * 1024;

/// Work that a core must do, and then report with [`Tees::end_restart_step`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum RestartStep {
    /// Put this part of the TEE's memory back as it was at boot.
    Reload(Region),
    /// Reset its vCPUs, and drop what TLBs and instruction caches hold of it.
    ResetCpus {
        /// The generation that starts now.
        generation: u64,
    },
}

impl Tees {
    /// Stops `id` if it is not yet stopped, and hands out the next piece of work.
    pub fn begin_restart_step(&mut self, id: VmId) -> Result<RestartStep, Status> {
        let done = match self.0[id.index()] {
            tee if tee.kind.is_none() => return Err(Status::InvalidArgument),
            TeeRecord { phase: Phase::Off, .. } => return Err(Status::Stopped),
            TeeRecord { phase: Phase::Restarting(done), .. } => done,
            tee if tee.is_watcher && !tee.is_stopped() => return Err(Status::Denied),
            _ => 0,
        };
        self.stop(id, Phase::Restarting(done));
        let tee = &mut self.0[id.index()];
        if tee.cores_inside > 0 {
            return Err(Status::Busy);
        }
        tee.cores_inside = 1;
        Ok(match tee.memory_size - done {
            0 => RestartStep::ResetCpus { generation: tee.generation + 1 },
            left => RestartStep::Reload(Region::new(done, left.min(RESTART_STEP))),
        })
    }

    /// Records that a step could not be done, which leaves `id` faulted. Returns what to tell Linux.
    pub fn abandon_restart(&mut self, id: VmId) -> Status {
        let tee = &mut self.0[id.index()];
        tee.cores_inside = 0;
        if tee.phase != Phase::Off {
            tee.phase = Phase::Faulted;
        }
        Status::Stopped
    }

    /// Records that `step` is done. Returns what to tell Linux.
    pub fn end_restart_step(&mut self, id: VmId, step: RestartStep) -> Status {
        let tee = &mut self.0[id.index()];
        tee.cores_inside = 0;
        match (tee.phase, step) {
            (Phase::Restarting(done), RestartStep::Reload(part)) if done == part.start => {
                tee.phase = Phase::Restarting(part.end());
                Status::Preempted
            }
            (Phase::Restarting(done), RestartStep::ResetCpus { generation })
                if done == tee.memory_size =>
            {
                tee.phase = Phase::Paused;
                (tee.generation, tee.known_to) = (generation, VmSet(0));
                Status::Done
            }
            _ => Status::Stopped,
        }
    }
}
