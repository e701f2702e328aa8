//! What an agent's threads share, and their way to the main Linux.

use std::collections::VecDeque;
use std::fs;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use lull_channel::Framing;
use lull_channel::Lane;
use lull_ring::rand::{SystemRandom, generate};
use lull_sandbox_protocol::Settings;
use lull_sandbox_protocol::input::Event;
use rustix::event::{EventfdFlags, eventfd};

use crate::requests::{Handler, Pending};
use crate::storage::Storage;
use crate::{Result, Unopened, evdev};

const DEVICE_TREE: &str = "/sys/firmware/devicetree/base";
/// How many messages of input events may wait for the ring.
const INPUT_BACKLOG: usize = 64;

/// The main Linux. What it is told here it is told again after each reset of the channel.
#[derive(Clone)]
pub struct Host(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub settings: Settings,
    /// Set once the sandbox has started.
    pub handler: OnceLock<Option<Handler>>,
    /// Wakes the channel's thread.
    pub alarm: OwnedFd,
    /// Wakes the other threads.
    pub changed: Condvar,
    state: Mutex<State>,
}

pub(crate) struct State {
    pub is_welcome: bool,
    pub mac_address: Option<[u8; 6]>,
    pub storage: Storage,
    pub link: bool,
    pub untold: Untold,
    pub requests: Vec<Pending>,
    /// Encoded replies. Credit bounds their number.
    pub replies: VecDeque<Vec<u8>>,
    pub input: VecDeque<Vec<u8>>,
    pub new_frame_device: Option<(OwnedFd, Framing)>,
}

/// What this session has yet to be told.
#[derive(Default)]
pub(crate) struct Untold {
    pub hello: bool,
    pub link: bool,
    pub ready: bool,
    pub pong: bool,
}

impl Host {
    pub(crate) fn new(settings: Settings) -> Result<Self> {
        let read = |property| {
            let path = Path::new(DEVICE_TREE).join(property);
            fs::read(&path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))
        };
        let name = String::from_utf8(read("model")?)?;
        let key = read("security-vm-key")?[..].try_into()?;
        let state = State {
            is_welcome: false,
            mac_address: None,
            storage: Storage::new(name.trim_end_matches('\0'), &key),
            link: false,
            untold: Untold::default(),
            requests: Vec::new(),
            replies: VecDeque::new(),
            input: VecDeque::new(),
            new_frame_device: None,
        };
        Ok(Self(Arc::new(Shared {
            settings,
            handler: OnceLock::new(),
            alarm: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
            changed: Condvar::new(),
            state: Mutex::new(state),
        })))
    }

    /// What the manifest says of this VM.
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// What this or an earlier generation last stored. Nothing at first, or if it cannot be opened.
    pub fn stored(&self) -> Vec<u8> {
        self.state().storage.data().into()
    }

    /// Fails, with the cause and the way out, if there is stored data that cannot be used.
    pub fn check_stored(&self) -> Result<()> {
        Ok(self.state().storage.check()?)
    }

    /// Says that the sandbox cannot use what [`Self::stored`] gave, which is then never replaced.
    pub fn leave_stored_alone(&self, cause: Unopened) {
        self.state().storage.leave_alone(cause);
    }

    /// Has the main Linux keep `data`, encrypted, in place of what it kept. Returns once that is
    /// durable.
    pub fn store(&self, data: Vec<u8>) -> Result<()> {
        self.write(|_| data)
    }

    pub(crate) fn seal_plain_data(&self) -> Result<()> {
        let is_plain = self.state().storage.is_plain();
        if is_plain { self.write(|stored| stored.into()) } else { Ok(()) }
    }

    fn write(&self, change: impl FnOnce(&[u8]) -> Vec<u8>) -> Result<()> {
        let nonce = generate(&SystemRandom::new()).map_err(|_| "there are no random bytes")?;
        let mut state = self.wait_until(|state| state.storage.is_idle());
        let data = change(state.storage.data());
        state.storage.begin(data, nonce.expose())?;
        drop(state);
        self.sound_alarm();
        let outcome = self.wait_until(|state| state.storage.has_ended()).storage.end();
        self.0.changed.notify_all();
        Ok(outcome.expect("only this thread ends its write")?)
    }

    /// Sets the carrier of the main Linux's network interface.
    pub fn set_link(&self, is_up: bool) {
        self.change(|state| (state.link, state.untold.link) = (is_up, true));
    }

    /// The address of that interface. Only a sandbox that passes a network has one.
    pub fn mac_address(&self) -> Option<[u8; 6]> {
        self.state().mac_address
    }

    /// Joins that interface to `device`, a packet socket or TAP file, in place of any earlier one.
    pub fn forward_frames(&self, device: OwnedFd) -> Result<()> {
        self.forward(device, Framing::Plain)
    }

    /// The same for a device whose frames each have a `virtio_net_hdr`. The main Linux then leaves it
    /// to cut TCP segments, which spares both sides a system call for each.
    pub fn forward_large_frames(&self, device: OwnedFd) -> Result<()> {
        self.forward(device, Framing::WithHeader)
    }

    fn forward(&self, device: OwnedFd, framing: Framing) -> Result<()> {
        rustix::io::ioctl_fionbio(&device, true)?;
        self.change(|state| state.new_frame_device = Some((device, framing)));
        Ok(())
    }

    /// Passes on the events of every input device, present and future. Call it once.
    pub fn forward_input(&self) -> Result<()> {
        evdev::forward_all(self.clone())
    }

    /// Passes on input events. Waits if the main Linux is behind.
    pub fn send_input(&self, events: &[Event]) {
        for events in events.chunks(Lane::Input.capacity() / Event::SIZE) {
            let message = events.iter().flat_map(|event| event.to_bytes()).collect();
            self.wait_until(|state| state.input.len() < INPUT_BACKLOG).input.push_back(message);
            self.sound_alarm();
        }
    }

    pub(crate) fn wait_for_welcome(&self) {
        drop(self.wait_until(|state| state.is_welcome));
    }

    pub(crate) fn become_ready(&self, handler: Option<Handler>) {
        self.change(|state| state.untold.ready = self.0.handler.set(handler).is_ok());
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn wait_until(&self, holds: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let state = self.0.changed.wait_while(self.state(), |state| !holds(state));
        state.unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn sound_alarm(&self) {
        // It can fail only if it is sounding already.
        let _ = rustix::io::write(&self.0.alarm, &1_u64.to_ne_bytes());
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.sound_alarm();
    }
}
