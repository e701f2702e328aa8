//! Files of bounded size, and their text.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// What some bytes say.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Text {
    /// It has no byte order mark.
    pub text: String,
    /// Whether some bytes were no text, and have become U+FFFD.
    pub is_damaged: bool,
}

/// Takes `bytes` for UTF-8, or for UTF-16 if they start with its byte order mark.
pub fn decode(bytes: &[u8]) -> Text {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    Text { text: text.into_owned(), is_damaged }
}

/// The text of a file of at most `limit` bytes.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    Ok(decode(&read(path, limit)?).text)
}

/// A file of at most `limit` bytes. A larger one is [`ErrorKind::FileTooLarge`], and is not read.
pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    if file.metadata()?.len() > limit {
        return Err(too_large(limit));
    }
    read_from(file, limit)
}

/// The same for a stream, of which it reads no more than it takes to see that it is too long.
pub fn read_from(input: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = input.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    if length as u64 > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

fn too_large(limit: u64) -> io::Error {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    let unit = units.into_iter().find(|(bits, _)| limit.trailing_zeros() >= *bits);
    let (bits, unit) = unit.unwrap_or((0, "bytes"));
    io::Error::new(ErrorKind::FileTooLarge, format!("it is larger than {} {unit}", limit >> bits))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_the_same_however_it_was_saved() {
        let units = || "\u{feff}größe".encode_utf16();
        let forms = [
            "größe".into(),
            "\u{feff}größe".into(),
            units().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
            units().flat_map(u16::to_be_bytes).collect(),
        ];
        for bytes in forms {
            assert_eq!(decode(&bytes), Text { text: "größe".into(), is_damaged: false });
        }
        assert_eq!(
            decode(b"gr\xf6\xdf"),
            Text { text: "gr\u{fffd}\u{fffd}".into(), is_damaged: true }
        );
    }

    #[test]
    fn the_limit_holds_for_a_huge_file_and_an_endless_one() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(1024).unwrap();
        assert_eq!(read(file.path(), 1024).unwrap(), [0; 1024]);
        assert_eq!(
            read(file.path(), 1023).unwrap_err().to_string(),
            "it is larger than 1023 bytes"
        );
        // Reading this much would take more memory than any machine has.
        file.as_file().set_len((1 << 40) + 1).unwrap();
        assert_eq!(read(file.path(), 1 << 40).unwrap_err().kind(), ErrorKind::FileTooLarge);
        let endless = read(Path::new("/dev/zero"), 1 << 20);
        assert_eq!(endless.unwrap_err().to_string(), "it is larger than 1 MiB");
    }
}
