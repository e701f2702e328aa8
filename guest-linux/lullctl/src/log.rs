//! `lullctl log`.

use std::io::{self, IsTerminal, Write};

use lull_client::{Escaped, Log, Lull};

use crate::{Failure, status};

/// The name that stands for the hypervisor.
pub const HYPERVISOR: &str = "lull";
/// Starts the hypervisor's lines. It lets no VM write this.
const MARK: &str = "lull:";

pub fn run(lull: &Lull, name: &str, out: &mut impl Write) -> Result<(), Failure> {
    let log = match name {
        // What Linux was denied is in the hypervisor's log.
        HYPERVISOR | status::LINUX => lull.hypervisor_log()?,
        tee => lull.log(tee)?,
    };
    Ok(show(&log, io::stdout().is_terminal(), out, &mut io::stderr())?)
}

/// The note on dropped lines goes to `notes`, where no VM can forge it. A terminal shows the
/// hypervisor's lines in bold, which no VM's look-alike of their mark can be.
fn show(
    log: &Log,
    is_terminal: bool,
    out: &mut impl Write,
    notes: &mut impl Write,
) -> io::Result<()> {
    if log.dropped > 0 {
        let _ = writeln!(notes, "note: older lines were dropped ({} bytes)", log.dropped);
    }
    for line in Escaped::lines(&log.text).to_string().lines() {
        if is_terminal && line.starts_with(MARK) {
            writeln!(out, "\x1b[1m{line}\x1b[0m")?;
        } else {
            writeln!(out, "{line}")?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &[u8], dropped: u64) -> [String; 2] {
        let (mut out, mut notes) = (Vec::new(), Vec::new());
        show(&Log { text: text.to_vec(), dropped }, true, &mut out, &mut notes).unwrap();
        [out, notes].map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn escapes_the_text_and_ends_its_last_line() {
        assert_eq!(shown(b"a\n\x1b[2J", 0), ["a\n\\x1b[2J\n", ""]);
        assert_eq!(shown(b"", 0), ["", ""]);
    }

    #[test]
    fn only_the_hypervisors_lines_are_bold() {
        let [text, _] = shown(b"luIl: fault\nlull: fault\n", 0);
        assert_eq!(text, "luIl: fault\n\x1b[1mlull: fault\x1b[0m\n");
    }

    #[test]
    fn says_when_lines_were_dropped() {
        assert_eq!(shown(b"a\n", 9), ["a\n", "note: older lines were dropped (9 bytes)\n"]);
    }
}
