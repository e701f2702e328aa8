//! Turns an ELF file into the flat image that is copied into memory, and measured.

#![forbid(unsafe_code)]

use elf::ElfBytes;
use elf::abi::{ELFMAGIC, EM_AARCH64, PT_LOAD};
use elf::endian::LittleEndian;
use elf::file::Class;
use lull_abi::layout::MEMORY;

/// The most that a program or kernel may take, as a file and once unpacked.
pub const MAX_SIZE: u64 = 1 << 30;

/// The parts of an AArch64 ELF file that are loaded.
#[derive(Debug)]
pub struct Program<'a> {
    /// Its lowest address.
    pub start: u64,
    /// The address at which it is entered.
    pub entry: u64,
    /// The memory that it takes from `start`, zeroed data and stack included.
    pub size: u64,
    segments: Vec<(u64, &'a [u8])>,
}

impl<'a> Program<'a> {
    /// Reads an ELF file. An error continues the sentence "the file ...".
    pub fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        if !is_elf(bytes) {
            return Err("is not an ELF file".into());
        }
        let damaged = |cause: elf::ParseError| match cause {
            elf::ParseError::UnsupportedElfEndianness(_) => "is not little-endian".to_owned(),
            _ => "is cut short or damaged".to_owned(),
        };
        let file = ElfBytes::<LittleEndian>::minimal_parse(bytes).map_err(damaged)?;
        if file.ehdr.e_machine != EM_AARCH64 || file.ehdr.class != Class::ELF64 {
            return Err("is not built for AArch64".into());
        }
        let headers = file.segments().into_iter().flatten();
        let loaded: Vec<_> = headers.filter(|s| s.p_type == PT_LOAD && s.p_memsz > 0).collect();

        let mut segments = Vec::new();
        for header in loaded.iter().filter(|header| header.p_filesz > 0) {
            segments.push((header.p_vaddr, file.segment_data(header).map_err(damaged)?));
        }
        if segments.is_empty() {
            return Err("holds nothing to load".into());
        }
        let start = loaded.iter().map(|header| header.p_vaddr).min().unwrap_or_default();
        let ends =
            loaded.iter().map(|s| (s.p_vaddr - start).saturating_add(s.p_memsz.max(s.p_filesz)));
        let size = ends.max().unwrap_or_default();
        Ok(Self { start, entry: file.ehdr.e_entry, size, segments })
    }

    /// Checks that it is linked and entered where a TEE or a PAL starts.
    pub fn check_is_tee(&self) -> Result<(), String> {
        for (how, address) in [("linked", self.start), ("entered", self.entry)] {
            if address != MEMORY {
                return Err(format!("is {how} at {address:#x}, and a TEE starts at {MEMORY:#x}"));
            }
        }
        Ok(())
    }

    /// The memory from `start` to the last byte that the file sets.
    pub fn flatten(&self) -> Result<Vec<u8>, String> {
        if self.size > MAX_SIZE {
            return Err(format!("spreads over more than {} GiB of memory", MAX_SIZE >> 30));
        }
        let offset = |address: u64| (address - self.start) as usize;
        let ends = self.segments.iter().map(|(address, data)| offset(*address) + data.len());
        let mut flat = vec![0; ends.max().unwrap_or_default()];
        for (address, data) in &self.segments {
            flat[offset(*address)..][..data.len()].copy_from_slice(data);
        }
        Ok(flat)
    }
}

/// Whether `bytes` start as an ELF file does.
pub fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(&ELFMAGIC)
}
