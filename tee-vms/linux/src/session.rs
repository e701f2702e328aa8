//! The thread that owns the channel.

use std::convert::Infallible;
use std::fs::File;
use std::mem::take;

use lull_channel::{Change, Endpoint, FramePump, Interest, Lane};
use lull_client::Channel;
use lull_sandbox_protocol::control::{FromVm, ToVm, VERSION};
use lull_sandbox_protocol::{decode, encode};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use crate::host::{State, Untold};
use crate::{Host, Result, Unopened, requests};

struct Session<'a> {
    channel: &'a Channel,
    host: &'a Host,
    endpoint: Endpoint<'a>,
    frames: Option<FramePump<File>>,
    buffer: Vec<u8>,
}

pub fn serve(channel: &Channel, host: &Host) -> Result<Infallible> {
    let endpoint = Endpoint::guest(channel.map_window()?);
    let buffer = vec![0; Lane::Control.capacity()];
    let mut session = Session { channel, host, endpoint, frames: None, buffer };
    let mut has_frames = false;
    loop {
        let interest = session.exchange_messages()? | session.move_frames(has_frames);
        if session.endpoint.must_ring() {
            channel.ring()?;
        }
        has_frames = session.wait(interest)?;
    }
}

impl Session<'_> {
    fn exchange_messages(&mut self) -> Result<Interest> {
        let mut state = self.host.state();
        match (state.new_frame_device.take(), &mut self.frames) {
            (Some((device, framing)), Some(pump)) => pump.replace_device(device.into(), framing),
            (Some((device, framing)), none) => *none = Some(FramePump::new(device.into(), framing)),
            (None, _) => {}
        }
        let mut others_may_go = false;
        if let Some(change) = self.endpoint.update() {
            if let Change::Closed(cause) = change {
                eprintln!("agent: the channel was reset: {cause}");
            }
            self.start_afresh(&mut state);
            others_may_go = true;
        }
        while let Some(bytes) = self.endpoint.receive(Lane::Control, &mut self.buffer) {
            others_may_go = true;
            match decode(bytes) {
                Ok(message) => obey(self.host, &mut state, message)?,
                Err(error) => {
                    eprintln!("agent: the channel was reset: {error}");
                    self.endpoint.reset();
                }
            }
        }
        while self.endpoint.has_room(Lane::Control)
            && let Some(message) = next_message(&mut state)
        {
            self.endpoint.send(Lane::Control, &message);
        }
        while self.endpoint.has_room(Lane::Input)
            && let Some(events) = state.input.pop_front()
        {
            others_may_go |= self.endpoint.send(Lane::Input, &events);
        }
        if others_may_go {
            self.host.0.changed.notify_all();
        }
        let full = [Lane::Control, Lane::Input].into_iter().filter(|&l| !self.endpoint.has_room(l));
        Ok(full.fold(Interest::message(Lane::Control), |all, lane| all | Interest::room(lane)))
    }

    fn start_afresh(&self, state: &mut State) {
        state.requests.clear();
        state.replies.clear();
        state.input.clear();
        let ready = self.host.0.handler.get().is_some();
        state.untold = Untold { hello: true, link: true, ready, pong: false };
        state.storage.session_ended();
    }

    fn move_frames(&mut self, has_frames: bool) -> Interest {
        let Some(pump) = &mut self.frames else {
            while self.endpoint.receive(Lane::Frames, &mut self.buffer).is_some() {}
            return Interest::message(Lane::Frames);
        };
        pump.deliver(&mut self.endpoint);
        if has_frames && let Err(error) = pump.collect(&mut self.endpoint) {
            crate::fail(&format!("cannot read frames: {error}").into());
        }
        pump.interest(&self.endpoint)
    }

    /// Sleeps unless there is work, and says whether the network device has frames.
    fn wait(&mut self, interest: Interest) -> Result<bool> {
        let alarm = &self.host.0.alarm;
        let bell = PollFd::new(self.channel, PollFlags::IN);
        let mut sources = [bell.clone(), PollFd::new(alarm, PollFlags::IN), bell];
        let mut count = 2;
        if let Some(pump) = &self.frames {
            let mut events = PollFlags::empty();
            events.set(PollFlags::IN, pump.waits_to_read(&self.endpoint));
            events.set(PollFlags::OUT, pump.waits_to_write());
            sources[2] = PollFd::new(pump.device(), events);
            count += usize::from(!events.is_empty());
        }
        let limit = (!self.endpoint.may_sleep(interest)).then(Timespec::default);
        retry_on_intr(|| poll(&mut sources[..count], limit.as_ref()))?;
        let [rang, alarmed, has_frames] = sources.map(|source| !source.revents().is_empty());
        if rang {
            self.channel.acknowledge()?;
        }
        if alarmed {
            rustix::io::read(alarm, &mut [0; 8])?;
        }
        Ok(has_frames)
    }
}

fn obey(host: &Host, state: &mut State, message: ToVm) -> Result<()> {
    match message {
        ToVm::Hello(VERSION) => {}
        ToVm::Hello(other) => {
            let problem = format!("lull-vmd speaks version {other}, and this agent {VERSION}");
            return Err(format!("{problem}; build both from one release").into());
        }
        ToVm::Welcome { stored, mac_address } => {
            (state.mac_address, state.is_welcome) = (mac_address, true);
            state.storage.welcome(stored);
        }
        ToVm::Unreadable(cause) => state.storage.leave_alone(Unopened::Unreadable(cause)),
        ToVm::Stored(outcome) => state.storage.confirm(outcome),
        ToVm::Request(number, request) => requests::start(host, state, number, request),
        ToVm::Credit(number, more) => {
            if let Some(pending) = state.requests.iter_mut().find(|p| p.number == number) {
                pending.credit = pending.credit.saturating_add(more);
            }
        }
        ToVm::Cancel(number) => state.requests.retain(|pending| pending.number != number),
        ToVm::Ping => state.untold.pong = true,
    }
    Ok(())
}

/// State goes before replies, so that a user who hears of success finds its effects in place.
fn next_message(state: &mut State) -> Option<Vec<u8>> {
    let message = if take(&mut state.untold.hello) {
        FromVm::Hello(VERSION)
    } else if let Some(file) = state.storage.next_to_send() {
        FromVm::Store(file)
    } else if take(&mut state.untold.link) {
        FromVm::Link(state.link)
    } else if take(&mut state.untold.ready) {
        FromVm::Ready
    } else if take(&mut state.untold.pong) {
        FromVm::Pong
    } else {
        return state.replies.pop_front();
    };
    Some(encode(&message))
}
