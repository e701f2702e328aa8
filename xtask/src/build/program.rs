//! Reads the files of programs and kernels.

use std::ops::Range;
use std::path::Path;

use elf::ElfBytes;
use elf::abi::PT_LOAD;
use elf::endian::LittleEndian;
pub use lull_program::{MAX_SIZE, Program, is_elf};
use miette::Result;

use crate::host::files::FileContext;

/// The flat image of the ELF file at `path`.
pub fn flatten_file(path: &Path) -> Result<Vec<u8>> {
    let flat = read(path).and_then(|bytes| Program::parse(&bytes)?.flatten());
    flat.map_err(|problem| format!("it {problem}")).cannot("load", path)
}

/// Reads a program's file. An error continues the sentence "the file ...".
pub(crate) fn read(path: &Path) -> Result<Vec<u8>, String> {
    lull_text::read(path, MAX_SIZE).map_err(|cause| format!("cannot be read: {cause}"))
}

/// The addresses that an ELF file of any machine is linked for.
pub fn span(bytes: &[u8]) -> Option<Range<u64>> {
    let segments = ElfBytes::<LittleEndian>::minimal_parse(bytes).ok()?.segments()?;
    let loaded = || segments.iter().filter(|segment| segment.p_type == PT_LOAD);
    let ends = loaded().map(|segment| segment.p_vaddr.saturating_add(segment.p_memsz));
    Some(loaded().map(|segment| segment.p_vaddr).min()?..ends.max()?)
}
