//! A request's replies, bounded in time and number, since the sandbox may be hostile.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use lull_sandbox_protocol::bluetooth::{Bluetooth, MAX_LISTED, Reply, Request};

use crate::{Failure, daemon};

/// Enough for the sandbox to start, and then to give up on a device by itself.
const PATIENCE: Duration = Duration::from_secs(180);

/// A request under way.
pub struct Session {
    replies: Receiver<Result<Reply, Failure>>,
    deadline: Option<Instant>,
}

impl Session {
    /// Sends `request`.
    pub fn start(vm: Option<&str>, request: &Request) -> Result<Self, Failure> {
        let listening = match request {
            Request::Scan(seconds) => *seconds,
            Request::Pair(search, _) | Request::Connect(search) => search.seconds,
            _ => 0,
        };
        let limit = PATIENCE + Duration::from_secs(listening.into());
        Ok(Self::over(daemon::ask::<Bluetooth>(vm, request)?, limit))
    }

    /// Takes `source`'s replies for no longer than `limit`.
    pub fn over(
        mut source: impl Iterator<Item = Result<Reply, Failure>> + Send + 'static,
        limit: Duration,
    ) -> Self {
        let (sender, replies) = mpsc::sync_channel(0);
        thread::spawn(move || source.try_for_each(|reply| sender.send(reply)));
        Self { replies, deadline: Some(Instant::now() + limit) }
    }

    /// Replaces the time limit with one that starts now, or with none.
    pub fn allow(&mut self, limit: Option<Duration>) {
        self.deadline = limit.map(|limit| Instant::now() + limit);
    }

    /// Like [`Self::next`], but gives nothing once the time is up.
    pub fn next_in_time(&mut self) -> Option<Result<Option<Reply>, Failure>> {
        let left = match self.deadline {
            Some(deadline) => deadline.checked_duration_since(Instant::now())?,
            None => Duration::MAX,
        };
        match self.replies.recv_timeout(left) {
            Ok(reply) => Some(reply.map(Some)),
            Err(RecvTimeoutError::Disconnected) => Some(Ok(None)),
            Err(RecvTimeoutError::Timeout) => None,
        }
    }

    /// The next reply, or nothing once the request has succeeded.
    pub fn next(&mut self) -> Result<Option<Reply>, Failure> {
        let silence = || Failure::Vm("timed out: the Bluetooth sandbox does not answer".into());
        self.next_in_time().ok_or_else(silence)?
    }

    /// Waits for success, and expects no more replies.
    pub fn finish(mut self) -> Result<(), Failure> {
        self.next()?.map_or(Ok(()), |_| Err(nonsense()))
    }

    /// All the replies, each of which `item` must accept.
    pub fn list<T>(mut self, item: fn(Reply) -> Option<T>) -> Result<Vec<T>, Failure> {
        let mut items = Vec::new();
        while let Some(reply) = self.next()? {
            items.push(item(reply).filter(|_| items.len() < MAX_LISTED).ok_or_else(nonsense)?);
        }
        Ok(items)
    }
}

/// The failure for a reply that does not fit the request.
pub fn nonsense() -> Failure {
    Failure::Vm("the Bluetooth sandbox gave an answer that makes no sense here".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_sandbox_is_given_up_on() {
        let (_sandbox, silence) = mpsc::channel();
        let failure = Session::over(silence.into_iter(), Duration::from_millis(1)).finish();
        assert!(failure.unwrap_err().to_string().contains("timed out"));
    }
}
