//! Writes a bundle.

use crate::format::{
    ANCHOR, ANY_ADDRESS, Anchor, END_MARK, Envelope, HAS_DEVICES, Header, LinuxEntry, MAGIC,
    SMALL_PAGES, Signature, TeeFields, VERSION,
};
use crate::image_header::ImageHeader;
use crate::isolated::INITRD_ALIGNMENT;
use crate::part::{Digests, count_parts};
use crate::{Contents, Digest, Error, Layout, SigningKey, parts, pe_header, sha256};
use alloc::vec::Vec;
use lull_abi::{BLOCK, Name, PAGE, Region};
use zerocopy::{FromBytes, IntoBytes};

/// As [`write_signed`], with the development key.
pub fn write(loader: &[u8], contents: &Contents) -> Result<Vec<u8>, Error> {
    write_signed(loader, contents, &SigningKey::development())
}

/// Joins a flat `loader` and `contents` into one bootable image, whose loader trusts only `key`.
pub fn write_signed(
    loader: &[u8],
    contents: &Contents,
    key: &SigningKey,
) -> Result<Vec<u8>, Error> {
    contents.check()?;
    let mut image = ImageHeader::read(loader).ok_or(Error::Damaged("loader"))?;
    let kernel_offset = ImageHeader::read(contents.kernel).map_or(0, |kernel| kernel.text_offset);

    // The loader's own header covers its stack and heap, which the file must leave free.
    let mut file = loader.to_vec();
    let table_start = image.image_size.max(loader.len() as u64).next_multiple_of(PAGE) as usize;
    let has_devices = !contents.devices.is_empty();
    let devices = if has_devices { contents.devices.to_bytes() } else { Vec::new() };
    let linuxes = || contents.tees.iter().filter_map(|tee| tee.linux);
    let part_count = count_parts(&contents.tees);
    let table_size = size_of::<Header>()
        + size_of::<Envelope>()
        + contents.tees.len() * size_of::<TeeFields>()
        + linuxes().count() * size_of::<LinuxEntry>()
        + devices.len()
        + part_count * size_of::<Digest>();
    file.resize(table_start + table_size + size_of::<Signature>(), 0);
    let anchor = set_anchor(&mut file, key).ok_or(Error::Damaged("loader"))?;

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
    let manifest = append(&mut file, contents.manifest, 1);
    let initrd = append(&mut file, contents.initrd, INITRD_ALIGNMENT);
    if contents.holds_linux() {
        file.resize(file.len().next_multiple_of(BLOCK as usize) + kernel_offset as usize, 0);
    }
    let kernel = append(&mut file, contents.kernel, 1);
    let file_size = (file.len() + END_MARK.len()).next_multiple_of(pe_header::FILE_ALIGNMENT);
    file.resize(file_size - END_MARK.len(), 0);
    file.extend(END_MARK);

    let entries: Vec<TeeFields> = (contents.tees.iter().zip(images))
        .map(|(tee, image)| TeeFields {
            name: Name::new(tee.name).unwrap_or_default(),
            kind: tee.kind as u16,
            role: tee.role as u16,
            watchdog_ms: tee.watchdog_ms.unwrap_or(0),
            memory: tee.memory,
            address: tee.address.unwrap_or(ANY_ADDRESS),
            callers: tee.callers,
            shared_memory: tee.shared_memory.unwrap_or(0),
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

    image.image_size = Layout::new(&header, contents.kernel)?.device_tree.end();
    image.table_offset = table_start as u64;
    file[..size_of::<ImageHeader>()].copy_from_slice(image.as_bytes());
    if image.pe_offset != 0 {
        pe_header::cover(&mut file, image.pe_offset as usize, image.image_size)
            .ok_or(Error::Damaged("loader"))?;
    }

    let envelope = Envelope {
        table_size: table_size as u32,
        part_count: part_count as u32,
        security_version: contents.security_version,
        anchor,
        table_offset: image.table_offset,
        image_size: image.image_size,
        file_size: file_size as u64,
        manifest,
    };
    let records = [entries.as_bytes(), linux_entries.as_bytes(), &devices].concat();
    let table = [header.as_bytes(), envelope.as_bytes(), &records].concat();
    sign(&mut file, table_start, table, key)?;
    Ok(file)
}

fn set_anchor(file: &mut [u8], key: &SigningKey) -> Option<Anchor> {
    let place = file.get_mut(ANCHOR..)?;
    let anchor = Anchor { signer: key.public_key(), ..Anchor::read_from_prefix(place).ok()?.0 };
    anchor.write_to_prefix(place).ok()?;
    Some(anchor)
}

/// Stores `table` at `start`, followed by the digests of the parts that it names and a signature.
fn sign(file: &mut [u8], start: usize, mut table: Vec<u8>, key: &SigningKey) -> Result<(), Error> {
    file[start..][..table.len()].copy_from_slice(&table);
    let mut digests = Digests::new(file, sha256);
    for (_, range) in parts(file)? {
        table.extend(digests.of(range).ok_or(Error::Damaged("loader"))?);
    }
    table.extend(key.sign(&table));
    file[start..][..table.len()].copy_from_slice(&table);
    Ok(())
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
