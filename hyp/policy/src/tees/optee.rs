//! Entering OP-TEE, which has a vCPU for each core and runs on all of them at once.

use super::{Phase, Tees};
use lull_abi::{Kind, MAX_CORES, VmId};

const _: () = assert!(MAX_CORES <= u16::BITS as usize, "`started_cores` has a bit for each core");

/// What a core must run before OP-TEE can take a call on it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[expect(missing_docs, reason = "`vectors` is the table that OP-TEE gave at its boot")]
pub enum Start {
    /// This is the instance's first call: boot it.
    ColdBoot,
    /// This is its first call on this core.
    Core { vectors: u64 },
    /// Nothing.
    Started { vectors: u64 },
}

impl Tees {
    /// Lets `core` into OP-TEE, unless it is stopped or another core is booting it.
    /// Also returns its generation.
    #[inline]
    pub fn enter_optee(&mut self, id: VmId, core: usize) -> Option<(Start, u64)> {
        let tee = &mut self.0[id.index()];
        let start = match tee.phase {
            _ if tee.kind != Some(Kind::Optee) => return None,
            Phase::Ready if tee.started_cores & (1 << core) != 0 => {
                Start::Started { vectors: tee.vectors }
            }
            Phase::Ready => {
                tee.started_cores |= 1 << core;
                Start::Core { vectors: tee.vectors }
            }
            Phase::Paused => {
                (tee.phase, tee.started_cores) = (Phase::Running, 1 << core);
                Start::ColdBoot
            }
            _ => return None,
        };
        tee.cores_inside += 1;
        tee.calls = tee.calls.wrapping_add(1);
        Some((start, tee.generation))
    }

    /// OP-TEE has left a call half done, to ask Linux for something.
    pub fn optee_suspended(&mut self, id: VmId) {
        let calls = &mut self.0[id.index()].suspended_calls;
        *calls = calls.saturating_add(1);
    }

    /// Linux has come back with such a call, whether or not it may go on.
    pub fn optee_resumed(&mut self, id: VmId) {
        let calls = &mut self.0[id.index()].suspended_calls;
        *calls = calls.saturating_sub(1);
    }

    /// OP-TEE has finished its cold boot.
    pub fn optee_booted(&mut self, id: VmId, vectors: u64) {
        let tee = &mut self.0[id.index()];
        if tee.phase == Phase::Running {
            (tee.phase, tee.vectors) = (Phase::Ready, vectors);
        }
    }
}
