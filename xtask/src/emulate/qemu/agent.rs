//! The host's side of the conversation with the agent in Linux.

use std::io::{self, Write};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use lull_agent_protocol::{Decoded, MAX_DATA, Reply, Request, VERSION};
use miette::{Result, bail, miette};

use super::Guest;
use super::console::Interruption;

/// What a command left behind.
#[derive(Clone, PartialEq, Eq)]
pub struct Output {
    /// Exactly the bytes of its standard output.
    pub stdout: Vec<u8>,
    /// Exactly the bytes of its standard error.
    pub stderr: Vec<u8>,
    /// Its exit status, or 128 plus the signal that killed it.
    pub status: u8,
}

impl Output {
    /// Its standard output as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    /// Its standard error as text.
    pub fn error_text(&self) -> String {
        String::from_utf8_lossy(&self.stderr).into_owned()
    }
}

impl std::fmt::Debug for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Output")
            .field("status", &self.status)
            .field("stdout", &self.text())
            .field("stderr", &self.error_text())
            .finish()
    }
}

/// Refuses a command that the agent cannot take.
pub fn check_command(command: &[u8]) -> Result<()> {
    if command.len() > MAX_DATA {
        bail!(
            help = "put it in a script, and pass the script's folder to --add",
            "the command is {} bytes long, and the limit is {MAX_DATA}",
            command.len()
        );
    }
    Ok(())
}

impl Guest {
    /// Runs a command in Linux's shell. One that outlasts `timeout` is killed.
    pub fn run(&mut self, command: &str, timeout: Duration) -> Result<Output> {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let status = self.stream(command.as_bytes(), timeout, &mut stdout, &mut stderr)?;
        Ok(Output { stdout, stderr, status })
    }

    /// Like [`Self::run`], but passes the output on as it comes. Returns the exit status.
    pub fn stream(
        &mut self,
        command: &[u8],
        timeout: Duration,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<u8> {
        check_command(command)?;
        let deadline = self.deadline(timeout);
        let mut request = Request::Start(command.to_vec());
        loop {
            let reply = self.ask(&request, deadline).map_err(|interruption| {
                self.send_new(&Request::Kill);
                self.explain(interruption, "the command to end")
            })?;
            let passed_on = match reply {
                Reply::Stdout(bytes) => pass_on(&bytes, stdout),
                Reply::Stderr(bytes) => pass_on(&bytes, stderr),
                Reply::Exit(status) => return Ok(status),
                _ => return Err(self.failure("Linux or its agent restarted during the command")),
            };
            match passed_on {
                // As in a pipeline, a reader that leaves ends the command.
                Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => {
                    self.send_new(&Request::Kill);
                    return Ok(128 + rustix::process::Signal::PIPE.as_raw() as u8);
                }
                Err(cause) => bail!("cannot write the command's output: {cause}"),
                Ok(()) => request = Request::Next,
            }
        }
    }

    /// Waits for a newly started agent: after [`Self::start`], or after a reboot.
    pub fn wait_for_agent(&mut self, timeout: Duration) -> Result<()> {
        let deadline = self.deadline(timeout);
        self.number += 1;
        loop {
            let frame = self.next_reply(deadline);
            match frame.map_err(|cause| self.explain(cause, "Linux to boot"))? {
                (number, Reply::Done) if number == self.number => return Ok(()),
                (_, Reply::Ready { version: VERSION } | Reply::Damaged) => {
                    self.send(&Request::Hello);
                }
                (_, Reply::Ready { version }) => {
                    return Err(miette!(
                        help = "build the tool and the system from the same source",
                        "the agent speaks version {version} of its protocol, not {VERSION}"
                    ));
                }
                _ => {}
            }
        }
    }

    /// Reboots Linux in the orderly way, and waits for its agent.
    pub fn reboot(&mut self, timeout: Duration) -> Result<()> {
        self.send_new(&Request::Start(b"reboot".to_vec()));
        self.wait_for_agent(timeout)
    }

    /// Powers Linux off, with its disks written, and waits for QEMU to exit.
    pub fn power_off(&mut self, timeout: Duration) -> Result<ExitStatus> {
        // Going through init would add two seconds of waiting for programs to end.
        self.send_new(&Request::Start(b"/etc/lull/stop --power-off".to_vec()));
        self.wait_for_exit(timeout)
    }

    fn ask(&mut self, request: &Request, deadline: Option<Instant>) -> Result<Reply, Interruption> {
        self.send_new(request);
        loop {
            match self.next_reply(deadline)? {
                (_, Reply::Damaged) => self.send(request),
                (_, ready @ Reply::Ready { .. }) => {
                    // A new agent answers this with another `Ready`, for `wait_for_agent`.
                    self.send_new(&Request::Next);
                    return Ok(ready);
                }
                (number, reply) if number == self.number => return Ok(reply),
                _ => {}
            }
        }
    }

    fn next_reply(&self, deadline: Option<Instant>) -> Result<(u32, Reply), Interruption> {
        // A guest that never stops talking must not outlast the deadline.
        if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            return Err(Interruption::TimedOut);
        }
        self.console.wait(deadline, |transcript| {
            std::iter::from_fn(|| transcript.frames.pop_front()).find_map(|item| match item {
                Decoded::Frame(frame) => Some((frame.number, Reply::decode(&frame)?)),
                _ => Some((0, Reply::Damaged)),
            })
        })
    }

    fn send_new(&mut self, request: &Request) {
        self.number += 1;
        self.send(request);
    }

    fn send(&mut self, request: &Request) {
        // If QEMU has ended or Linux has stopped reading, the wait for the reply will say so.
        let _ = self.type_text(request.encode(self.number));
    }
}

fn pass_on(bytes: &[u8], stream: &mut dyn Write) -> io::Result<()> {
    stream.write_all(bytes)?;
    stream.flush()
}
