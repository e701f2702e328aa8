//! The digest of an EFI application.

use crate::{Digest, digest_of};

/// Where the DOS header says where the PE header is.
const HEADER_POINTER: usize = 0x3c;
/// From the PE header of a PE32+ file.
const MAGIC: usize = 24;
const CHECKSUM: usize = MAGIC + 64;
const DIRECTORY_COUNT: usize = MAGIC + 108;
const CERTIFICATES: usize = MAGIC + 144;
const CERTIFICATES_INDEX: usize = 4;

/// The digest of all of a PE32+ file that signing leaves as it is, or `None` if `file` is not one.
///
/// That is Authenticode's digest, unless the sections have gaps between them, which it leaves out.
pub fn image_digest(file: &[u8]) -> Option<Digest> {
    let number = |at: usize| Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?) as usize);
    let header = number(HEADER_POINTER)?;
    let is_pe = file.starts_with(b"MZ") && file.get(header..)?.starts_with(b"PE\0\0");
    if !is_pe || number(header + MAGIC)? as u16 != 0x20b {
        return None;
    }
    let (before, after) = (file.get(..header + CHECKSUM)?, header + CHECKSUM + 4);
    if number(header + DIRECTORY_COUNT)? <= CERTIFICATES_INDEX {
        return Some(digest_of(&[before, file.get(after..)?]));
    }
    let entry = header + CERTIFICATES;
    let end = file.len().checked_sub(number(entry + 4)?)?;
    Some(digest_of(&[before, file.get(after..entry)?, file.get(entry + 8..end)?]))
}
