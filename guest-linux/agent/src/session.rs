//! Answers requests, acting once on each however often it is repeated.

use std::io;
use std::os::fd::BorrowedFd;

use lull_agent_protocol::{Decoded, Reply, Request, VERSION};
use lull_job::{Job, Output};

/// What a shell reports for a command that it cannot execute.
const CANNOT_EXECUTE: u8 = 126;

/// The agent's side of the conversation.
#[derive(Default)]
pub struct Session {
    /// The number of the last request, once a host has said hello.
    number: Option<u32>,
    /// The reply to it, unless the job has yet to give one.
    reply: Option<Reply>,
    job: Option<Job>,
}

impl Session {
    /// Acts on console input, and returns the bytes to send at once.
    pub fn receive(&mut self, input: Decoded) -> Option<Vec<u8>> {
        let frame = match input {
            Decoded::Text(_) => return None,
            Decoded::Damaged => return Some(Reply::Damaged.encode(0)),
            Decoded::Frame(frame) => frame,
        };
        if self.number != Some(frame.number) {
            self.reply = match (Request::decode(&frame)?, self.number) {
                (Request::Hello, None) => Some(Reply::Done),
                (Request::Hello, Some(_)) => return None,
                // A command from before a reboot must not run again.
                (_, None) => return Some(Reply::Ready { version: VERSION }.encode(0)),
                (Request::Start(command), _) => self.start(&command),
                (Request::Next, _) if self.job.is_some() => None,
                (Request::Next, _) => Some(Reply::Exit(CANNOT_EXECUTE)),
                (Request::Kill, _) => {
                    self.job = None;
                    Some(Reply::Done)
                }
            };
            self.number = Some(frame.number);
        }
        self.encoded_reply()
    }

    /// If the host is waiting on the job, returns the bytes to send once there are some.
    /// Gives up as soon as `console` has input.
    pub fn await_job(&mut self, console: BorrowedFd) -> io::Result<Option<Vec<u8>>> {
        let (None, Some(job)) = (&self.reply, &mut self.job) else {
            return Ok(None);
        };
        self.reply = job.next(console)?.map(|output| match output {
            Output::Stdout(bytes) => Reply::Stdout(bytes),
            Output::Stderr(bytes) => Reply::Stderr(bytes),
            Output::Exit(status) => Reply::Exit(status),
        });
        if let Some(Reply::Exit(_)) = self.reply {
            self.job = None;
        }
        Ok(self.encoded_reply())
    }

    fn start(&mut self, command: &[u8]) -> Option<Reply> {
        self.job = None;
        let failure = Job::start(command).map(|job| self.job = Some(job)).err()?;
        let message = format!("cannot start /bin/sh: {failure}\n");
        Some(Reply::Stderr(message.into_bytes()))
    }

    fn encoded_reply(&self) -> Option<Vec<u8>> {
        Some(self.reply.as_ref()?.encode(self.number?))
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use lull_agent_protocol::Decoder;

    use super::*;

    fn decode(bytes: Vec<u8>) -> Decoded {
        let mut decoder = Decoder::default();
        bytes.into_iter().find_map(|b| decoder.push(b)).unwrap()
    }

    fn ask(session: &mut Session, number: u32, request: Request) -> Option<Reply> {
        let (quiet_console, _writer) = io::pipe().unwrap();
        let at_once = session.receive(decode(request.encode(number)));
        let bytes = at_once.or_else(|| session.await_job(quiet_console.as_fd()).unwrap())?;
        match decode(bytes) {
            Decoded::Frame(frame) => Reply::decode(&frame),
            other => panic!("not a frame: {other:?}"),
        }
    }

    fn claimed() -> Session {
        let mut session = Session::default();
        assert_eq!(ask(&mut session, 1, Request::Hello), Some(Reply::Done));
        session
    }

    fn start(command: &str) -> Request {
        Request::Start(command.into())
    }

    #[test]
    fn only_a_new_agent_takes_hello_and_it_takes_nothing_else() {
        let ready = Reply::Ready { version: VERSION };
        assert_eq!(ask(&mut Session::default(), 5, start("true")), Some(ready));
        assert_eq!(ask(&mut claimed(), 2, Request::Hello), None);
    }

    #[test]
    fn a_repeated_request_is_not_run_again() {
        let mut session = claimed();
        let first = ask(&mut session, 2, start("echo $$; exit 7"));
        assert!(matches!(first, Some(Reply::Stdout(_))));
        assert_eq!(ask(&mut session, 2, start("echo $$; exit 7")), first);
        assert_eq!(ask(&mut session, 3, Request::Next), Some(Reply::Exit(7)));
    }

    #[test]
    fn a_background_program_does_not_hold_up_the_exit() {
        let mut session = claimed();
        let lasts_as_long_as_the_test = "while kill -0 $PPID; do sleep 1; done &";
        let reply = ask(&mut session, 2, start(lasts_as_long_as_the_test));
        assert_eq!(reply, Some(Reply::Exit(0)));
    }

    #[test]
    fn a_signal_gives_the_shells_status() {
        let reply = ask(&mut claimed(), 2, start("kill -9 $$"));
        assert_eq!(reply, Some(Reply::Exit(137)));
    }
}
