//! Drives the runtime's own [`Tees`] through every interleaving of three cores and a chain of three
//! TEEs, each of which may do anything, under a Linux that may ask for anything.
//!
//! The model keeps only what an onlooker would see: who is inside whom, and who works for whom.

use std::hash::{Hash, Hasher};

use lull_abi::{Kind, Region, Status, VmId, VmSet};
use lull_policy::tees::{Answer, Entry, Leave, RESTART_STEP, RestartStep, Tees};
use stateright::{Checker, HasDiscoveries, Model, Property};

const CORES: usize = 3;
const TEES: usize = 3;
/// The length of every reply, by which a client's answer is known to be one.
const REPLY: u64 = 7;

/// A TEE's place in the chain. Each may call the next, and Linux may call all.
type Tee = usize;

fn id(tee: Tee) -> VmId {
    VmId::new(tee as u64 + 1).expect("there are few")
}

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
enum Core {
    InLinux,
    Running(Tee),
    Scrubbing(Tee),
    ResettingCpus(Tee),
}

/// What has happened to a TEE.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
struct Seen {
    /// A restart has begun, so it gets no further turn in this generation.
    is_doomed: bool,
    /// It may read the request of the TEE before it, and write a reply.
    uses_clients_window: bool,
    /// This generation has written a request for the next TEE, and has had no answer.
    has_asked: bool,
    /// The reply in their window is to that request.
    is_answered: bool,
    /// The next TEE has had a request from this generation.
    is_known: bool,
}

#[derive(Clone, Debug)]
struct World {
    tees: Tees,
    /// Sorted, since cores are alike.
    cores: [Core; CORES],
    seen: [Seen; TEES],
    has_mixed_generations: bool,
}

impl Hash for World {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.cores, self.seen, self.has_mixed_generations).hash(hasher);
        self.tees.identity().for_each(|tee| tee.hash(hasher));
    }
}

