//! Showing bytes from a VM, a file or a user without letting them steer the terminal.

use std::fmt::{self, Write};

/// Displays untrusted bytes with invalid UTF-8, controls and invisible characters escaped.
#[derive(Clone, Copy, Debug)]
pub struct Escaped<'a> {
    bytes: &'a [u8],
    keep_layout: bool,
}

impl<'a> Escaped<'a> {
    /// On one line, for quoting inside a message.
    pub fn line(bytes: &'a [u8]) -> Self {
        Self { bytes, keep_layout: false }
    }

    /// With line ends and tabs kept. CRLF counts as a line end.
    pub fn lines(bytes: &'a [u8]) -> Self {
        Self { bytes, keep_layout: true }
    }

    fn write_text(&self, text: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next() {
            match character {
                '\r' if self.keep_layout && characters.peek() == Some(&'\n') => {}
                '\n' | '\t' if self.keep_layout => f.write_char(character)?,
                '\n' | '\t' | '\r' => write!(f, "{}", character.escape_default())?,
                _ if character.is_ascii_control() => write!(f, "\\x{:02x}", character as u8)?,
                _ if misleads(character) => write!(f, "{}", character.escape_unicode())?,
                _ => f.write_char(character)?,
            }
        }
        Ok(())
    }
}

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.bytes.utf8_chunks() {
            self.write_text(chunk.valid(), f)?;
            chunk.invalid().iter().try_for_each(|byte| write!(f, "\\x{byte:02x}"))?;
        }
        Ok(())
    }
}

/// Whether it is a control, sets the direction of text, or shows as nothing or as a plain space.
fn misleads(character: char) -> bool {
    // After a letter, Rust leaves alone the accents that it would spell out at the start.
    !character.is_ascii() && format!("a{character}").escape_debug().nth(1) != Some(character)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn escapes_what_a_terminal_would_obey() {
        let cases: [(&[u8], &str); 8] = [
            (b"\x1b[2J\x07\0\x7f", r"\x1b[2J\x07\x00\x7f"),
            (b"good\rbad", r"good\rbad"),
            (b"\xff\x9b\xe2\x80", r"\xff\x9b\xe2\x80"),
            ("\u{9b}\u{202e}\u{2066}".as_bytes(), r"\u{9b}\u{202e}\u{2066}"),
            ("größe\t日本語\n".as_bytes(), "größe\t日本語\n"),
            (
                "l\u{200d}l\u{ad}\u{a0}\u{2028}\u{feff}".as_bytes(),
                r"l\u{200d}l\u{ad}\u{a0}\u{2028}\u{feff}",
            ),
            ("cafe\u{301} नमस्ते".as_bytes(), "cafe\u{301} नमस्ते"),
            (b"one\r\ntwo\r\n", "one\ntwo\n"),
        ];
        for (bytes, shown) in cases {
            assert_eq!(Escaped::lines(bytes).to_string(), shown);
        }
    }

    #[test]
    fn a_quoted_message_cannot_add_lines() {
        assert_eq!(Escaped::line(b"no\r\nerror:\tx").to_string(), r"no\r\nerror:\tx");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_bytes_yield_a_control_character(bytes: Vec<u8>) {
            prop_assert!(!Escaped::line(&bytes).to_string().contains(char::is_control));
            let lines = Escaped::lines(&bytes).to_string().replace(['\n', '\t'], "");
            prop_assert!(!lines.contains(char::is_control));
        }
    }
}
