//! The person at the proxy's terminal.

use std::fmt::Display;
use std::io::{self, Write};

use lull_client::Escaped;
use lull_usb_channel::allowed::flag_names;
use lull_usb_channel::{Class, MAX_TEXT};
use rustix::termios::{QueueSelector, tcflush};

use crate::devices::UsbDevice;

/// More than any answer takes.
const LONGEST_ANSWER: usize = 64;

/// Prints a line. The proxy outlives a reader that has left.
pub fn say(line: impl Display) {
    let _ = writeln!(io::stdout(), "{line}");
}

/// Text from a peer or a device, on one line and of bounded length.
pub fn shown(text: &str) -> String {
    Escaped::line(text.as_bytes()).to_string().chars().take(MAX_TEXT).collect()
}

/// Who asks, as its token and the verifier say.
pub struct Requester {
    pub tee: String,
    pub device: String,
    pub flags: u32,
}

impl Requester {
    /// What the user must know to decide. The TEE words the purpose, so that comes first, where
    /// it cannot push the rest off the screen.
    pub fn describe(&self, class: Class, purpose: &str, device: &UsbDevice) -> String {
        let UsbDevice { port, id, name, .. } = device;
        let mut text = format!("\nA TEE asks for a {class}.\n  Purpose: {}\n", shown(purpose));
        text += &format!("  Device:  {}, {} at port {}\n", shown(name), shown(id), shown(port));
        text += &format!("  TEE:     {}, on {}\n", shown(&self.tee), shown(&self.device));
        if self.flags != 0 {
            let flags: Vec<_> = flag_names(self.flags).collect();
            text += &format!("  WARNING: its token has the flags {}\n", flags.join(", "));
        }
        text
    }
}

/// A question that is on the screen.
pub struct Question(Vec<u8>);

impl Question {
    /// Asks it. What was typed on a terminal before now answers nothing.
    pub fn ask(description: &str) -> Self {
        let _ = tcflush(io::stdin(), QueueSelector::IFlush);
        let _ = write!(io::stdout(), "{description}Allow? [y/N] ");
        let _ = io::stdout().flush();
        Self(Vec::new())
    }

    /// Reads a byte, when standard input is ready. Gives the answer once its line is whole.
    pub fn read(&mut self) -> Option<bool> {
        let mut byte = [0];
        match rustix::io::read(io::stdin(), &mut byte) {
            Ok(1) => self.take_in(byte[0]),
            _ => Some(false),
        }
    }

    fn take_in(&mut self, byte: u8) -> Option<bool> {
        if byte == b'\n' {
            return Some(matches!(self.0.to_ascii_lowercase().trim_ascii(), b"y" | b"yes"));
        }
        self.0.push(byte);
        (self.0.len() > LONGEST_ANSWER).then_some(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_yes_approves() {
        let answer = |line: &str| {
            let mut question = Question(Vec::new());
            line.bytes().find_map(|byte| question.take_in(byte))
        };
        for line in ["y\n", "Y\r\n", " yes \n"] {
            assert_eq!(answer(line), Some(true), "{line:?}");
        }
        for line in ["\n", "n\n", "yesterday\n", "my password\ny\n", &"y".repeat(100)] {
            assert_eq!(answer(line), Some(false), "{line:?}");
        }
        assert_eq!(answer("y"), None);
    }

    #[test]
    fn a_peers_text_stays_on_its_line() {
        assert_eq!(shown("a\x1b[2J\n  TEE: bank\u{202e}"), r"a\x1b[2J\n  TEE: bank\u{202e}");
        assert_eq!(shown(&"\n".repeat(8000)).len(), MAX_TEXT);
    }
}
