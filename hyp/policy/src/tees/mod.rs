//! Each TEE's life: who is inside it, whom it serves, and whether it may run.
//!
//! The runtime keeps one [`Tees`] behind one lock. A core that is granted entry owns that TEE's
//! vCPU, or the right to scrub it, until it reports back.

#[cfg(feature = "model-checking")]
mod identity;
mod native;
mod optee;
mod restart;

pub use native::{Entry, Leave};
pub use optee::Start;
pub use restart::{RESTART_STEP, RestartStep};

use core::mem;
use lull_abi::{Kind, MAX_VMS, State, Status, VmId, VmSet};

/// The results of a call: x0, then x1-x3.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Answer(pub Status, pub [u64; 3]);

impl From<Status> for Answer {
    fn from(status: Status) -> Self {
        Self(status, [0; 3])
    }
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
enum Phase {
    /// The machine is about to reset. Nothing follows this.
    Off,
    Faulted,
    /// This many bytes have been scrubbed and reloaded.
    Restarting(u64),
    /// Waiting for a request.
    Ready,
    /// Not yet started, or preempted.
    Paused,
    Running,
    /// Has a request that Linux has yet to forward.
    Calling {
        service: VmId,
        length: u32,
        patience_ms: u32,
    },
    /// Its service is working on that request.
    Waiting,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
enum Client {
    Nobody,
    Linux,
    Tee(VmId),
}

#[derive(Clone, Copy, Debug)]
#[repr(align(128))] // Found by a shift, and on cache lines of its own.
struct TeeRecord {
    /// `None` for Linux and for unused numbers.
    kind: Option<Kind>,
    callers: VmSet,
    /// Whether it is native and Linux is among those. One test of this stands for two in a call.
    serves_linux: bool,
    memory_size: u64,
    /// Whether it judges writes to watched registers.
    is_watcher: bool,
    phase: Phase,
    /// How many cores are running or scrubbing it.
    cores_inside: u8,
    generation: u64,
    calls: u64,
    /// Its exits by a reply, which are cheaper to count here than with the others.
    replies: u64,
    /// Whose request it is working on.
    client: Client,
    /// The service that is working for it. This outlives a restart, so that the new generation
    /// can neither overwrite a request that the service is reading, nor see its reply.
    service: Option<VmId>,
    /// The services that have had a request from this generation.
    known_to: VmSet,
    /// What it gets in x0-x3 when it next runs.
    inbox: Option<Answer>,
    /// OP-TEE's entry points, once it has booted.
    vectors: u64,
    /// The cores on which OP-TEE has been started.
    started_cores: u16,
    /// How many of OP-TEE's calls Linux has yet to resume, those of earlier generations included.
    suspended_calls: u32,
}

impl TeeRecord {
    const ABSENT: Self = Self {
        kind: None,
        callers: VmSet(0),
        serves_linux: false,
        memory_size: 0,
        is_watcher: false,
        phase: Phase::Faulted,
        cores_inside: 0,
        generation: 0,
        calls: 0,
        replies: 0,
        client: Client::Nobody,
        service: None,
        known_to: VmSet(0),
        inbox: None,
        vectors: 0,
        started_cores: 0,
        suspended_calls: 0,
    };

    fn is_stopped(&self) -> bool {
        matches!(self.phase, Phase::Off | Phase::Faulted | Phase::Restarting(_))
    }
}

/// The state of all TEEs.
#[derive(Clone, Debug)]
pub struct Tees([TeeRecord; MAX_VMS]);

impl Tees {
    /// A system with no TEEs.
    pub const EMPTY: Self = Self([TeeRecord::ABSENT; MAX_VMS]);

    /// Declares a TEE. It is stopped until its first restart has loaded it.
    pub fn add(&mut self, id: VmId, kind: Kind, callers: VmSet, memory_size: u64) {
        let serves_linux = kind == Kind::Native && callers.contains(VmId::LINUX);
        self.0[id.index()] =
            TeeRecord { kind: Some(kind), callers, serves_linux, memory_size, ..TeeRecord::ABSENT };
    }

    /// Declares that `id` judges Linux's writes. Linux must not make it forget what it has seen,
    /// so it can be restarted only after a fault.
    pub fn make_watcher(&mut self, id: VmId) {
        self.0[id.index()].is_watcher = true;
    }

    /// How many TEEs there are.
    pub fn count(&self) -> u64 {
        self.0.iter().filter(|tee| tee.kind.is_some()).count() as u64
    }

    /// Answers [`Function::Describe`](lull_abi::Function::Describe).
    pub fn describe(&self, id: VmId) -> Answer {
        let tee = &self.0[id.index()];
        let state = match tee.phase {
            _ if tee.kind.is_none() => return Status::InvalidArgument.into(),
            Phase::Off | Phase::Faulted => State::Faulted,
            Phase::Restarting(_) => State::Restarting,
            _ if tee.cores_inside > 0 || tee.client != Client::Nobody => State::Running,
            _ if tee.suspended_calls > 0 => State::Running,
            _ => State::Ready,
        };
        Answer(Status::Done, [state as u64, tee.generation, tee.calls])
    }

    /// How often the native TEE `id` has replied.
    pub fn replies(&self, id: VmId) -> u64 {
        self.0[id.index()].replies
    }

    /// Whether the cores inside `id` must give up, as it faulted elsewhere or is being restarted.
    pub fn is_stopped(&self, id: VmId) -> bool {
        self.0[id.index()].is_stopped()
    }

    /// Lets a core into the isolated Linux `id`, unless that is stopped.
    pub fn enter_isolated(&mut self, id: VmId) -> bool {
        let tee = &mut self.0[id.index()];
        let may_enter = tee.kind == Some(Kind::Linux) && !tee.is_stopped();
        tee.cores_inside += u8::from(may_enter);
        may_enter
    }

    /// A core is back from OP-TEE or an isolated Linux, which other cores may still be inside.
    #[inline]
    pub fn leave_shared(&mut self, id: VmId, faulted: bool) {
        let tee = &mut self.0[id.index()];
        tee.cores_inside -= 1;
        if faulted && !tee.is_stopped() {
            tee.phase = Phase::Faulted;
        }
    }

    /// Stops every TEE for good, as the machine is about to reset.
    pub fn stop_all(&mut self) {
        VmId::tees().for_each(|id| self.stop(id, Phase::Off));
    }

    fn stop(&mut self, id: VmId, phase: Phase) {
        self.0[id.index()].phase = phase;
        self.0[id.index()].inbox = None;
        self.release_client(id);
    }

    /// Tells the client of the stopped TEE `id`, unless a core inside can still write to their window.
    /// Then Linux's next attempt to run or restart `id` does it, which keeps this off a call's path.
    fn release_client(&mut self, id: VmId) {
        if self.0[id.index()].cores_inside == 0 {
            self.answer_client(id, Status::Stopped.into());
        }
    }

    /// Ends the call that `id` is serving. Linux gets its answer from the call that it is in.
    fn answer_client(&mut self, id: VmId, answer: Answer) {
        let client = mem::replace(&mut self.0[id.index()].client, Client::Nobody);
        let Client::Tee(client) = client else { return };
        let client = &mut self.0[client.index()];
        client.service = None;
        if client.phase == Phase::Waiting {
            client.phase = Phase::Paused;
            client.inbox = Some(answer);
        }
    }
}
