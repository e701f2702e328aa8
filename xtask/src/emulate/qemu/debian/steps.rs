//! Shows the progress of a long command in a guest.

use std::io::{self, Write};

use miette::{Result, bail};

use super::PATIENCE;
use crate::emulate::qemu::Guest;
use crate::host::{progress, text};

/// Runs it. If it fails, the error ends with what it printed last.
pub fn run(linux: &mut Guest, command: &str) -> Result<()> {
    let mut steps = Steps::default();
    let command = format!("exec 2>&1; {command}");
    match linux.stream(command.as_bytes(), PATIENCE, &mut steps, &mut io::sink())? {
        0 => Ok(()),
        status => {
            bail!("installing failed with status {status}:\n{}", text::tail(&steps.printed, 40))
        }
    }
}

/// Keeps a command's output, and shows each line that starts with `step: `.
#[derive(Default)]
struct Steps {
    printed: Vec<u8>,
    /// Where the line that is not complete yet starts.
    seen: usize,
    step: Option<progress::Step>,
}

impl Write for Steps {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.printed.extend(bytes);
        while let Some(length) = memchr::memchr(b'\n', &self.printed[self.seen..]) {
            if let Some(name) = self.printed[self.seen..][..length].strip_prefix(b"step: ") {
                let name = text::escape(&String::from_utf8_lossy(name));
                // The last one must end before the next begins.
                self.step = None;
                self.step = Some(progress::step(format!("Debian: {name}")));
            }
            self.seen += length + 1;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
