//! Reads an ELF file's debugging information.
//!
//! Binutils' addr2line will not do: it gives inlined Rust functions their callers' names.

use std::error::Error;
use std::path::{Path, PathBuf};

use addr2line::gimli::{self, Dwarf, EndianSlice, SectionId};
use addr2line::{Context, Location};
use elf::ElfBytes;
use elf::abi::STT_FUNC;
use elf::endian::LittleEndian;
use miette::Result;

use crate::build::optee;
use crate::host::files::{self, FileContext};

type File<'a> = ElfBytes<'a, LittleEndian>;
type Section<'a> = EndianSlice<'a, gimli::LittleEndian>;

/// For each address, the function that holds it and then those that it was inlined into.
pub(super) fn look_up(elf: &Path, addresses: &[u64]) -> Result<Vec<Vec<String>>> {
    look_up_in(&files::read(elf)?, addresses).cannot("take symbols from", elf)
}

fn look_up_in(bytes: &[u8], addresses: &[u64]) -> Result<Vec<Vec<String>>, Box<dyn Error>> {
    let file = File::minimal_parse(bytes)?;
    let context = Context::from_dwarf(Dwarf::load(|id| section(&file, id))?)?;
    addresses.iter().map(|&address| Ok(frames(&file, &context, address)?)).collect()
}

/// A compressed section counts as absent, which leaves the symbol table.
fn section<'a>(file: &File<'a>, id: SectionId) -> Result<Section<'a>, elf::ParseError> {
    let header = file.section_header_by_name(id.name())?;
    let data = match header.map(|header| file.section_data(&header)).transpose()? {
        Some((data, None)) => data,
        _ => &[],
    };
    Ok(Section::new(data, gimli::LittleEndian))
}

fn frames(file: &File, context: &Context<Section>, address: u64) -> gimli::Result<Vec<String>> {
    let mut described = Vec::new();
    let mut frames = context.find_frames(address).skip_all_loads()?;
    while let Some(frame) = frames.next()? {
        let name = frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned()));
        let name = name.or_else(|| symbol(file, address)).unwrap_or_else(|| "code".into());
        let lead = if described.is_empty() { "" } else { "inlined into " };
        described.push(format!("{lead}{}", describe(&name, frame.location)));
    }
    if described.is_empty() {
        described.extend(symbol(file, address));
    }
    Ok(described)
}

/// The symbol table's name for the function at `address`.
fn symbol(file: &File, address: u64) -> Option<String> {
    let (symbols, names) = file.symbol_table().ok()??;
    let found = symbols.iter().find(|symbol| {
        // The lowest bit only says that the function is in Thumb.
        let offset = address.checked_sub(symbol.st_value & !1);
        symbol.st_symtype() == STT_FUNC && offset.is_some_and(|offset| offset < symbol.st_size)
    })?;
    let name = names.get(found.st_name as usize).ok()?;
    Some(addr2line::demangle_auto(name.into(), None).into_owned())
}

fn describe(function: &str, location: Option<Location>) -> String {
    // A plain name's type arguments can run to hundreds of characters.
    let plain = function.split('<').next().filter(|name| !name.is_empty() && !name.contains(':'));
    let function = plain.unwrap_or(function);
    match location.map(|location| (location.file, location.line)) {
        Some((Some(file), Some(line))) => format!("{function} at {}:{line}", tidy(file).display()),
        Some((Some(file), None)) => format!("{function} in {}", tidy(file).display()),
        _ => function.to_owned(),
    }
}

fn tidy(file: &str) -> PathBuf {
    // The platform folder is compiled through a link that does not last.
    match file.split_once("/plat-lull/") {
        Some((_, name)) => optee::platform().join(name),
        None => Path::new(file).components().collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_says_as_much_as_is_known() {
        let at = |line| Some(Location { file: Some("/src/./a.rs"), line, column: None });
        assert_eq!(describe("map<u8, a::B<u8>>", at(Some(7))), "map at /src/a.rs:7");
        assert_eq!(describe("a::B<T>::new", at(None)), "a::B<T>::new in /src/a.rs");
        assert_eq!(describe("<A as B>::f", None), "<A as B>::f");
    }

    #[test]
    fn a_file_that_is_not_elf_is_named() {
        let path = crate::host::workspace::root().join("Cargo.toml");
        let error = look_up(&path, &[0]).unwrap_err().to_string();
        assert!(error.starts_with(&format!("cannot take symbols from {path:?}")), "{error}");
    }
}
