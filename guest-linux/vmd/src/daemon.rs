//! The daemon's loop.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use lull_channel::Interest;
use lull_client::{Channel, Lull};
use lull_sandbox_protocol::control::{MAX_REQUEST, Reply, Request};
use lull_sandbox_protocol::local::{self, Answer, Order, Phase, Status};
use lull_sandbox_protocol::{Passed, Settings, stored};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use crate::clients::Clients;
use crate::input;
use crate::life::{Action, Life};
use crate::log::Log;
use crate::runner::{End, Runner};
use crate::session::{Parts, Session};
use crate::store::Store;
use crate::tap::Tap;
use crate::uinput::InputDevice;

pub struct Daemon<'a> {
    name: &'a str,
    settings: Settings,
    log: &'a Log,
    channel: Arc<Channel>,
    runner: Runner,
    session: Session<'a>,
    /// Whether the run that is about to end was ended from here, and so is accounted for.
    expects_end: bool,
}

/// What a wait found.
#[derive(Default)]
struct Ready {
    clients: bool,
    runner: bool,
    frames: bool,
}

impl<'a> Daemon<'a> {
    pub fn new(name: &'a str, settings: Settings, log: &'a Log) -> Result<Self> {
        let channel = Arc::new(Lull::new().open_channel(name)?);
        let window =
            channel.map_window().with_context(|| format!("cannot map the window of `{name}`"))?;
        let inputs = input::profiles(&settings).into_iter();
        let socket = local::socket_path(name);
        let parts = Parts {
            log,
            life: Life::new(&settings, Instant::now()),
            store: Store::new(stored::folder(name)),
            tap: settings.passes.contains(&Passed::Network).then(|| Tap::new(name)).transpose()?,
            inputs: inputs.map(|profile| InputDevice::new(name, profile)).collect::<Result<_>>()?,
            clients: Clients::new(&socket)
                .with_context(|| format!("cannot listen at {}", socket.display()))?,
        };
        let (runner, session) = (Runner::new(name, channel.clone())?, Session::new(window, parts));
        Ok(Self { name, settings, log, channel, runner, session, expects_end: false })
    }

    pub fn serve(mut self) -> Result<Infallible> {
        self.log.write("the daemon starts");
        let mut ready = Ready::default();
        loop {
            let now = Instant::now();
            // First, so that the last words of a VM that has stopped are heard.
            self.session.receive(now);
            if ready.runner {
                self.note_end(now)?;
            }
            if ready.clients {
                for (number, order) in self.session.parts.clients.serve() {
                    self.obey(number, order, now);
                }
            }
            let (frame_interest, sent_frames) = self.move_frames(ready.frames)?;
            self.keep_time(now, sent_frames)?;
            let interest = self.session.send() | frame_interest;
            if self.session.endpoint.must_ring() {
                // A VM that has stopped cannot be rung, and will look at the window when it starts.
                let _ = self.channel.ring();
            }
            ready = self.wait(interest, now)?;
        }
    }

    /// Says what to wait for, and whether the VM was sent any.
    fn move_frames(&mut self, has_frames: bool) -> Result<(Interest, bool)> {
        let endpoint = &mut self.session.endpoint;
        let Some(tap) = &mut self.session.parts.tap else { return Ok(Default::default()) };
        // The kernel often answers a frame before the write returns.
        let may_have_frames = tap.pump.deliver(endpoint) || has_frames;
        tap.follow_the_vm();
        match may_have_frames.then(|| tap.pump.collect(endpoint)).transpose() {
            Ok(sent) => Ok((tap.pump.interest(endpoint), sent == Some(true))),
            Err(error) => {
                self.log.write(format_args!("the interface is gone, and is made anew: {error}"));
                self.session.parts.tap = Some(Tap::new(self.name)?);
                // The VM knows the old address.
                self.restart(Instant::now())?;
                Ok(Default::default())
            }
        }
    }

    fn keep_time(&mut self, now: Instant, sent_frames: bool) -> Result<()> {
        let parts = &mut self.session.parts;
        let was_starting = parts.life.phase() == Phase::Starting;
        match parts.life.take_action(now, sent_frames || parts.clients.await_replies()) {
            // The run that is ending starts the next.
            Some(Action::Start) if self.runner.is_running() => {}
            Some(Action::Start) => self.runner.start(),
            Some(Action::Ping) => self.session.ping(),
            Some(Action::GiveUp(silence)) => {
                self.reload()?;
                let did_not = if was_starting { "start" } else { "answer" };
                self.report_failure(
                    &format!("did not {did_not} in {} s", silence.as_secs()),
                    was_starting,
                );
            }
            None => {}
        }
        Ok(())
    }

