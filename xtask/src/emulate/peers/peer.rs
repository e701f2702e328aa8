//! One peer's process, which never outlives this one.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use rustix::process::Signal;

use crate::host::files::FileContext;
use crate::host::process::{self, Tether};
use crate::host::text;

const TAIL_LINES: usize = 20;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A running peer. All that it prints goes to its log.
pub struct Peer {
    name: String,
    child: Child,
    log: PathBuf,
    is_stopped: bool,
    _tether: Tether,
}

impl Peer {
    pub(super) fn start(name: &str, mut command: Command, log: PathBuf) -> Result<Self> {
        let file = File::create(&log).cannot("create the log", &log)?;
        command.stdin(Stdio::piped()).stderr(file.try_clone().into_diagnostic()?).stdout(file);
        // The terminal's signals are meant for the machine.
        command.process_group(0);
        let started = process::spawn_tethered(command, Signal::KILL).into_diagnostic();
        let (child, _tether) = started.wrap_err_with(|| format!("cannot start the peer {name}"))?;
        Ok(Self { name: name.to_owned(), child, log, is_stopped: false, _tether })
    }

    /// What it is called.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its process ID.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed so far, without carriage returns and with other controls escaped.
    pub fn log(&self) -> String {
        let bytes = fs::read(&self.log).unwrap_or_default();
        text::escape(&String::from_utf8_lossy(&bytes).replace('\r', ""))
    }

    /// Writes a line to its standard input.
    pub fn send_line(&mut self, line: &str) -> Result<()> {
        let input = self.child.stdin.as_mut();
        let written = input.map_or(Err(std::io::ErrorKind::BrokenPipe.into()), |input| {
            input.write_all(format!("{line}\n").as_bytes())
        });
        written.into_diagnostic().wrap_err_with(|| format!("cannot write to {}", self.name))
    }

    /// Waits until its log holds `text`, which may have happened already.
    pub fn wait_for_log(&mut self, text: &str, timeout: Duration) -> Result<()> {
        let start = Instant::now();
        loop {
            let has_ended = !matches!(self.child.try_wait(), Ok(None));
            if self.log().contains(text) {
                return Ok(());
            }
            if has_ended || start.elapsed() >= timeout {
                let state = if has_ended { "has ended" } else { "ran out of time" };
                bail!("{} {state} without printing {text:?}\n{}", self.name, self.tail());
            }
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// Kills it. If it had failed by itself, says so, since that explains a dead link.
    pub fn stop(&mut self) {
        if std::mem::replace(&mut self.is_stopped, true) {
            return;
        }
        match self.child.try_wait() {
            Ok(Some(status)) if !status.success() => {
                eprintln!("warning: the peer {} failed ({status})\n{}", self.name, self.tail());
            }
            _ => {
                let _ = self.child.kill();
                let _ = self.child.wait();
            }
        }
    }

    fn tail(&self) -> String {
        text::tail(&fs::read(&self.log).unwrap_or_default(), TAIL_LINES)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.stop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_secs(600);

    #[test]
    fn a_peer_outlives_the_thread_that_started_it_but_not_its_owner() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("log");
        let starter = thread::spawn(|| Peer::start("cat", Command::new("cat"), log));
        let mut peer = starter.join().unwrap().unwrap();
        peer.send_line("hello \x1b[2J").unwrap();
        peer.wait_for_log("hello \\x1b[2J", PATIENCE).unwrap();

        let process = PathBuf::from(format!("/proc/{}", peer.id()));
        assert!(process.exists());
        drop(peer);
        assert!(!process.exists());
    }

    #[test]
    fn waiting_for_a_peer_that_has_ended_shows_its_last_words() {
        let folder = tempfile::tempdir().unwrap();
        let mut echo = Command::new("echo");
        echo.arg("goodbye");
        let mut peer = Peer::start("echo", echo, folder.path().join("log")).unwrap();
        let message = peer.wait_for_log("ready", PATIENCE).unwrap_err().to_string();
        assert!(message.contains("has ended") && message.contains("goodbye"), "{message}");
    }
}
