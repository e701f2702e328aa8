//! Writes a bundle.

use crate::format::{
    ANY_ADDRESS, HAS_DEVICES, Header, LinuxEntry, MAGIC, SMALL_PAGES, TeeEntry, VERSION,
};
use crate::image_header::ImageHeader;
use crate::isolated::INITRD_ALIGNMENT;
use crate::{Contents, Error, Layout, pe_header};
use alloc::vec::Vec;
use lull_abi::{BLOCK, Name, PAGE, Region};
use zerocopy::IntoBytes;

/// Joins a flat `loader` and `contents` into one bootable image.
pub fn write(loader: &[u8], contents: &Contents) -> Result<Vec<u8>, Error> {
    contents.check()?;
    let mut image = ImageHeader::read(loader).ok_or(Error::Damaged("loader"))?;
    let kernel_header = ImageHeader::read(contents.kernel).ok_or(Error::NotAKernel)?;

    // The loader's own header covers its stack and heap, which the file must leave free.
    let mut file = loader.to_vec();
    let table_start = image.image_size.max(loader.len() as u64).next_multiple_of(PAGE) as usize;
    let has_devices = !contents.devices.is_empty();
    let devices = if has_devices { contents.devices.to_bytes() } else { Vec::new() };
    let linuxes = || contents.tees.iter().filter_map(|tee| tee.linux);
    let table_size = size_of::<Header>()
        + contents.tees.len() * size_of::<TeeEntry>()
        + linuxes().count() * size_of::<LinuxEntry>()
        + devices.len();
    file.resize(table_start + table_size, 0);

    let runtime = append(&mut file, contents.runtime, PAGE);
    let images = append_images(&mut file, contents);
    let linux_entries: Vec<LinuxEntry> = linuxes()
        .map(|linux| LinuxEntry {
            initrd: append(&mut file, linux.initrd, PAGE),
            cmdline: append(&mut file, linux.cmdline.as_bytes(), 1),
            cores: linux.cores.into(),
        })
        .collect();
    let cmdline = append(&mut file, contents.cmdline.as_bytes(), 1);
    let initrd = append(&mut file, contents.initrd, INITRD_ALIGNMENT);
    file.resize(
        file.len().next_multiple_of(BLOCK as usize) + kernel_header.text_offset as usize,
        0,
    );
    let kernel = append(&mut file, contents.kernel, 1);

    let entries: Vec<TeeEntry> = (contents.tees.iter().zip(images))
        .map(|(tee, image)| TeeEntry {
            name: Name::new(tee.name).unwrap_or_default(),
            kind: tee.kind as u16,
            role: tee.role as u16,
            watchdog_ms: tee.watchdog_ms,
            memory: tee.memory,
            address: tee.address.unwrap_or(ANY_ADDRESS),
            callers: tee.callers,
            shared_memory: tee.shared_memory,
            image: image.unwrap_or(kernel),
        })
        .collect();
    let header = Header {
        magic: MAGIC,
        version: VERSION,
        tee_count: entries.len() as u16,
        flags: if contents.small_pages { SMALL_PAGES } else { 0 }
            | if has_devices { HAS_DEVICES } else { 0 },
        runtime,
        cmdline,
        initrd,
        kernel,
    };
    file[table_start..][..table_size].copy_from_slice(
        &[header.as_bytes(), entries.as_bytes(), linux_entries.as_bytes(), &devices].concat(),
    );

    image.image_size = Layout::new(&header, contents.kernel)?.device_tree.end();
    image.table_offset = table_start as u64;
    file[..size_of::<ImageHeader>()].copy_from_slice(image.as_bytes());
    if image.pe_offset != 0 {
        file.resize(file.len().next_multiple_of(pe_header::FILE_ALIGNMENT), 0);
        pe_header::cover(&mut file, image.pe_offset as usize, image.image_size)
            .ok_or(Error::Damaged("loader"))?;
    }
    Ok(file)
}

/// Stores each kernel once. `None` stands for the main Linux's, which comes later.
fn append_images(file: &mut Vec<u8>, contents: &Contents) -> Vec<Option<Region>> {
    let mut ranges: Vec<Option<Region>> = Vec::new();
    for (index, tee) in contents.tees.iter().enumerate() {
        ranges.push(match tee.first_with_its_kernel(&contents.tees[..index]) {
            Some(earlier) => ranges[earlier],
            None if tee.linux.is_some() && tee.image == contents.kernel => None,
            None => Some(append(file, tee.image, PAGE)),
        });
    }
    ranges
}

fn append(file: &mut Vec<u8>, part: &[u8], alignment: u64) -> Region {
    let start = (file.len() as u64).next_multiple_of(alignment);
    file.resize(start as usize, 0);
    file.extend_from_slice(part);
    Region::new(start, part.len() as u64)
}
