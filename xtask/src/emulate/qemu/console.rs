//! Reads the machine's console and sorts it into text and the agent's frames.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use lull_agent_protocol::{Decoded, Decoder};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

// A guest can print for ever, so what is kept of it is bounded.
const TEXT_LIMIT: usize = 16 << 20;
const FRAME_LIMIT: usize = 64;

/// How long a dying machine gets to finish its report.
const LAST_WORDS: Duration = Duration::from_millis(500);
const LOADER_REFUSES: &str = "lull: boot failed:";
const LOADER_STARTS: &str = "MiB for the hypervisor";
const TRIAL_STARTS: &str = "lull: this boot is a trial";
const FATAL_LINES: [(&str, &str); 4] = [
    (LOADER_REFUSES, "Lull's loader refused to boot"),
    ("lull: panic:", "the hypervisor panicked"),
    ("lull: no state disk:", "Linux cannot use the disk of --state"),
    ("Kernel panic - not syncing", "Linux panicked"),
];

/// All that the console has carried.
#[derive(Default)]
pub(super) struct Transcript {
    pub text: Vec<u8>,
    pub frames: VecDeque<Decoded>,
    pub crash: Option<Crash>,
    pub is_closed: bool,
    /// In a native boot from a disk, `lull.efi` says that it cannot start, and the firmware goes on.
    is_native: bool,
    is_trial: bool,
    line_start: usize,
    decoder: Decoder,
}

/// A line on the console that says the machine is dead.
#[derive(Clone)]
pub(super) struct Crash {
    /// What happened, and the line.
    pub summary: String,
    seen: Instant,
}

/// Why a wait ended without what it waited for.
pub(super) enum Interruption {
    Crashed(String),
    Closed,
    TimedOut,
}

/// The reading end of the console.
pub(super) struct Console(Arc<(Mutex<Transcript>, Condvar)>);

impl Console {
    /// Starts reading. The text also goes to `log`, and everything to standard output if `show`.
    pub fn read(
        mut source: impl Read + Send + 'static,
        mut log: Option<File>,
        show: bool,
        is_native: bool,
    ) -> Self {
        let console = Self(Arc::default());
        console.transcript().is_native = is_native;
        let reader = Self(Arc::clone(&console.0));
        thread::spawn(move || {
            let mut buffer = [0; 16 * 1024];
            while let Ok(length @ 1..) = source.read(&mut buffer) {
                if show {
                    show_to_user(&buffer[..length]);
                }
                let mut transcript = reader.transcript();
                let text = transcript.push(&buffer[..length]);
                if let Some(Err(cause)) = log.as_mut().map(|log| log.write_all(text)) {
                    eprintln!("warning: the console log is incomplete: {cause}");
                    log = None;
                }
                reader.0.1.notify_all();
            }
            reader.transcript().is_closed = true;
            reader.0.1.notify_all();
        });
        console
    }

