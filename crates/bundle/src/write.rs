//! Writes a bundle.

use crate::format::{ANCHOR, ANY_ADDRESS, Anchor, END_MARK, Envelope, HAS_DEVICES, Header};
use crate::format::{LinuxEntry, MAGIC, MANUAL_CONFIRMATION, Release, SMALL_PAGES};
use crate::format::{Signature, TeeFields, VERSION};
use crate::image_header::ImageHeader;
use crate::isolated::INITRD_ALIGNMENT;
use crate::part::{Digests, count_parts};
use crate::table::Table;
use crate::{Authority, Contents, Digest, Error, Layout, SigningKey, parts, pe_header, sha256};
use alloc::vec::Vec;
use lull_abi::{BLOCK, Name, PAGE, Region};
use zerocopy::{FromBytes, FromZeros, IntoBytes};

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
    let mut file = write_unsigned(loader, contents)?;
    let (table, signature) = to_sign(&mut file, &Authority::Owner(key.public_key()))?;
    *signature = key.sign(table);
    Ok(file)
}

/// Makes the bundle `file` that of `authority`. Returns what its key must sign, and where that goes.
pub fn to_sign<'a>(
    file: &'a mut [u8],
    authority: &Authority,
) -> Result<(&'a [u8], &'a mut Signature), Error> {
    const DAMAGED: Error = Error::Damaged("table");
    let Table { header, mut envelope, .. } = Table::read(file)?;
    if header.version != VERSION {
        return Err(Error::TooOldToSign);
    }
    envelope.anchor.signer = authority.owner();
    let anchor = file.get_mut(ANCHOR..).and_then(|it| envelope.anchor.write_to_prefix(it).ok());
    anchor.ok_or(Error::Damaged("loader"))?;

    let start = crate::table_offset(file)? as usize;
    let records = &mut file[start + size_of::<Header>()..];
    let (place, rest) = records.split_at_mut(size_of::<Envelope>());
    place.copy_from_slice(envelope.as_bytes());
    let (mut release, _) = Release::read_from_prefix(rest).map_err(|_| DAMAGED)?;
    (release.serial, release.key, release.certificate) = match authority {
        Authority::Owner(_) => (0, [0; _], [0; _]),
        Authority::Certified(it) => (it.serial.get(), it.key, it.signature),
    };
    release.write_to_prefix(rest).map_err(|_| DAMAGED)?;
    Table::read(file)?;
    let (table, rest) = file[start..].split_at_mut(envelope.table_size as usize);
    Ok((table, rest.first_chunk_mut().ok_or(DAMAGED)?))
}

/// A bundle that has no owner yet, and boots nowhere.
pub fn write_unsigned(loader: &[u8], contents: &Contents) -> Result<Vec<u8>, Error> {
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
        + size_of::<Release>()
        + contents.tees.len() * size_of::<TeeFields>()
        + linuxes().count() * size_of::<LinuxEntry>()
        + devices.len()
        + part_count * size_of::<Digest>();
    file.resize(table_start + table_size + size_of::<Signature>(), 0);
    let anchor = clear_anchor(&mut file).ok_or(Error::Damaged("loader"))?;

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
            | if has_devices { HAS_DEVICES } else { 0 }
            | if contents.trial.is_manual { MANUAL_CONFIRMATION } else { 0 },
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
    let release = Release {
        board: contents.board.and_then(Name::new).unwrap_or_default(),
        trial_seconds: contents.trial.seconds,
        ..Release::new_zeroed()
    };
    let table = [header.as_bytes(), envelope.as_bytes(), release.as_bytes(), &records].concat();
    store_table(&mut file, table_start, table)?;
    Ok(file)
}

fn clear_anchor(file: &mut [u8]) -> Option<Anchor> {
    let place = file.get_mut(ANCHOR..)?;
    let anchor = Anchor { signer: [0; _], ..Anchor::read_from_prefix(place).ok()?.0 };
    anchor.write_to_prefix(place).ok()?;
    Some(anchor)
}

/// Stores `table` at `start`, followed by the digests of the parts that it names.
fn store_table(file: &mut [u8], start: usize, mut table: Vec<u8>) -> Result<(), Error> {
    file[start..][..table.len()].copy_from_slice(&table);
    let mut digests = Digests::new(file, sha256);
    for (_, range) in parts(file)? {
        table.extend(digests.of(range).ok_or(Error::Damaged("loader"))?);
    }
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
