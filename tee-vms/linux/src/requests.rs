//! Carrying out requests, each on a thread of its own.

use std::marker::PhantomData;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::thread;

use lull_job::{Job, Output};
use lull_sandbox_protocol::control::{CREDIT, FromVm, MAX_REPLY, Reply, Request};
use lull_sandbox_protocol::{Protocol, encode};
use rustix::event::{EventfdFlags, eventfd};

use crate::host::State;
use crate::{Host, Result};

/// A sandbox's name, and what carries out its encoded requests.
pub type Handler = (&'static str, Box<dyn Fn(&[u8], Call) -> Result<()> + Send + Sync>);

/// The channel's record of a request. Dropping it cancels the request.
pub struct Pending {
    pub number: u64,
    pub credit: u32,
    cancelled: Arc<OwnedFd>,
}

impl Drop for Pending {
    fn drop(&mut self) {
        let _ = rustix::io::write(&self.cancelled, &1_u64.to_ne_bytes());
    }
}

/// A thread's hold on its request.
#[derive(Clone)]
pub struct Call {
    host: Host,
    /// Also tells the request from one that has the same number in a later session.
    cancelled: Arc<OwnedFd>,
}

/// Starts a thread for `request`.
pub fn start(host: &Host, state: &mut State, number: u64, request: Request) {
    let started = eventfd(0, EventfdFlags::CLOEXEC).map_err(Into::into).and_then(|cancelled| {
        let cancelled = Arc::new(cancelled);
        let call = Call { host: host.clone(), cancelled: cancelled.clone() };
        thread::Builder::new().name("request".into()).spawn(move || call.finish(request))?;
        std::io::Result::Ok(Pending { number, credit: CREDIT, cancelled })
    });
    match started {
        Ok(pending) => state.requests.push(pending),
        Err(error) => {
            let reply = Reply::Failed(format!("cannot start on the request: {error}"));
            state.replies.push_back(encode(&FromVm::Reply(number, reply)));
        }
    }
}

impl Call {
    fn finish(self, request: Request) {
        let last = match self.carry_out(request) {
            Ok(()) => Reply::Done,
            Err(error) => Reply::Failed(error.to_string().chars().take(MAX_REPLY / 4).collect()),
        };
        // If the request was cancelled, nobody is left to tell.
        let _ = self.send(last);
    }

    fn carry_out(&self, request: Request) -> Result<()> {
        match request {
            Request::Nothing => Ok(()),
            Request::Run(command) if self.host.settings().commands => self.run(&command),
            Request::Run(_) => Err("it takes no commands".into()),
            Request::Own(wanted, request) => match self.host.0.handler.get() {
                Some(Some((role, handle))) if *role == wanted => handle(&request, self.clone()),
                _ => Err(format!("it is not a {wanted} sandbox").into()),
            },
        }
    }

    fn run(&self, command: &[u8]) -> Result<()> {
        let mut job =
            Job::start(command).map_err(|error| format!("cannot run /bin/sh: {error}"))?;
        while let Some(output) = job.next(self.cancelled.as_fd())? {
            match output {
                Output::Stdout(bytes) => self.send(Reply::Stdout(bytes))?,
                Output::Stderr(bytes) => self.send(Reply::Stderr(bytes))?,
                Output::Exit(status) => return self.send(Reply::Exit(status)),
            }
        }
        Ok(())
    }

    fn place(&self, state: &State) -> Option<usize> {
        state.requests.iter().position(|pending| Arc::ptr_eq(&pending.cancelled, &self.cancelled))
    }

    fn send(&self, reply: Reply) -> Result<()> {
        if reply.size() > MAX_REPLY {
            return Err(format!("a reply of {} bytes is too long", reply.size()).into());
        }
        let may_go =
            |state: &State| self.place(state).is_none_or(|at| state.requests[at].credit > 0);
        let mut state = self.host.wait_until(may_go);
        let at = self.place(&state).ok_or("the request was cancelled")?;
        state.requests[at].credit -= 1;
        let number = state.requests[at].number;
        if reply.is_last() {
            state.requests.swap_remove(at);
        }
        state.replies.push_back(encode(&FromVm::Reply(number, reply)));
        drop(state);
        self.host.sound_alarm();
        Ok(())
    }
}

/// Where a request's replies go. It polls as readable once the request is cancelled.
pub struct Replies<P>(Call, PhantomData<fn(P)>);

impl<P: Protocol> Replies<P> {
    pub(crate) fn new(call: Call) -> Self {
        Self(call, PhantomData)
    }

    /// Sends a reply. Waits if the user is behind, and fails if the user has gone.
    pub fn send(&self, reply: &P::Reply) -> Result<()> {
        self.0.send(Reply::Own(encode(reply)))
    }

    /// Whether the user has gone.
    pub fn is_cancelled(&self) -> bool {
        self.0.place(&self.0.host.state()).is_none()
    }
}

impl<P> AsFd for Replies<P> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.cancelled.as_fd()
    }
}
