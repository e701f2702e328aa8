//! When a VM counts as hung, and when it is restarted. This touches nothing outside itself.
//!
//! There is no heartbeat: a VM is pinged only while something waits for it, so an idle one costs
//! the main Linux nothing.

use std::time::{Duration, Instant};

use lull_sandbox_protocol::Settings;
use lull_sandbox_protocol::local::Phase;

const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(60);
/// A VM that fails after being up for so long is restarted as after its first failure.
const HEALTHY: Duration = Duration::from_secs(60);
const PING_PERIOD: Duration = Duration::from_secs(10);

/// What is due.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Action {
    Start,
    Ping,
    /// The VM has been silent for this long.
    GiveUp(Duration),
}

#[derive(Clone, Copy, Debug)]
enum State {
    Starting { since: Instant },
    Up { last_heard: Instant, pinged: Option<Instant> },
    Stopped { until: Instant },
}

#[derive(Debug)]
pub struct Life {
    state: State,
    /// None for a VM that need not have an agent.
    start_timeout: Option<Duration>,
    answer_timeout: Duration,
    first_up: Option<Instant>,
    pub failures: u64,
    pub delay: Duration,
}

impl Life {
    pub fn new(settings: &Settings, now: Instant) -> Self {
        let has_agent = settings.sandbox.is_some() || settings.commands;
        Self {
            state: State::Stopped { until: now },
            start_timeout: has_agent.then_some(settings.start_timeout),
            answer_timeout: settings.answer_timeout,
            first_up: None,
            failures: 0,
            delay: Duration::ZERO,
        }
    }

    pub fn phase(&self) -> Phase {
        match self.state {
            State::Starting { .. } => Phase::Starting,
            State::Up { .. } => Phase::Up,
            State::Stopped { .. } => Phase::Stopped,
        }
    }

    pub fn agent_is_ready(&mut self, now: Instant) {
        if self.phase() == Phase::Starting {
            self.state = State::Up { last_heard: now, pinged: None };
            self.first_up.get_or_insert(now);
        }
    }

    pub fn agent_answered(&mut self, now: Instant) {
        if self.phase() == Phase::Up {
            self.state = State::Up { last_heard: now, pinged: None };
        }
    }

    /// The agent must say again that it is ready. More resets do not buy it more time.
    pub fn session_ended(&mut self, now: Instant) {
        if self.phase() == Phase::Up {
            self.state = State::Starting { since: now };
        }
    }

    /// The VM has stopped by itself, or was given up.
    pub fn failed(&mut self, now: Instant) {
        let was_healthy = self.first_up.take().is_some_and(|since| now - since >= HEALTHY);
        let delay = if was_healthy { FIRST_DELAY } else { self.delay * 2 };
        self.delay = delay.clamp(FIRST_DELAY, LONGEST_DELAY);
        self.failures += 1;
        self.state = State::Stopped { until: now + self.delay };
    }

    /// A user has restarted the VM.
    pub fn restarted(&mut self, now: Instant) {
        (self.state, self.first_up) = (State::Stopped { until: now }, None);
        self.delay = Duration::ZERO;
    }

    /// The next action and its time. `is_awaited` says whether anything waits for the VM.
    pub fn next(&self, is_awaited: bool) -> Option<(Instant, Action)> {
        let give_up = |since: Instant, after: Duration| (since + after, Action::GiveUp(after));
        match self.state {
            State::Stopped { until } => Some((until, Action::Start)),
            State::Starting { since } => self.start_timeout.map(|after| give_up(since, after)),
            State::Up { pinged: Some(since), .. } => Some(give_up(since, self.answer_timeout)),
            State::Up { last_heard, .. } => {
                is_awaited.then(|| (last_heard + PING_PERIOD, Action::Ping))
            }
        }
    }

    /// What must be done now. It counts as done.
    pub fn take_action(&mut self, now: Instant, is_awaited: bool) -> Option<Action> {
        let (_, action) = self.next(is_awaited).filter(|(time, _)| *time <= now)?;
        match (action, &mut self.state) {
            (Action::Ping, State::Up { pinged, .. }) => *pinged = Some(now),
            (Action::Start, state) => *state = State::Starting { since: now },
            _ => self.failed(now),
        }
        Some(action)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn started(now: Instant) -> Life {
        let mut life = Life::new(&Settings { commands: true, ..Settings::default() }, now);
        assert_eq!(life.take_action(now, false), Some(Action::Start));
        life
    }

    /// Lets the VM be up for `time` and fail. Gives the delay in milliseconds.
    fn fail_after(life: &mut Life, now: &mut Instant, time: Duration) -> u128 {
        life.agent_is_ready(*now);
        let end = *now + time;
        life.failed(end);
        assert_eq!(life.take_action(end, false), None);
        *now = life.next(false).unwrap().0;
        assert_eq!(life.take_action(*now, false), Some(Action::Start));
        (*now - end).as_millis()
    }

    #[test]
    fn the_delay_doubles_up_to_a_limit_and_health_resets_it() {
        let now = &mut Instant::now();
        let life = &mut started(*now);
        let delays: Vec<_> = (0..10).map(|_| fail_after(life, now, SECOND)).collect();
        assert_eq!(delays, [250, 500, 1000, 2000, 4000, 8000, 16000, 32000, 60000, 60000]);
        assert_eq!(fail_after(life, now, HEALTHY), 250);
        assert_eq!(life.failures, 11);
    }

    #[test]
    fn a_users_restart_ends_the_delay() {
        let now = Instant::now();
        let mut life = started(now);
        life.failed(now);
        life.restarted(now);
        assert_eq!(life.take_action(now, false), Some(Action::Start));
    }

    #[test]
    fn only_an_awaited_vm_is_pinged_and_only_a_silent_one_given_up() {
        let now = Instant::now();
        let mut life = started(now);
        life.agent_is_ready(now);
        assert_eq!(life.next(false), None);
        assert_eq!(life.take_action(now + 10 * SECOND, true), Some(Action::Ping));
        life.agent_answered(now + 11 * SECOND);
        assert_eq!(life.next(false), None);
        assert_eq!(life.take_action(now + 21 * SECOND, true), Some(Action::Ping));
        assert_eq!(life.take_action(now + 80 * SECOND, false), None);
        assert_eq!(life.take_action(now + 81 * SECOND, false), Some(Action::GiveUp(60 * SECOND)));
        assert_eq!((life.phase(), life.failures), (Phase::Stopped, 1));
    }

    #[test]
    fn resets_do_not_stretch_the_time_to_start() {
        let now = Instant::now();
        let mut life = started(now);
        life.session_ended(now + 599 * SECOND);
        assert_eq!(life.take_action(now + 600 * SECOND, false), Some(Action::GiveUp(600 * SECOND)));
    }

    #[test]
    fn a_vm_that_needs_no_agent_may_do_without() {
        let now = Instant::now();
        let mut life = Life::new(&Settings::default(), now);
        life.take_action(now, false);
        assert_eq!(life.next(true), None);
    }
}
