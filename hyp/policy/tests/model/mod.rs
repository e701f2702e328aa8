//! A model that checks all that `Tees` lets happen. The fuzzer drives it too.

use crate::common::*;
use lull_abi::{MAX_MESSAGE, MAX_VMS, State, Status, VmId};
use lull_policy::tees::{Answer, Leave, RestartStep, Start, Tees};

pub const CORES: usize = 4;

#[derive(Clone, Copy, Debug)]
pub enum Request {
    Call(u64),
    Resume,
    Forward(VmId),
    Decline,
    Restart,
    Optee,
}

/// If `core` is in Linux it makes `request` about `id`; if it is in a TEE it leaves for `reason`.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub core: usize,
    pub id: VmId,
    pub request: Request,
    pub reason: Leave,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Work {
    Native,
    Optee(Start),
    Restart(RestartStep),
}

/// What one generation of a TEE has done and is owed.
#[derive(Clone, Copy, Default)]
struct Model {
    stopped: bool,
    reloaded: u64,
    /// A request that Linux has yet to forward.
    posted: Option<(VmId, u64)>,
    waiting: bool,
    owed: Option<Answer>,
    client: Option<VmId>,
    started_cores: [bool; CORES],
    known_to: [bool; MANIFEST.len() + 1],
}

struct Machine {
    tees: Tees,
    cores: [Option<(VmId, Work)>; CORES],
    models: [Model; MAX_VMS],
    generations: [u64; MAX_VMS],
    /// Whose window each core can read and write. Stopping a TEE does not stop a core inside it.
    windows_in_use: [Option<VmId>; CORES],
}

fn may_call(caller: VmId, service: u64, length: u64) -> bool {
    let listed = MANIFEST.iter().any(|&(id, _, callers)| {
        id.number() == service && id != OPTEE && callers.contains(&caller)
    });
    listed && length <= MAX_MESSAGE as u64
}

impl Machine {
    fn new() -> Self {
        Self {
            tees: loaded(),
            cores: [None; CORES],
            models: [Model::default(); MAX_VMS],
            generations: [1; MAX_VMS],
            windows_in_use: [None; CORES],
        }
    }

    fn model(&mut self, id: VmId) -> &mut Model {
        &mut self.models[id.index()]
    }

    fn is_occupied(&self, id: VmId) -> bool {
        self.cores.iter().flatten().any(|&(inside, _)| inside == id)
    }

    fn take(&mut self, Step { core, id, request, reason }: Step) {
        self.windows_in_use[core] = None;
        match self.cores[core].take() {
            Some((id, Work::Native)) => self.leave(id, reason),
            Some((id, Work::Optee(start))) => self.leave_optee(id, start, reason),
            Some((id, Work::Restart(step))) => self.end_restart_step(id, step),
            None => {
                let work = match request {
                    Request::Call(length) => self.call(id, length),
                    Request::Resume => self.resume(id),
                    Request::Forward(client) => self.forward(id, client),
                    Request::Decline => self.decline(id),
                    Request::Restart => self.begin_restart_step(id),
                    Request::Optee => self.enter_optee(id, core),
                };
                self.cores[core] = work.map(|work| (id, work));
                if work == Some(Work::Native) {
                    self.windows_in_use[core] = self.model(id).client;
                }
            }
        }
        for &client in self.windows_in_use.iter().flatten().filter(|&&id| id != VmId::LINUX) {
            let mut tees = self.tees.clone();
            let may_run = tees.resume(client).is_ok() || tees.call(client, 0).is_ok();
            assert!(!may_run, "{client:?} could see a late reply");
        }
    }

    fn call(&mut self, id: VmId, length: u64) -> Option<Work> {
        let inbox = self.tees.call(id, length).ok()?;
        self.start_request(VmId::LINUX, id, length, inbox)
    }

    fn resume(&mut self, id: VmId) -> Option<Work> {
        let inbox = self.tees.resume(id).ok()?;
        self.carry_on(id, inbox)
    }

