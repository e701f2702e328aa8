//! Makes text from guests and other programs safe to show.

use std::fmt;
use std::io::{ErrorKind, Write};
use std::path::Path;

use lull_text::Escaped;
use miette::{Diagnostic, GraphicalReportHandler, GraphicalTheme, ReportHandler, bail};
use pem::{EncodeConfig, LineEnding, Pem};

/// Hex digits of either case, perhaps after `0x` and with spaces, colons or dashes between.
pub fn parse_hex(text: &str) -> Result<Vec<u8>, String> {
    let digits = text.to_lowercase().replace(|c: char| c.is_whitespace() || ":-".contains(c), "");
    hex::decode(digits.strip_prefix("0x").unwrap_or(&digits))
        .map_err(|_| "expected hex digits, two for each byte".into())
}

/// Words the tool's errors, which may quote any file's name or contents.
pub struct EscapingHandler;

impl ReportHandler for EscapingHandler {
    fn debug(&self, error: &dyn Diagnostic, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Wrapping would break up paths, commands and the output of other programs.
        let plain = GraphicalReportHandler::new_themed(GraphicalTheme::unicode_nocolor());
        let mut report = String::new();
        plain.with_links(false).with_wrap_lines(false).render_report(&mut report, error)?;
        f.write_str(&escape(&report))
    }
}

/// `text` with its line ends and tabs, and nothing that could drive a terminal.
pub fn escape(text: &str) -> String {
    Escaped::lines(text.as_bytes()).to_string()
}

/// A path that is safe to show.
pub fn path(path: &Path) -> Escaped<'_> {
    Escaped::line(path.as_os_str().as_encoded_bytes())
}

/// A PEM file of one block.
pub fn pem(label: &str, der: &[u8]) -> String {
    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    pem::encode_config(&Pem::new(label, der), config)
}

/// The last `count` lines of `bytes`, escaped.
pub fn tail(bytes: &[u8], count: usize) -> String {
    let text = String::from_utf8_lossy(bytes);
    let lines: Vec<&str> = text.trim_end().lines().collect();
    escape(&lines[lines.len().saturating_sub(count)..].join("\n"))
}

/// `text` as one word that can be pasted into a shell.
pub fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
        return text.to_owned();
    }
    format!("'{}'", escape(text).replace('\'', r"'\''"))
}

/// Prints a line. A reader that has left, such as `head`, is no failure.
pub fn print(line: &str) -> miette::Result<()> {
    match writeln!(std::io::stdout(), "{line}") {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => bail!("cannot print: {cause}"),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_controls_become_visible() {
        assert_eq!(escape("a\x1b[2J\u{9b}\rb\r\n\té"), "a\\x1b[2J\\u{9b}\\rb\n\té");
    }

    #[test]
    fn a_printed_path_is_one_word_to_the_shell() {
        assert_eq!(shell_word("my-tee/lull.toml"), "my-tee/lull.toml");
        assert_eq!(shell_word("it's $HOME"), r"'it'\''s $HOME'");
    }

    #[test]
    fn tail_keeps_the_last_lines() {
        assert_eq!(tail(b"one\r\ntwo\r\nthree\r\n", 2), "two\nthree");
        assert_eq!(tail(b"", 2), "");
    }
}
