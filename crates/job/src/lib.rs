//! One running shell command.

#![forbid(unsafe_code)]

use std::ffi::OsStr;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{ioctl_fionread, retry_on_intr};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};

/// Small, so that a frame seldom meets a kernel message and is cheap to send again.
const CHUNK: u64 = 4096;

/// What a command does next.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Output {
    /// Part of its standard output.
    Stdout(Vec<u8>),
    /// Part of its standard error.
    Stderr(Vec<u8>),
    /// Its exit status, or 128 plus the signal that killed it.
    Exit(u8),
}

/// A shell and its output. Dropping it kills the command unless it has ended.
pub struct Job {
    shell: Option<Child>,
    shell_ended: OwnedFd,
    streams: Vec<Stream>,
    status: Option<u8>,
}

struct Stream {
    pipe: PipeReader,
    output: fn(Vec<u8>) -> Output,
    /// How much was in the pipe when the shell ended, and is still to be sent.
    left: u64,
}

impl Job {
    /// Starts `command` with nothing on its standard input.
    pub fn start(command: &[u8]) -> io::Result<Self> {
        let (stdout, stdout_writer) = io::pipe()?;
        let (stderr, stderr_writer) = io::pipe()?;
        let shell = Command::new("/bin/sh")
            .args(["-c", "--"])
            .arg(OsStr::from_bytes(command))
            .stdin(Stdio::null())
            .stdout(stdout_writer)
            .stderr(stderr_writer)
            .process_group(0)
            .spawn()?;
        Ok(Self {
            shell_ended: pidfd_open(Pid::from_child(&shell), PidfdFlags::empty())?,
            shell: Some(shell),
            streams: vec![Stream::new(stdout, Output::Stdout), Stream::new(stderr, Output::Stderr)],
            status: None,
        })
    }

    /// Waits for output or the end. Returns nothing if `interruption` has input first.
    pub fn next(&mut self, interruption: BorrowedFd) -> io::Result<Option<Output>> {
        loop {
            if let Some(status) = self.status {
                let unsent = self.streams.iter_mut().find(|stream| stream.left > 0);
                return unsent.map_or(Ok(Some(Output::Exit(status))), Stream::read_leftover);
            }
            let mut sources = vec![interruption, self.shell_ended.as_fd()];
            sources.extend(self.streams.iter().map(|stream| stream.pipe.as_fd()));
            match first_readable(&sources)? {
                0 => return Ok(None),
                1 => self.note_end()?,
                source => {
                    let mut stream = self.streams.remove(source - 2);
                    let bytes = stream.read(CHUNK)?;
                    if !bytes.is_empty() {
                        let output = (stream.output)(bytes);
                        // To the back, so that a busy stream cannot starve the other.
                        self.streams.push(stream);
                        return Ok(Some(output));
                    }
                }
            }
        }
    }

    /// Background programs may hold the pipes open for ever, so only what is in them now is sent.
    fn note_end(&mut self) -> io::Result<()> {
        if let Some(mut shell) = self.shell.take() {
            self.status = Some(shell_status(shell.wait()?));
        }
        for stream in &mut self.streams {
            stream.left = ioctl_fionread(&stream.pipe)?;
        }
        Ok(())
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if let Some(mut shell) = self.shell.take() {
            let _ = kill_process_group(Pid::from_child(&shell), Signal::KILL);
            // The shell may be stuck in the kernel, and the agent must not be.
            thread::spawn(move || shell.wait());
        }
        // A closed pipe would kill the background programs that write to it.
        for mut stream in self.streams.drain(..).filter(Stream::has_writer) {
            thread::spawn(move || io::copy(&mut stream.pipe, &mut io::sink()));
        }
    }
}

impl Stream {
    fn new(pipe: PipeReader, output: fn(Vec<u8>) -> Output) -> Self {
        Self { pipe, output, left: 0 }
    }

    fn read(&mut self, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; limit as usize];
        let length = self.pipe.read(&mut bytes)?;
        bytes.truncate(length);
        Ok(bytes)
    }

    fn read_leftover(&mut self) -> io::Result<Option<Output>> {
        let bytes = self.read(self.left.min(CHUNK))?;
        self.left -= bytes.len() as u64;
        Ok(Some((self.output)(bytes)))
    }

    fn has_writer(&self) -> bool {
        let mut hang_up = [PollFd::new(&self.pipe, PollFlags::empty())];
        poll(&mut hang_up, Some(&Default::default())) != Ok(1)
    }
}

fn first_readable(sources: &[BorrowedFd]) -> io::Result<usize> {
    let watch = |source| PollFd::new(source, PollFlags::IN);
    let mut watched: Vec<_> = sources.iter().map(watch).collect();
    retry_on_intr(|| poll(&mut watched, None))?;
    let readable = watched.iter().position(|fd| !fd.revents().is_empty());
    Ok(readable.unwrap_or_default())
}

fn shell_status(status: ExitStatus) -> u8 {
    let killed = || 128 + status.signal().unwrap_or_default();
    status.code().unwrap_or_else(killed) as u8
}
