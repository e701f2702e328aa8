//! Reads the files of programs and kernels.

use std::fs;
use std::path::Path;

use lull_manifest::Size;
pub use lull_program::{MAX_SIZE, Program, is_elf};
use miette::Result;

use crate::files::FileContext;

/// The flat image of the ELF file at `path`.
pub fn flatten_file(path: &Path) -> Result<Vec<u8>> {
    let flat = read(path).and_then(|bytes| Program::parse(&bytes)?.flatten());
    flat.map_err(|problem| format!("it {problem}")).cannot("load", path)
}

/// Reads a program's file. An error continues the sentence "the file ...".
pub(crate) fn read(path: &Path) -> Result<Vec<u8>, String> {
    let unreadable = |cause| format!("cannot be read: {cause}");
    if fs::metadata(path).map_err(unreadable)?.len() > MAX_SIZE {
        return Err(format!("is larger than {}", Size(MAX_SIZE)));
    }
    fs::read(path).map_err(unreadable)
}