    fn forward(&mut self, id: VmId, client: VmId) -> Option<Work> {
        let posted = self.model(client).posted.filter(|&(service, _)| service == id);
        match (self.tees.forward(id, client), posted) {
            (Ok(inbox), Some((_, length))) => {
                let model = self.model(client);
                (model.posted, model.waiting) = (None, true);
                self.start_request(client, id, length, inbox)
            }
            (Ok(inbox), None) => {
                assert_eq!(self.model(id).client, Some(client), "Linux made a request up");
                self.carry_on(id, inbox)
            }
            (Err(answer @ Answer(Status::Stopped, _)), Some(_)) => {
                assert!(self.model(id).stopped);
                let model = self.model(client);
                (model.posted, model.owed) = (None, Some(answer));
                None
            }
            (Err(_), _) => None,
        }
    }

    /// Only a request that the service has not seen can be declined.
    fn decline(&mut self, id: VmId) -> Option<Work> {
        let is_declined = self.tees.decline(id) == Status::Done;
        assert_eq!(is_declined, self.model(id).posted.take().is_some());
        if is_declined {
            self.model(id).owed = Some(Status::Busy.into());
        }
        None
    }

    fn start_request(
        &mut self,
        caller: VmId,
        id: VmId,
        length: u64,
        inbox: Option<Answer>,
    ) -> Option<Work> {
        assert!(may_call(caller, id.number(), length));
        let was_known = std::mem::replace(&mut self.model(caller).known_to[id.index()], true);
        let is_first = caller != VmId::LINUX && !was_known;
        assert_eq!(inbox, Some(Answer(Status::Done, [caller.number(), length, is_first.into()])));
        assert_eq!(self.model(id).client.replace(caller), None, "two requests at once");
        assert_eq!(self.model(id).owed, None);
        self.enter(id)
    }

    fn carry_on(&mut self, id: VmId, inbox: Option<Answer>) -> Option<Work> {
        assert_eq!(inbox, self.model(id).owed.take(), "{id:?} got the wrong answer");
        self.enter(id)
    }

    fn enter(&mut self, id: VmId) -> Option<Work> {
        assert!(!self.is_occupied(id), "two cores are in {id:?}");
        let being_served = self.models.iter().any(|service| service.client == Some(id));
        assert!(!being_served, "{id:?} could change a request that is being read");
        let model = self.model(id);
        assert!(!model.stopped && !model.waiting && model.posted.is_none());
        Some(Work::Native)
    }

    fn leave(&mut self, id: VmId, reason: Leave) {
        let answer = self.tees.leave(id, reason);
        if self.model(id).stopped {
            return assert_eq!(answer, Status::Stopped.into());
        }
        let expected = match reason {
            Leave::Preempted => Status::Preempted.into(),
            Leave::Loan { is_wanted } => Answer(Status::Loan, [is_wanted.into(), 0, 0]),
            Leave::AsksLinux => {
                self.model(id).owed = Some(Status::Done.into());
                Status::NeedsLinux.into()
            }
            Leave::Replied { length, code } => {
                let reply = Answer(Status::Done, [length, code, self.generations[id.index()]]);
                let for_linux = self.model(id).client == Some(VmId::LINUX);
                self.answer_client(id, reply);
                if for_linux { reply } else { Status::Done.into() }
            }
            Leave::CallsService { service, length, patience_ms }
                if may_call(id, service, length) =>
            {
                self.model(id).posted = VmId::new(service).map(|service| (service, length));
                Answer(Status::NeedsService, [service, patience_ms.into(), 0])
            }
            Leave::CallsService { service, .. } => {
                let refusal = if may_call(id, service, 0) {
                    Status::TooLarge
                } else if (APP.number()..=VAULT.number()).contains(&service) {
                    Status::Denied
                } else {
                    Status::InvalidArgument
                };
                self.model(id).owed = Some(refusal.into());
                Status::Preempted.into()
            }
            Leave::Faulted => {
                self.stop(id);
                Status::Stopped.into()
            }
        };
        assert_eq!(answer, expected);
    }

    fn answer_client(&mut self, id: VmId, answer: Answer) {
        let Some(client) = self.model(id).client.take() else { return };
        let client = self.model(client);
        if client.waiting {
            (client.waiting, client.owed) = (false, Some(answer));
        }
    }

    fn stop(&mut self, id: VmId) {
        self.answer_client(id, Status::Stopped.into());
        let model = self.model(id);
        *model = Model { stopped: true, reloaded: model.reloaded, ..Model::default() };
    }

