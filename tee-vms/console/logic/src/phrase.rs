//! The file in which Linux keeps the user's phrase, sealed.

use alloc::{string::String, vec::Vec};
use lull_console_protocol::{MAX_PHRASE, Refusal};
use zeroize::Zeroizing;

/// The label that it is sealed under.
pub const LABEL: &str = "phrase";

const MAGIC: &[u8] = b"LULLPHR";
const VERSION: u8 = 1;

/// What is sealed: the version, and the phrase padded with NULs so that its length does not show.
pub fn to_record(phrase: &str) -> Zeroizing<[u8; 1 + MAX_PHRASE]> {
    let mut record = Zeroizing::new([0; _]);
    record
        .iter_mut()
        .zip([VERSION].into_iter().chain(phrase.bytes()))
        .for_each(|(to, from)| *to = from);
    record
}

/// The phrase in a record.
pub fn from_record(record: &[u8]) -> Result<Zeroizing<String>, Refusal> {
    let padded = record.strip_prefix(&[VERSION]).ok_or(Refusal::NewerPhrase)?;
    let text = str::from_utf8(padded).map_err(|_| Refusal::UnusablePhrase)?;
    Ok(Zeroizing::new(text.trim_end_matches('\0').into()))
}

/// The file for a sealed record.
pub fn wrap(sealed: &[u8]) -> Vec<u8> {
    [MAGIC, &[VERSION], sealed].concat()
}

/// The sealed record in `file`.
pub fn unwrap(file: &[u8]) -> Result<&[u8], Refusal> {
    match file.strip_prefix(MAGIC) {
        Some([VERSION, sealed @ ..]) => Ok(sealed),
        Some([version, ..]) if *version > VERSION => Err(Refusal::NewerPhrase),
        _ => Err(Refusal::UnusablePhrase),
    }
}