impl PartialEq for World {
    fn eq(&self, other: &Self) -> bool {
        (self.cores, self.seen) == (other.cores, other.seen)
            && self.has_mixed_generations == other.has_mixed_generations
            && self.tees.identity().eq(other.tees.identity())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Act {
    Call(Tee),
    Resume(Tee),
    Forward { service: Tee, client: Tee },
    Decline(Tee),
    Restart(Tee),
    Leave(Tee, Leave),
    EndStep(Tee),
    AbandonStep(Tee),
}

impl World {
    fn new() -> Self {
        let (cores, seen) = ([Core::InLinux; _], [Seen::default(); _]);
        let mut world = Self { tees: Tees::EMPTY, cores, seen, has_mixed_generations: false };
        for tee in 0..TEES {
            let callers: VmSet =
                [VmId::LINUX].into_iter().chain(tee.checked_sub(1).map(id)).collect();
            world.tees.add(id(tee), Kind::Native, callers, RESTART_STEP);
            world.restart(tee);
        }
        world
    }

    fn act(&mut self, core: usize, act: Act) {
        match act {
            Act::Call(tee) => {
                let entry = self.tees.call(id(tee), 0);
                self.enter(core, tee, entry);
            }
            Act::Resume(tee) => {
                let entry = self.tees.resume(id(tee));
                self.enter(core, tee, entry);
            }
            Act::Forward { service, client } => {
                let entry = self.tees.forward(id(service), id(client));
                self.enter(core, service, entry);
            }
            Act::Decline(tee) => _ = self.tees.decline(id(tee)),
            Act::Restart(tee) => {
                self.doom(tee);
                self.cores[core] = match self.tees.begin_restart_step(id(tee)) {
                    Ok(RestartStep::Reload(_)) => Core::Scrubbing(tee),
                    Ok(RestartStep::ResetCpus { .. }) => Core::ResettingCpus(tee),
                    Err(_) => Core::InLinux,
                };
            }
            Act::Leave(tee, reason) => self.leave(core, tee, reason),
            Act::EndStep(tee) => self.end_step(core, tee),
            Act::AbandonStep(tee) => {
                self.tees.abandon_restart(id(tee));
                self.cores[core] = Core::InLinux;
            }
        }
        self.cores.sort();
    }

    fn doom(&mut self, tee: Tee) {
        self.seen[tee].is_doomed = true;
        self.seen[tee].uses_clients_window &= self.cores.contains(&Core::Running(tee));
    }

    /// Goes by what the TEE is told, as the TEE itself must.
    fn enter(&mut self, core: usize, tee: Tee, entry: Entry) {
        let Ok(told) = entry else { return };
        self.cores[core] = Core::Running(tee);
        self.has_mixed_generations |= self.seen[tee].is_doomed;
        let Some(Answer(status, [first, _, is_new_client])) = told else { return };
        if std::mem::take(&mut self.seen[tee].has_asked) {
            let is_answered = std::mem::take(&mut self.seen[tee].is_answered);
            self.has_mixed_generations |= status == Status::Done && !is_answered;
        } else if first == REPLY {
            self.has_mixed_generations = true;
        } else if status == Status::Done && first != VmId::LINUX.number() {
            let client = &mut self.seen[tee - 1];
            // A service must hear that its client is a new one, or it would go on with the old one's session.
            let is_told = std::mem::replace(&mut client.is_known, true) || is_new_client == 1;
            self.has_mixed_generations |= !client.has_asked || !is_told;
            self.seen[tee].uses_clients_window = true;
        }
    }

    fn leave(&mut self, core: usize, tee: Tee, reason: Leave) {
        self.tees.leave(id(tee), reason);
        self.cores[core] = Core::InLinux;
        match reason {
            Leave::CallsService { .. } => self.seen[tee].has_asked = true,
            Leave::Replied { .. } if std::mem::take(&mut self.seen[tee].uses_clients_window) => {
                self.seen[tee - 1].is_answered = self.seen[tee - 1].has_asked;
            }
            _ => {}
        }
        if reason == Leave::Faulted || self.seen[tee].is_doomed {
            self.doom(tee);
        }
    }

    fn end_step(&mut self, core: usize, tee: Tee) {
        let step = match std::mem::replace(&mut self.cores[core], Core::InLinux) {
            Core::Scrubbing(_) => RestartStep::Reload(Region::new(0, RESTART_STEP)),
            _ => RestartStep::ResetCpus { generation: 1 },
        };
        if self.tees.end_restart_step(id(tee), step) == Status::Done {
            self.seen[tee] = Seen::default();
        }
    }

    /// Lets every core finish what it does, as an interrupt would make it.
    fn settle(&mut self) {
        while let Some(&last) = self.cores.last().filter(|&&core| core != Core::InLinux) {
            let act = match last {
                Core::Running(tee) => Act::Leave(tee, Leave::Preempted),
                Core::Scrubbing(tee) | Core::ResettingCpus(tee) => Act::EndStep(tee),
                Core::InLinux => unreachable!("it was filtered out"),
            };
            self.act(CORES - 1, act);
        }
    }

    /// Does as Linux's driver does, and says whether `tee` then starts a new generation.
    fn restart(&mut self, tee: Tee) -> bool {
        self.settle();
        (0..2).any(|_| {
            self.act(0, Act::Restart(tee));
            self.settle();
            !self.seen[tee].is_doomed
        })
    }

    /// Whether `tee` can be restarted and then takes a call. A service that is still working for
    /// its last generation may have to be restarted too.
    fn can_recover(mut self, tee: Tee) -> bool {
        let starts = |world: &mut Self| world.tees.resume(id(tee)).is_ok();
        let has_started = self.restart(tee)
            && (starts(&mut self) || tee + 1 < TEES && self.restart(tee + 1) && starts(&mut self));
        self.tees.leave(id(tee), Leave::Replied { length: 0, code: 0 });
        has_started && self.tees.call(id(tee), 0).is_ok()
    }

    fn inside(&self, tee: Tee) -> usize {
        let places = [Core::Running(tee), Core::Scrubbing(tee), Core::ResettingCpus(tee)];
        self.cores.iter().filter(|core| places.contains(core)).count()
    }
}

struct Chain;

impl Model for Chain {
    type State = World;
    type Action = (usize, Act);

    fn init_states(&self) -> Vec<World> {
        vec![World::new()]
    }

    fn actions(&self, world: &World, actions: &mut Vec<(usize, Act)>) {
        for (core, &doing) in world.cores.iter().enumerate() {
            let mut add = |acts: &[Act]| actions.extend(acts.iter().map(|&act| (core, act)));
            match doing {
                // Another core in Linux could do only the same.
                Core::InLinux if core > 0 => {}
                Core::InLinux => {
                    for tee in 0..TEES {
                        add(&[
                            Act::Call(tee),
                            Act::Resume(tee),
                            Act::Decline(tee),
                            Act::Restart(tee),
                        ]);
                        (0..TEES).for_each(|client| add(&[Act::Forward { service: tee, client }]));
                    }
                }
                Core::Running(tee) => {
                    let calls =
                        |service| Leave::CallsService { service, length: 1, patience_ms: 0 };
                    let reply = Leave::Replied { length: REPLY, code: 0 };
                    let others = [Leave::Preempted, Leave::AsksLinux, Leave::Faulted, reply];
                    let reasons = (0..TEES).map(|other| calls(id(other).number())).chain(others);
                    reasons.for_each(|reason| add(&[Act::Leave(tee, reason)]));
                }
                Core::Scrubbing(tee) => add(&[Act::EndStep(tee), Act::AbandonStep(tee)]),
                Core::ResettingCpus(tee) => add(&[Act::EndStep(tee)]),
            }
        }
    }

    fn next_state(&self, world: &World, (core, act): (usize, Act)) -> Option<World> {
        let mut next = world.clone();
        next.act(core, act);
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always(
                "a message stays within the generations that it is for",
                |_, world: &World| {
                    let is_shared = |service: Tee| {
                        world.seen[service].uses_clients_window
                            && world.cores.contains(&Core::Running(service - 1))
                    };
                    !world.has_mixed_generations && !(1..TEES).any(is_shared)
                },
            ),
            Property::always("at most one core is inside a TEE", |_, world: &World| {
                (0..TEES).all(|tee| world.inside(tee) <= 1)
            }),
            Property::always("every TEE can be restarted", |_, world: &World| {
                (0..TEES).all(|tee| world.clone().can_recover(tee))
            }),
            // Without these, a model in which nothing happens would pass.
            Property::sometimes("a call goes down the whole chain", |_, world: &World| {
                world.seen[1].uses_clients_window && world.seen[2].uses_clients_window
            }),
            Property::sometimes(
                "a service works for a client that has restarted",
                |_, world: &World| world.seen[1].uses_clients_window && !world.seen[0].has_asked,
            ),
        ]
    }
}

/// Returns the number of states, or the property that fails and how to get there.
pub fn check() -> Result<usize, String> {
    let checker = Chain.checker().finish_when(HasDiscoveries::AnyFailures).spawn_bfs().join();
    for property in Chain.properties() {
        let is_promise = property.expectation == stateright::Expectation::Always;
        match checker.discovery(property.name) {
            Some(path) if is_promise => {
                let acts = Vec::from_iter(path.into_actions().into_iter().map(|(_, act)| act));
                return Err(format!("it is false that {}, after {acts:?}", property.name));
            }
            None if !is_promise => return Err(format!("it never happens that {}", property.name)),
            _ => {}
        }
    }
    Ok(checker.unique_state_count())
}
