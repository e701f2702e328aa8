//! One task's channel, from the proxy's greeting to the last record.

use crate::{Platform, Task};
use alloc::{format, string::ToString, vec::Vec};
use core::mem;
use core::task::{Context, Poll, Waker};
use lull_usb_channel::handshake::Offered;
use lull_usb_channel::{CELL, Channel, Content, Control, Error};
use lull_usb_protocol::{Frame, Progress};

#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
enum Stage {
    New,
    Offered(Offered),
    Open { channel: Channel, is_granted: bool },
}

pub struct Session {
    task: Task,
    stage: Stage,
}

impl Session {
    pub fn new(task: Task) -> Self {
        Self { task, stage: Stage::New }
    }

    /// Takes in a frame, and appends those for the proxy to `frames`.
    pub fn receive(
        &mut self,
        mut frame: Frame,
        platform: &impl Platform,
        frames: &mut Vec<u8>,
    ) -> Progress {
        if let Stage::Open { channel, is_granted } = &mut self.stage {
            let mut turn = Turn { task: &mut self.task, channel, is_granted, frames };
            return turn.take(&mut frame).unwrap_or_else(|error| {
                turn.close(Some(error));
                Progress::Failed(format!("the TEE closed the channel: {error}"))
            });
        }
        if let Some(error) = frame.aborted() {
            return Progress::Failed(format!("the proxy refused the handshake: {error}"));
        }
        match self.shake_hands(&frame, platform, frames) {
            Ok(()) => Progress::Waiting,
            Err(error) => {
                frames.extend(Frame::abort(error).to_bytes());
                Progress::Failed(format!("the TEE refused the handshake: {error}"))
            }
        }
    }

    pub fn cut_off(&self) -> Progress {
        let error = match &self.stage {
            Stage::Open { channel, .. } => channel.blame(Error::CutOff),
            _ => Error::CutOff,
        };
        Progress::Failed(error.to_string())
    }

    fn shake_hands(
        &mut self,
        frame: &Frame,
        platform: &impl Platform,
        frames: &mut Vec<u8>,
    ) -> Result<(), Error> {
        if let Stage::Offered(offered) = mem::replace(&mut self.stage, Stage::New) {
            let mut channel = offered.finish(frame)?;
            let request = Control::Request(self.task.class, self.task.purpose.clone());
            channel.seal_control(&request, frames);
            self.stage = Stage::Open { channel, is_granted: false };
        } else {
            let attest = |nonce: &[u8], data: &[u8]| platform.token(nonce, data);
            let (offered, offer) =
                Offered::new(frame, &platform.signer(), platform.random(), attest)?;
            frames.extend(offer.to_bytes());
            self.stage = Stage::Offered(offered);
        }
        Ok(())
    }
}

/// The work for one record. Each gets an answer, so that the proxy's clock paces both directions.
struct Turn<'a> {
    task: &'a mut Task,
    channel: &'a mut Channel,
    is_granted: &'a mut bool,
    frames: &'a mut Vec<u8>,
}

impl Turn<'_> {
    fn take(&mut self, frame: &mut Frame) -> Result<Progress, Error> {
        let Some(content) = self.channel.open(frame)? else { return Ok(Progress::Waiting) };
        let mut shared = self.task.device.0.borrow_mut();
        let received = match (content, *self.is_granted) {
            (Content::Data([]), _) => Ok(()),
            (Content::Data(data), true) => shared.client.receive(data),
            (Content::Control(Control::Granted(device)), false) => {
                (shared.client.device, *self.is_granted) = (device, true);
                Ok(())
            }
            (Content::Control(Control::Close(reason)), _) => {
                let reason = reason.unwrap_or(Error::CutOff);
                return Ok(Progress::Failed(format!("the proxy closed the channel: {reason}")));
            }
            _ => return Err(Error::Malformed),
        };
        drop(shared);

        let state = match received {
            Err(error) => Poll::Ready(Err(error)),
            Ok(()) if *self.is_granted => {
                self.task.work.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            }
            Ok(()) => Poll::Pending,
        };
        let Poll::Ready(outcome) = state else {
            self.send();
            return Ok(Progress::Waiting);
        };
        self.close(None);
        Ok(outcome.map_or_else(|error| Progress::Failed(error.to_string()), Progress::Done))
    }

    /// A notice waits for the transfers, so that "type now" is true when the user reads it.
    fn send(&mut self) {
        let shared = &mut *self.task.device.0.borrow_mut();
        let outgoing = &mut shared.client.outgoing;
        if outgoing.is_empty()
            && let Some(text) = shared.notices.pop_front()
        {
            return self.channel.seal_control(&Control::Notice(text), self.frames);
        }
        let limit = if self.task.class.is_paced() { CELL } else { usize::MAX };
        self.channel.seal_data(outgoing.drain(..outgoing.len().min(limit)).as_slice(), self.frames);
    }

    fn close(&mut self, reason: Option<Error>) {
        for text in self.task.device.0.borrow_mut().notices.drain(..) {
            self.channel.seal_control(&Control::Notice(text), self.frames);
        }
        self.channel.seal_control(&Control::Close(reason), self.frames);
    }
}
