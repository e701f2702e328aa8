//! The QEMU process, which never outlives this one.

use std::io::{self, Read};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::thread::{self, JoinHandle};

use miette::{IntoDiagnostic, Result, WrapErr};
use rustix::process::Signal;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

use crate::host::process::{self, Tether};
use crate::host::text;

/// How much of QEMU's standard error is kept for an error message.
const COMPLAINT_LIMIT: u64 = 64 * 1024;

/// Who types on the console.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    /// Whoever is at this program's standard streams.
    User,
    /// This program.
    Program,
}

/// A running QEMU, killed when dropped.
pub(super) struct Emulator {
    child: Child,
    complaints: Option<JoinHandle<Vec<u8>>>,
    terminal: Option<Terminal>,
    _tether: Tether,
}

impl Emulator {
    /// Starts QEMU with the console on its standard streams.
    pub fn start(mut command: Command, operator: Operator) -> Result<(Self, ChildStdout)> {
        let mut terminal = None;
        command.stdout(Stdio::piped());
        if operator == Operator::User {
            terminal = Terminal::save();
        } else {
            command.stdin(Stdio::piped()).stderr(Stdio::piped());
        }
        // If this program is killed, only QEMU can restore the terminal, and SIGTERM lets it.
        let signal = terminal.as_ref().map_or(Signal::KILL, |_| Signal::TERM);
        let started = process::spawn_tethered(command, signal).into_diagnostic();
        let (mut child, _tether) = started.wrap_err("cannot start QEMU")?;

        let output = child.stdout.take().expect("it was piped above");
        let stderr = child.stderr.take();
        let emulator = Self {
            child,
            complaints: stderr.map(|stderr| thread::spawn(|| collect(stderr))),
            terminal,
            _tether,
        };
        Ok((emulator, output))
    }

    /// The console's input, if this program is its operator.
    pub fn take_input(&mut self) -> Option<ChildStdin> {
        self.child.stdin.take()
    }

    /// Waits for a QEMU that has closed its console.
    pub fn wait(&mut self) -> Result<ExitStatus> {
        self.child.wait().into_diagnostic()
    }

    /// Sends SIGKILL and waits for it to act.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        self.terminal = None;
    }

    /// What a QEMU that has ended wrote to its standard error.
    pub fn complaints(&mut self) -> String {
        let bytes = self.complaints.take().and_then(|thread| thread.join().ok());
        text::tail(&bytes.unwrap_or_default(), 20)
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Has QEMU put a file of the cache, whose path holds no comma, in memory at every reset.
pub(super) fn preload(command: &mut Command, file: &Path, address: u64) {
    let device = format!("loader,file={},addr={address:#x},force-raw=on", file.display());
    command.args(["-device", &device]);
}

fn collect(mut stream: impl Read) -> Vec<u8> {
    let mut kept = Vec::new();
    let _ = stream.by_ref().take(COMPLAINT_LIMIT).read_to_end(&mut kept);
    let _ = io::copy(&mut stream, &mut io::sink());
    kept
}

/// The settings of the user's terminal, put back when dropped.
struct Terminal(Termios);

impl Terminal {
    fn save() -> Option<Self> {
        tcgetattr(io::stdin()).ok().map(Self)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
        // QEMU makes its input non-blocking, which the user's shell would inherit.
        let _ = rustix::io::ioctl_fionbio(io::stdin(), false);
    }
}