    fn note_end(&mut self, now: Instant) -> Result<()> {
        let Some(end) = self.runner.take_end()? else { return Ok(()) };
        let phase = self.session.parts.life.phase();
        // The VM may have run on between this round's start and its end.
        self.session.receive(now);
        match (end, std::mem::take(&mut self.expects_end)) {
            (End::Reloaded, true) if phase == Phase::Stopped => {}
            (End::Reloaded, true) => self.runner.start(),
            (End::Reloaded, false) => self.note_restart(now),
            (End::Stopped, _) => {
                self.session.parts.life.failed(now);
                let how = if phase == Phase::Starting { "while starting" } else { "unexpectedly" };
                self.report_failure(&format!("stopped {how}"), phase == Phase::Starting);
            }
        }
        Ok(())
    }

    fn report_failure(&mut self, how: &str, was_starting: bool) {
        let delay = self.session.parts.life.delay;
        self.log.write(format_args!("the VM {how}; restarting it in {} ms", delay.as_millis()));
        let how = format!("{how}, and will be restarted");
        self.session.end(&how);
        // It may never start, so those who wait for that are told too.
        if was_starting {
            self.session.parts.clients.lose_waiting(&how);
        }
    }

    fn restart(&mut self, now: Instant) -> Result<()> {
        self.reload().map(|()| self.note_restart(now))
    }

    fn reload(&mut self) -> Result<()> {
        Lull::new().restart(self.name)?;
        self.expects_end = self.runner.is_running();
        Ok(())
    }

    fn note_restart(&mut self, now: Instant) {
        self.log.write("the VM was restarted on request");
        self.session.end("was restarted before it answered");
        self.session.parts.life.restarted(now);
    }

    fn obey(&mut self, number: u64, order: Order, now: Instant) {
        let answer = match order {
            Order::Ask(request) => match self.refusal(&request) {
                Some(why) => Answer::Refused(why),
                None => return self.session.parts.clients.queue(number, request),
            },
            Order::Status => Answer::Status(self.status()),
            Order::Restart => match self.restart(now) {
                Ok(()) => Answer::Reply(Reply::Done),
                Err(error) => Answer::Refused(format!("{error:#}")),
            },
        };
        self.session.parts.clients.answer(number, &answer);
    }

    fn refusal(&self, request: &Request) -> Option<String> {
        let name = self.name;
        match request {
            _ if request.size() > MAX_REQUEST => Some("the request is too long".into()),
            Request::Run(_) if !self.settings.commands => Some(format!(
                "`{name}` takes no commands; add `commands = true` to [tee.{name}] in the manifest"
            )),
            Request::Own(role, _) if self.settings.sandbox.as_ref() != Some(role) => {
                Some(format!("`{name}` is not a {role} sandbox"))
            }
            _ => None,
        }
    }

    fn status(&self) -> Status {
        let life = &self.session.parts.life;
        Status {
            phase: life.phase(),
            failures: life.failures,
            delay_ms: life.delay.as_millis() as u64,
            resets: self.session.resets,
            process: std::process::id(),
            thread: self.runner.thread,
        }
    }

    /// Sleeps unless there is work. With nothing under way, no timer is set.
    fn wait(&mut self, interest: Interest, now: Instant) -> Result<Ready> {
        let Session { parts, endpoint, .. } = &mut self.session;
        let bell = PollFd::new(&self.channel, PollFlags::IN);
        let clients = PollFd::new(&parts.clients, PollFlags::IN);
        let mut sources = [bell.clone(), clients, PollFd::new(&self.runner, PollFlags::IN), bell];
        let mut count = 3;
        if let Some(Tap { pump, .. }) = &parts.tap {
            let mut events = PollFlags::empty();
            events.set(PollFlags::IN, pump.waits_to_read(endpoint));
            events.set(PollFlags::OUT, pump.waits_to_write());
            sources[3] = PollFd::new(pump.device(), events);
            count += usize::from(!events.is_empty());
        }
        let next_action = parts.life.next(parts.clients.await_replies()).map(|(time, _)| time);
        let deadline = next_action.into_iter().chain(parts.store.deadline(now)).min();
        let limit = match endpoint.may_sleep(interest) {
            true => deadline.map(|time| time.saturating_duration_since(Instant::now())),
            false => Some(Duration::ZERO),
        };
        let limit = limit.map(Timespec::try_from).transpose()?;
        retry_on_intr(|| poll(&mut sources[..count], limit.as_ref())).context("cannot wait")?;
        let [rang, clients, runner, frames] = sources.map(|source| !source.revents().is_empty());
        if rang {
            self.channel.acknowledge().context("cannot read the doorbell")?;
        }
        Ok(Ready { clients, runner, frames })
    }
}
