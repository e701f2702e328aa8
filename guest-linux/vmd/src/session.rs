//! All that crosses the channel, and what comes of it in the main Linux.

use std::collections::VecDeque;
use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use lull_channel::{Change, Endpoint, Interest, Lane, Window};
use lull_sandbox_protocol::control::{FromVm, ToVm, VERSION};
use lull_sandbox_protocol::encode;
use lull_sandbox_protocol::input::Event;
use lull_sandbox_protocol::local::Phase;

use crate::clients::{Clients, Overdrawn};
use crate::life::Life;
use crate::log::Log;
use crate::store::Store;
use crate::tap::Tap;
use crate::uinput::InputDevice;

/// What a VM's messages can affect.
pub struct Parts<'a> {
    pub log: &'a Log,
    pub life: Life,
    pub clients: Clients,
    pub store: Store,
    pub tap: Option<Tap>,
    pub inputs: Vec<InputDevice>,
}

pub struct Session<'a> {
    pub parts: Parts<'a>,
    pub endpoint: Endpoint<'a>,
    pub resets: u64,
    /// At most the greeting, the answer to one `Store`, and a ping on each side of that.
    outbox: VecDeque<ToVm>,
    is_greeted: bool,
    buffer: Vec<u8>,
}

impl<'a> Session<'a> {
    pub fn new(window: &'a Window, parts: Parts<'a>) -> Self {
        let endpoint = Endpoint::host(window, RandomState::new().hash_one(()) as u32);
        let buffer = vec![0; Lane::Control.capacity()];
        Self { parts, endpoint, resets: 0, outbox: VecDeque::new(), is_greeted: false, buffer }
    }

    /// Starts a round, and acts on all but frames. Without input devices, that ring is never read.
    pub fn receive(&mut self, now: Instant) {
        match self.endpoint.update() {
            Some(Change::Opened) => self.greet(),
            Some(Change::Closed(cause)) => self.note_reset(cause, now),
            None => {}
        }
        while let Some(bytes) = self.endpoint.receive(Lane::Control, &mut self.buffer) {
            let message = FromVm::parse(bytes).map_err(|error| error.to_string());
            if let Err(cause) = message.and_then(|message| self.obey(message, now)) {
                self.reset(cause, now);
            }
        }
        if let Some(outcome) = self.parts.store.save(now) {
            let outcome = outcome.inspect_err(|cause| self.parts.log.complain(cause));
            self.outbox.push_back(ToVm::Stored(outcome));
        }
        while !self.parts.inputs.is_empty()
            && let Some(bytes) = self.endpoint.receive(Lane::Input, &mut self.buffer)
        {
            let (events, []) = bytes.as_chunks() else {
                return self.reset("part of an input event", now);
            };
            for device in &mut self.parts.inputs {
                device.report(events.iter().copied().map(Event::from_bytes));
            }
        }
    }

    /// Sends what control messages it can, and says what to wait for.
    pub fn send(&mut self) -> Interest {
        let is_up = self.parts.life.phase() == Phase::Up;
        let mut interest = Interest::message(Lane::Control);
        if !self.parts.inputs.is_empty() {
            interest |= Interest::message(Lane::Input);
        }
        while self.endpoint.has_room(Lane::Control) {
            let for_clients = || is_up.then(|| self.parts.clients.next_message())?;
            let Some(message) = self.outbox.pop_front().or_else(for_clients) else {
                return interest;
            };
            if matches!(message, ToVm::Request(..)) {
                self.parts.store.expect_a_users_change();
            }
            self.endpoint.send(Lane::Control, &encode(&message));
        }
        interest | Interest::room(Lane::Control)
    }

    pub fn ping(&mut self) {
        // A VM could answer pings that it never read.
        if self.outbox.back() != Some(&ToVm::Ping) {
            self.outbox.push_back(ToVm::Ping);
        }
    }

    /// Ends the session of a VM that has gone. `how` continues "the VM ...".
    pub fn end(&mut self, how: &str) {
        self.endpoint.reset();
        self.forget(how);
    }

    fn greet(&mut self) {
        self.outbox = [ToVm::Hello(VERSION)].into();
        let stored = self.parts.store.read().unwrap_or_else(|cause| {
            self.outbox.push_back(ToVm::Unreadable(cause));
            Vec::new()
        });
        let mac_address = self.parts.tap.as_ref().and_then(Tap::mac_address);
        self.outbox.push_back(ToVm::Welcome { stored, mac_address });
    }

    fn obey(&mut self, message: FromVm, now: Instant) -> Result<(), String> {
        let parts = &mut self.parts;
        match message {
            FromVm::Hello(VERSION) => self.is_greeted = true,
            FromVm::Hello(other) => {
                return Err(format!("the agent speaks version {other}, and this daemon {VERSION}"));
            }
            _ if !self.is_greeted => return Err("a message before the greeting".into()),
            FromVm::Ready => parts.life.agent_is_ready(now),
            FromVm::Pong => parts.life.agent_answered(now),
            FromVm::Reply(number, reply) => {
                let passed = parts.clients.pass_on(number, reply);
                passed.map_err(|Overdrawn| "a reply without credit")?;
            }
            FromVm::Store(file) => {
                let is_untold = self.outbox.iter().any(|next| matches!(next, ToVm::Stored(_)));
                if is_untold || parts.store.deadline(now).is_some() {
                    return Err("a second write before the first was answered".into());
                }
                parts.store.replace(file);
            }
            FromVm::Link(is_up) => parts.tap.iter_mut().for_each(|tap| tap.set_carrier(is_up)),
        }
        Ok(())
    }

    fn reset(&mut self, cause: impl Display, now: Instant) {
        self.endpoint.reset();
        self.note_reset(cause, now);
    }

    fn note_reset(&mut self, cause: impl Display, now: Instant) {
        self.resets += 1;
        self.parts.log.complain(format_args!("the channel was reset: {cause}"));
        self.parts.life.session_ended(now);
        self.forget("had its channel reset before it answered");
    }

    fn forget(&mut self, how: &str) {
        self.is_greeted = false;
        self.outbox.clear();
        self.parts.store.cancel();
        self.parts.tap.iter_mut().for_each(|tap| tap.set_carrier(false));
        self.parts.inputs.iter_mut().for_each(InputDevice::release_keys);
        self.parts.clients.lose_sent(how);
    }
}

#[cfg(test)]
mod tests;
