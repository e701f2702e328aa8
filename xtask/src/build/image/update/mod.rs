//! Puts an image's system on a card. Neither the image's secret nor its data ever go with it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use lull_abi::{MIB, Region};
use lull_keys::device_file::{self, DeviceFile};
use mbrman::MBRHeader;
use miette::{Result, bail};
use rustix::fs::{Advice, fadvise};

use crate::build::image::card::{self, Card, SPARE_COPY};
use crate::build::image::fat::SECTOR;
use crate::build::image::rpi4::PARTITION_START;
use crate::host::files::FileContext;
use crate::host::progress;

/// Pieces for a card, each with its offset. A write that stops anywhere among them loses nothing
/// that the card was to keep, and can be run again.
pub struct Writes(Vec<(File, u64)>);

impl Writes {
    /// An image that has no secret and no data partition, as it is.
    pub(crate) fn whole(image: File) -> Self {
        Self(vec![(image, 0)])
    }

    /// Makes a new device of a card, with the empty data partition in the file `data`.
    pub(crate) fn new_device(image: &Card, data: File) -> Result<Self> {
        let (layout, device) = (image.layout, card::new_device(false)?);
        let pieces = || -> io::Result<_> {
            Ok(vec![
                // It is no device until all is there.
                (piece(&vec![0; PARTITION_START as usize])?, 0),
                (boot_partition(image, &device)?, layout.boot.start),
                (data, layout.data.start),
                (piece(&layout.to_bytes())?, 0),
            ])
        };
        pieces().map(Self).cannot("copy", &image.path)
    }

    /// Replaces the boot partition of `card`, which is `device`.
    pub fn update(image: &Card, card: &Card, device: &DeviceFile) -> Result<Self> {
        let mut table = MBRHeader::read_from(&mut &card.file).cannot("read", &card.path)?;
        let others = table.iter().filter(|(number, entry)| *number != 1 && entry.is_used());
        let others = others.map(|(_, entry)| {
            Region::new(u64::from(entry.starting_lba) * SECTOR, u64::from(entry.sectors) * SECTOR)
        });
        let boot = find_room(image.layout.boot.size, &others.collect::<Vec<_>>());
        table.partition_1.starting_lba =
            (boot.start / SECTOR).try_into().cannot("extend", &card.path)?;
        table.partition_1.sectors = (boot.size / SECTOR) as u32;
        let mut first_sector = io::Cursor::new(Vec::new());
        table.write_into(&mut first_sector).cannot("partition", &card.path)?;

        let pieces = || -> io::Result<_> {
            Ok(vec![
                (piece(&device.to_bytes())?, SPARE_COPY),
                (boot_partition(image, device)?, boot.start),
                (piece(first_sector.get_ref())?, 0),
                (piece(&[0; device_file::SIZE])?, SPARE_COPY),
            ])
        };
        pieces().map(Self).cannot("copy", &image.path)
    }

    /// The least that the card must hold.
    pub fn end(&self) -> u64 {
        let size = |piece: &File| piece.metadata().map_or(0, |found| found.len());
        self.0.iter().map(|(piece, offset)| offset + size(piece)).max().unwrap_or(0)
    }

    /// Writes each piece and reads it back before it starts on the next.
    pub fn apply(&self, card: &File, path: &Path) -> Result<()> {
        let _step = progress::step("Writing the card and reading it back");
        for (piece, start) in &self.0 {
            write(piece, card, *start).cannot("write", path)?;
            let difference = super::compare::first_difference(piece, card, *start);
            if let Some(offset) = difference.cannot("read back", path)? {
                bail!(
                    help = "try another card or reader",
                    "{path:?} did not keep what was written: it differs at byte {offset}"
                );
            }
        }
        Ok(())
    }
}

/// The boot partition goes first, unless it has outgrown the room before the `others`.
fn find_room(size: u64, others: &[Region]) -> Region {
    let usual = Region::new(PARTITION_START, size);
    let last = others.iter().map(|other| other.end()).max().unwrap_or(0);
    let is_taken = others.iter().any(|other| other.overlaps(usual));
    if is_taken { Region::new(last.next_multiple_of(MIB), size) } else { usual }
}

fn piece(bytes: &[u8]) -> io::Result<File> {
    let file = tempfile::tempfile()?;
    file.write_all_at(bytes, 0).map(|()| file)
}

/// A copy of the image's, with `device` in it.
fn boot_partition(image: &Card, device: &DeviceFile) -> io::Result<File> {
    let (mut source, mut copy, place) = (&image.file, tempfile::tempfile()?, image.layout.boot);
    source.seek(SeekFrom::Start(place.start))?;
    io::copy(&mut source.take(place.size), &mut copy)?;
    card::store_device(&copy, Region::new(0, place.size), device).map(|()| copy)
}

fn write(mut piece: &File, mut card: &File, start: u64) -> io::Result<()> {
    piece.rewind()?;
    card.seek(SeekFrom::Start(start))?;
    io::copy(&mut piece, &mut card)?;
    card.sync_all()?;
    // Otherwise reading back would get Linux's copy, and not the card's.
    Ok(fadvise(card, 0, None, Advice::DontNeed)?)
}

#[cfg(test)]
mod tests;
