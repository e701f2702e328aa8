//! The sizes in the loader's PE header, by which UEFI loads the whole bundle.

use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, IntoBytes, KnownLayout, Unaligned};

/// PE wants a file of whole sectors.
pub const FILE_ALIGNMENT: usize = 512;

/// As `header.S` of the loader lays it out.
#[derive(FromBytes, IntoBytes, KnownLayout, Unaligned)]
#[repr(C)]
struct Header {
    before: [u8; 80],
    image_size: U32,
    after: [u8; 180],
    code: Section,
    /// All that follows the loader's code.
    data: Section,
}

#[derive(FromBytes, IntoBytes, KnownLayout, Unaligned)]
#[repr(C)]
struct Section {
    name: [u8; 8],
    memory_size: U32,
    start: U32,
    file_size: U32,
    rest: [u8; 20],
}

/// Makes the header at `offset` cover all of `file`, and ask for `image_size` bytes of memory.
pub fn cover(file: &mut [u8], offset: usize, image_size: u64) -> Option<()> {
    let (file_size, image_size) = (u32::try_from(file.len()).ok()?, image_size.try_into().ok()?);
    let (header, _) = Header::mut_from_prefix(file.get_mut(offset..)?).ok()?;
    let start = header.data.start.get();
    header.image_size.set(image_size);
    header.data.memory_size.set(image_size.checked_sub(start)?);
    header.data.file_size.set(file_size.checked_sub(start)?);
    Some(())
}
