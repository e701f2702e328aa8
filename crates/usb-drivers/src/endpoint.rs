//! Answers the relay's calls.

use crate::session::Session;
use crate::{Class, Device, Error, Job};
use alloc::{boxed::Box, format, string::String, vec::Vec};
use core::pin::Pin;
use lull_ring::rand::SecureRandom;
use lull_usb_channel::{MAX_TEXT, PublicKey};
use lull_usb_protocol::{Answer, Call, Progress};

/// What the channel needs of the TEE that it ends in.
pub trait Platform {
    /// The bundle's signer, from the TEE's boot information. All trust in a proxy rests on it.
    fn signer(&self) -> PublicKey;
    /// The source of ephemeral keys.
    fn random(&self) -> &dyn SecureRandom;
    /// A token about this TEE.
    fn token(&self, nonce: &[u8], data: &[u8]) -> Option<Vec<u8>>;
}

/// Work with one device. Its output goes to Linux.
pub struct Task {
    pub(crate) class: Class,
    pub(crate) purpose: String,
    pub(crate) device: Device,
    pub(crate) work: Pin<Box<dyn Future<Output = Result<Vec<u8>, Error>>>>,
}

impl Task {
    /// Asks the proxy's user for a device of `class`, for `purpose`, and then does `work`.
    pub fn new(
        class: Class,
        purpose: impl Into<String>,
        work: impl AsyncFnOnce(Device) -> Result<Vec<u8>, Error> + 'static,
    ) -> Self {
        let device = Device::default();
        let lent = device.clone();
        Self { class, purpose: purpose.into(), device, work: Box::pin(async { work(lent).await }) }
    }
}

/// A TEE's end of the channel. It has one session at a time.
pub struct Endpoint<P> {
    platform: P,
    number: u32,
    session: Option<Session>,
    frames: Vec<u8>,
}

impl<P: Platform> Endpoint<P> {
    /// One that has no session yet.
    pub fn new(platform: P) -> Self {
        Self { platform, number: 0, session: None, frames: Vec::new() }
    }

    /// Answers a request. If that starts a session, `plan` makes its task, or refuses the job.
    pub fn answer(
        &mut self,
        request: &[u8],
        plan: impl FnOnce(Job) -> Result<Task, Error>,
    ) -> Answer<'_> {
        self.frames.clear();
        let progress = match Call::parse(request) {
            Ok(Call::Start(job)) => self.start(plan(job)),
            Ok(Call::Frame(number, frame)) => self.resume(number, |session, platform, frames| {
                session.receive(frame, platform, frames)
            }),
            Ok(Call::End(number)) => self.resume(number, |session, _, _| session.cut_off()),
            Err(error) => Progress::Failed(format!("{error}; call this TEE with `lullctl relay`")),
        };
        Answer { session: self.number, progress, frames: &self.frames }
    }

    fn start(&mut self, task: Result<Task, Error>) -> Progress {
        match task {
            Ok(task) if task.purpose.len() > MAX_TEXT => {
                Progress::Failed(format!("the purpose has more than {MAX_TEXT} bytes"))
            }
            Ok(task) => {
                (self.number, self.session) =
                    (self.number.wrapping_add(1), Some(Session::new(task)));
                Progress::Waiting
            }
            Err(error) => Progress::Failed(format!("{error}")),
        }
    }

    fn resume(
        &mut self,
        number: u32,
        step: impl FnOnce(&mut Session, &P, &mut Vec<u8>) -> Progress,
    ) -> Progress {
        let Some(session) = self.session.as_mut().filter(|_| number == self.number) else {
            return Progress::Failed(
                "the session has ended, or a later one has replaced it".into(),
            );
        };
        let progress = step(session, &self.platform, &mut self.frames);
        if progress != Progress::Waiting {
            self.session = None;
        }
        progress
    }
}
