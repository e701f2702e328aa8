//! What an asker's text may be. Nothing is cut off or replaced, so a token says all that was seen.

use crate::Refusal;
use alloc::{format, string::String, vec::Vec};

/// The longest text, in bytes.
pub const MAX_TEXT: usize = 768;
/// The most that is read of a file. It may be longer than a prompt until it is tidied.
pub const MAX_TEXT_FILE: usize = 4 * MAX_TEXT;
/// How many characters a line of the screen holds.
pub const COLUMNS: usize = 62;
/// How many lines it has for the text.
pub const LINES: usize = 12;

/// Whether the console has a glyph for `character` that shows what it is.
pub fn is_printable(character: char) -> bool {
    const SOFT_HYPHEN: char = '\u{ad}';
    matches!(character, ' '..='~' | '¡'..='ÿ') && character != SOFT_HYPHEN
}

/// `text` as people save it, made ready for a prompt: no byte order mark, CR, tab or blank end.
pub fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').trim_end().replace("\r\n", "\n").replace('\t', " ")
}

/// Checks `text`, and breaks it into the lines of the screen: at spaces, or else inside a word.
pub fn lines(text: &str) -> Result<Vec<&str>, Refusal> {
    if text.len() > MAX_TEXT {
        return Err(Refusal::TextTooLong);
    } else if !text.chars().all(|character| character == '\n' || is_printable(character)) {
        return Err(Refusal::Unprintable);
    } else if text.trim().is_empty() {
        return Err(Refusal::NoText);
    }
    let mut lines = Vec::new();
    for mut rest in text.trim_end().split('\n') {
        while let Some((limit, next)) = rest.char_indices().nth(COLUMNS) {
            let space = if next == ' ' { Some(limit) } else { rest[..limit].rfind(' ') };
            let (end, start) = space.map_or((limit, limit), |space| (space, space + 1));
            lines.push(&rest[..end]);
            rest = &rest[start..];
        }
        lines.push(rest);
    }
    if lines.len() > LINES { Err(Refusal::TextTooLong) } else { Ok(lines) }
}

/// Bytes as lower-case hex digits.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