    pub fn transcript(&self) -> MutexGuard<'_, Transcript> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until `look` finds something in the transcript.
    pub fn wait<T>(
        &self,
        deadline: Option<Instant>,
        mut look: impl FnMut(&mut Transcript) -> Option<T>,
    ) -> Result<T, Interruption> {
        let mut transcript = self.transcript();
        loop {
            if let Some(found) = look(&mut transcript) {
                return Ok(found);
            }
            let now = Instant::now();
            let crash = transcript.crash.as_ref();
            let report_ends = crash.map(|crash| crash.seen + LAST_WORDS);
            let wake = report_ends.into_iter().chain(deadline).min();
            if transcript.is_closed || wake.is_some_and(|wake| wake <= now) {
                return Err(match crash {
                    Some(crash) => Interruption::Crashed(crash.summary.clone()),
                    None if transcript.is_closed => Interruption::Closed,
                    None => Interruption::TimedOut,
                });
            }
            let patience = wake.map_or(Duration::MAX, |wake| wake - now);
            let woken = self.0.1.wait_timeout(transcript, patience);
            transcript = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Waits for QEMU to close the console, crash or no crash, and says whether it has.
    pub fn wait_until_closed(&self, deadline: Option<Instant>) -> bool {
        let left = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
        let patience = deadline.map_or(Duration::MAX, left);
        let is_open = |transcript: &mut Transcript| !transcript.is_closed;
        let changed = &self.0.1;
        let woken = changed.wait_timeout_while(self.transcript(), patience, is_open);
        woken.unwrap_or_else(PoisonError::into_inner).0.is_closed
    }
}

impl Transcript {
    /// Takes bytes from the console, and returns those that are text.
    fn push(&mut self, bytes: &[u8]) -> &[u8] {
        if self.text.len() > TEXT_LIMIT {
            self.text.drain(..TEXT_LIMIT / 2);
            self.line_start = self.line_start.saturating_sub(TEXT_LIMIT / 2);
        }
        let known = self.text.len();
        for &byte in bytes {
            match self.decoder.push(byte) {
                Some(Decoded::Text(byte)) => self.push_text(byte),
                Some(frame) => {
                    if self.frames.len() == FRAME_LIMIT {
                        self.frames.pop_front();
                    }
                    self.frames.push_back(frame);
                }
                None => {}
            }
        }
        &self.text[known..]
    }

    fn push_text(&mut self, byte: u8) {
        self.text.push(byte);
        if byte != b'\n' {
            return;
        }
        let line = String::from_utf8_lossy(&self.text[self.line_start..]);
        self.line_start = self.text.len();
        // EL2 does not wait for Linux to finish its line, so these can start anywhere.
        // The machine resets by itself if a trial fails.
        self.is_trial =
            line.contains(TRIAL_STARTS) || self.is_trial && !line.contains(LOADER_STARTS);
        for (marker, meaning) in FATAL_LINES {
            let is_expected = self.is_trial || self.is_native && marker == LOADER_REFUSES;
            if let (None, Some(start), false) = (&self.crash, line.find(marker), is_expected) {
                let line = crate::host::text::escape(line[start..].trim_end());
                self.crash =
                    Some(Crash { summary: format!("{meaning} ({line})"), seen: Instant::now() });
            }
        }
    }
}

/// Writes to standard output, which QEMU has made non-blocking if it is the same terminal as its input.
fn show_to_user(mut bytes: &[u8]) {
    let stdout = io::stdout();
    while !bytes.is_empty() {
        match rustix::io::write(&stdout, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => {
                let _ = poll(&mut [PollFd::new(&stdout, PollFlags::OUT)], None);
            }
            Err(_) => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use lull_agent_protocol::Reply;

    use super::*;

    fn wait_in_vain(printed: &[u8]) -> Interruption {
        let console = Console::read(io::Cursor::new(printed.to_vec()), None, false, false);
        console.wait(None, |_| None::<()>).unwrap_err()
    }

    #[test]
    fn a_fatal_line_is_a_crash_and_is_quoted_safely() {
        let printed = b"[ 1.0] Booting lull: panic: \x1b[2Jbad\r\n";
        let Interruption::Crashed(summary) = wait_in_vain(printed) else {
            panic!("the crash was missed");
        };
        let expected = "the hypervisor panicked (lull: panic: \\x1b[2Jbad)";
        assert_eq!(summary, expected);
    }

    #[test]
    fn the_loaders_refusal_ends_every_boot_but_a_native_one() {
        for is_native in [false, true] {
            let mut transcript = Transcript { is_native, ..Transcript::default() };
            transcript.push(b"lull: boot failed: the firmware did not start Lull at EL2\r\n");
            assert_eq!(transcript.crash.is_none(), is_native);
        }
    }

    #[test]
    fn a_commands_output_is_never_a_crash() {
        let frame = Reply::Stdout(b"lull: panic: quoted\n".to_vec()).encode(1);
        assert!(matches!(wait_in_vain(&frame), Interruption::Closed));
    }

    #[test]
    fn a_flood_of_frames_is_bounded() {
        let mut transcript = Transcript::default();
        assert_eq!(transcript.push(&Reply::Done.encode(1).repeat(1000)), b"");
        assert_eq!(transcript.frames.len(), FRAME_LIMIT);
    }
}