    fn begin_restart_step(&mut self, id: VmId) -> Option<Work> {
        let step = self.tees.begin_restart_step(id);
        if !(APP..=OPTEE).contains(&id) {
            assert_eq!(step, Err(Status::InvalidArgument));
            return None;
        }
        self.stop(id);
        assert_eq!(step.err(), self.is_occupied(id).then_some(Status::Busy));
        step.ok().map(Work::Restart)
    }

    fn end_restart_step(&mut self, id: VmId, step: RestartStep) {
        let status = self.tees.end_restart_step(id, step);
        let reloaded = self.model(id).reloaded;
        match step {
            RestartStep::Reload(part) => {
                assert_eq!((status, part.start), (Status::Preempted, reloaded));
                assert!(part.size > 0 && part.end() <= MEMORY);
                self.model(id).reloaded = part.end();
            }
            RestartStep::ResetCpus { generation } => {
                assert_eq!((status, reloaded), (Status::Done, MEMORY));
                self.generations[id.index()] += 1;
                assert_eq!(generation, self.generations[id.index()]);
                *self.model(id) = Model::default();
            }
        }
    }

    fn enter_optee(&mut self, id: VmId, core: usize) -> Option<Work> {
        let (start, generation) = self.tees.enter_optee(id, core)?;
        assert_eq!((id, generation), (OPTEE, self.generations[id.index()]));
        assert!(!self.cores.contains(&Some((id, Work::Optee(Start::ColdBoot)))));
        let model = self.model(id);
        assert!(!model.stopped);
        let expected = match model.started_cores {
            started if started[core] => Start::Started { vectors: VECTORS },
            started if started.contains(&true) => Start::Core { vectors: VECTORS },
            _ => Start::ColdBoot,
        };
        assert_eq!(start, expected);
        model.started_cores[core] = true;
        Some(Work::Optee(start))
    }

    fn leave_optee(&mut self, id: VmId, start: Start, reason: Leave) {
        let faulted = reason == Leave::Faulted;
        if faulted {
            self.stop(id);
        } else if start == Start::ColdBoot {
            self.tees.optee_booted(id, VECTORS);
        }
        self.tees.leave_shared(id, faulted);
        assert_eq!(self.tees.is_stopped(id), self.model(id).stopped);
    }

    /// Every core goes back to Linux.
    fn settle(&mut self) {
        for core in 0..CORES {
            if self.cores[core].is_some() {
                self.take(Step {
                    core,
                    id: APP,
                    request: Request::Resume,
                    reason: Leave::Preempted,
                });
            }
        }
    }
}

/// Lends time as Linux's module does, to TEEs that reply at once, until `id` has replied.
fn finish(tees: &mut Tees, id: VmId, client: Option<VmId>) {
    for _ in 0..4 {
        let entry = match client {
            Some(client) => tees.forward(id, client),
            None => tees.resume(id),
        };
        match entry {
            Ok(_) => return assert_eq!(tees.leave(id, STARTED).0, Status::Done),
            Err(Answer(Status::NeedsService, [service, ..])) => {
                finish(tees, VmId::new(service).unwrap(), Some(id));
            }
            Err(Answer(Status::Unfinished, _)) => finish(tees, id, None),
            Err(Answer(Status::Stopped, _)) if client.is_some() => return,
            Err(answer) => panic!("{id:?} cannot go on: {answer:?}"),
        }
    }
    panic!("{id:?} makes no progress");
}

/// Takes `steps`, then checks that each TEE can still be restarted and called.
pub fn check(steps: impl IntoIterator<Item = Step>) {
    let mut machine = Machine::new();
    for step in steps {
        machine.take(step);
        // Left to chance, a stopped TEE would stay so for most of the run.
        for _ in 0..2 {
            if machine.model(step.id).stopped {
                machine.take(Step { request: Request::Restart, ..step });
            }
        }
    }
    machine.settle();

    for (id, ..) in MANIFEST {
        let mut tees = machine.tees.clone();
        restart(&mut tees, id);
        assert_eq!(generation(&tees, id), machine.generations[id.index()] + 1);
        assert_eq!(state(&tees, id), State::Ready);
        if id == OPTEE {
            assert_eq!(tees.enter_optee(id, 0).unwrap().0, Start::ColdBoot);
        } else {
            finish(&mut tees, id, None);
            assert_eq!(tees.call(id, 0).is_ok(), id != VAULT);
        }
    }
}
