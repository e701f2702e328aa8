//! The header of an arm64 `Image`. Linux starts with one, and so does the loader.

use crate::Error;
use lull_abi::BLOCK;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

const MAGIC: [u8; 4] = *b"ARM\x64";
const BIG_ENDIAN: u64 = 1;
const PAGE_SIZE_SHIFT: u32 = 1;
/// Far above any real image; it keeps sums of sizes from overflowing.
const MAX_SIZE: u64 = 1 << 32;

#[derive(FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct ImageHeader {
    code: [u8; 8],
    /// How far above a 2 MiB boundary the image wants to be.
    pub text_offset: u64,
    /// How much memory it needs from there.
    pub image_size: u64,
    flags: u64,
    /// Reserved by the boot protocol. In a bundle, the offset of the table.
    pub table_offset: u64,
    reserved: [u64; 2],
    magic: [u8; 4],
    /// Where the header for UEFI is; 0 for none.
    pub pe_offset: u32,
}

impl ImageHeader {
    pub fn read(image: &[u8]) -> Option<Self> {
        let (header, _) = Self::read_from_prefix(image).ok()?;
        let usable = header.magic == MAGIC
            && header.flags & BIG_ENDIAN == 0
            && header.text_offset < BLOCK
            && header.image_size <= MAX_SIZE;
        usable.then_some(header)
    }
}

/// Checks that `kernel` is an arm64 `Image`, and returns the memory that it needs.
pub fn kernel_size(kernel: &[u8]) -> Result<u64, Error> {
    match ImageHeader::read(kernel) {
        Some(header) if header.image_size > 0 => Ok(header.image_size.max(kernel.len() as u64)),
        _ => Err(Error::NotAKernel),
    }
}

/// The size of the pages that `kernel` uses, if it says.
pub fn kernel_page_size(kernel: &[u8]) -> Option<u64> {
    let code = (ImageHeader::read(kernel)?.flags >> PAGE_SIZE_SHIFT) & 3;
    (code != 0).then_some(1024 << (2 * code))
}
