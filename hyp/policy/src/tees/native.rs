//! Calls to TEEs that speak Lull's own protocol.
//!
//! Every switch is between Linux and one TEE. When a TEE calls a service, Linux is told, and
//! lends that service its time too; it learns who calls whom, but never sees the message.

use super::{Answer, Client, Phase, TeeRecord, Tees};
use lull_abi::{Event, Kind, MAX_MESSAGE, Status, VmId};

/// Why a TEE's turn ended.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[expect(missing_docs, reason = "the fields are the call's arguments, unchecked")]
pub enum Leave {
    Preempted,
    Replied { length: u64, code: u64 },
    CallsService { service: u64, length: u64, patience_ms: u32 },
    Loan { is_wanted: bool },
    AsksLinux,
    Faulted,
}

/// Leave to run a TEE, with new values for its x0-x3 if it has a result waiting;
/// or what to tell Linux instead.
pub type Entry = Result<Option<Answer>, Answer>;

impl Tees {
    /// Linux has a request of `length` bytes for `id`.
    #[inline]
    pub fn call(&mut self, id: VmId, length: u64) -> Entry {
        if !self.0[id.index()].serves_linux || length > MAX_MESSAGE as u64 {
            self.check_request(VmId::LINUX, id, length)?;
        }
        self.start_request(Client::Linux, id, [VmId::LINUX.number(), length, 0])
    }

    /// Linux has caused `event`, which the caller has checked that `id` may get.
    pub fn deliver(&mut self, id: VmId, event: Event) -> Entry {
        self.native(id)?;
        self.start_request(Client::Linux, id, event.encode())
    }

    /// Linux lends `id` more time.
    pub fn resume(&mut self, id: VmId) -> Entry {
        let tee = self.native(id)?;
        match (tee.phase, tee.service) {
            _ if tee.is_stopped() => {
                self.release_client(id);
                Err(Status::Stopped.into())
            }
            (Phase::Calling { service, patience_ms, .. }, _) => Err(needs(service, patience_ms)),
            (_, Some(service)) => Err(needs(service, 0)),
            (Phase::Paused, _) => {
                tee.enter();
                Ok(tee.inbox.take())
            }
            (Phase::Running, _) => Err(Status::Busy.into()),
            _ => Err(Status::NothingToDo.into()),
        }
    }

    /// Linux lends `id` time to work on the request that `client` has for it.
    pub fn forward(&mut self, id: VmId, client: VmId) -> Entry {
        self.native(id)?;
        let length = match self.native(client)? {
            TeeRecord { phase: Phase::Calling { service, length, .. }, .. } if *service == id => {
                u64::from(*length)
            }
            TeeRecord { service: Some(service), .. } if *service == id => return self.resume(id),
            _ => return Err(Status::NothingToDo.into()),
        };
        let is_first = !self.0[client.index()].known_to.contains(id);
        let entry =
            self.start_request(Client::Tee(client), id, [client.number(), length, is_first.into()]);
        let client = &mut self.0[client.index()];
        match entry {
            Ok(_) => {
                (client.phase, client.service) = (Phase::Waiting, Some(id));
                client.known_to.0 |= 1 << id.number();
            }
            Err(answer @ Answer(Status::Stopped, _)) => {
                (client.phase, client.inbox) = (Phase::Paused, Some(answer));
            }
            Err(_) => {}
        }
        entry
    }

    /// Linux will not forward the request that `id` has for a service.
    pub fn decline(&mut self, id: VmId) -> Status {
        match self.native(id) {
            Ok(tee @ TeeRecord { phase: Phase::Calling { .. }, .. }) => {
                (tee.phase, tee.inbox) = (Phase::Paused, Some(Status::Busy.into()));
                Status::Done
            }
            Ok(_) => Status::NothingToDo,
            Err(refusal) => refusal,
        }
    }

    /// The core that entered `id` is back. Returns what to tell Linux.
    #[inline(always)]
    pub fn leave(&mut self, id: VmId, reason: Leave) -> Answer {
        let tee = &mut self.0[id.index()];
        tee.cores_inside = 0;
        if tee.phase != Phase::Running {
            return Status::Stopped.into();
        }
        match reason {
            Leave::Preempted => {
                tee.phase = Phase::Paused;
                Status::Preempted.into()
            }
            Leave::Replied { length, code } => {
                (tee.phase, tee.replies) = (Phase::Ready, tee.replies.wrapping_add(1));
                let reply = Answer(Status::Done, [length, code, tee.generation]);
                if tee.client == Client::Linux {
                    tee.client = Client::Nobody;
                    return reply;
                }
                self.answer_client(id, reply);
                Status::Done.into()
            }
            Leave::CallsService { service, length, patience_ms } => {
                self.post_request(id, service, length, patience_ms)
            }
            Leave::Loan { is_wanted } => {
                tee.phase = Phase::Paused;
                Answer(Status::Loan, [is_wanted.into(), 0, 0])
            }
            Leave::AsksLinux => {
                (tee.phase, tee.inbox) = (Phase::Paused, Some(Status::Done.into()));
                Status::NeedsLinux.into()
            }
            Leave::Faulted => {
                self.stop(id, Phase::Faulted);
                Status::Stopped.into()
            }
        }
    }

    fn post_request(&mut self, id: VmId, service: u64, length: u64, patience_ms: u32) -> Answer {
        let checked = VmId::new(service)
            .ok_or(Status::InvalidArgument)
            .and_then(|service| self.check_request(id, service, length).map(|()| service));
        let tee = &mut self.0[id.index()];
        match checked {
            Ok(service) => {
                tee.phase = Phase::Calling { service, length: length as u32, patience_ms };
                needs(service, patience_ms)
            }
            Err(refusal) => {
                (tee.phase, tee.inbox) = (Phase::Paused, Some(refusal.into()));
                Status::Preempted.into()
            }
        }
    }

    fn check_request(&mut self, caller: VmId, id: VmId, length: u64) -> Result<(), Status> {
        if !self.native(id)?.callers.contains(caller) {
            Err(Status::Denied)
        } else if length > MAX_MESSAGE as u64 {
            Err(Status::TooLarge)
        } else {
            Ok(())
        }
    }

    fn start_request(&mut self, client: Client, id: VmId, registers: [u64; 3]) -> Entry {
        let tee = &mut self.0[id.index()];
        match tee.phase {
            Phase::Ready => {
                tee.enter();
                tee.client = client;
                tee.calls = tee.calls.wrapping_add(1);
                Ok(Some(Answer(Status::Done, registers)))
            }
            _ => Err(tee.why_not_ready().into()),
        }
    }

    fn native(&mut self, id: VmId) -> Result<&mut TeeRecord, Status> {
        let tee = &mut self.0[id.index()];
        if tee.kind == Some(Kind::Native) { Ok(tee) } else { Err(Status::InvalidArgument) }
    }
}

impl TeeRecord {
    #[cold]
    fn why_not_ready(&self) -> Status {
        match self.phase {
            Phase::Running => Status::Busy,
            _ if self.is_stopped() => Status::Stopped,
            _ => Status::Unfinished,
        }
    }

    fn enter(&mut self) {
        self.phase = Phase::Running;
        self.cores_inside = 1;
    }
}

fn needs(service: VmId, patience_ms: u32) -> Answer {
    Answer(Status::NeedsService, [service.number(), patience_ms.into(), 0])
}
