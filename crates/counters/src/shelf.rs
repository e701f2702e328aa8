//! A few files in two sectors of NOR flash, for what a TEE needs before Linux has a disk.
//!
//! The sectors take turns to hold a log of files. Of those with one ID, the last counts. A power cut
//! may leave the log's end reading now this way and now that, so each first use moves the files to
//! the other sector, whose header is written last. The header with the higher generation counts.
//!
//! Numbers are little-endian, and each part is padded with zeros to a multiple of 8 bytes.
//!
//! | Part | Holds |
//! |---|---|
//! | The header | `Lull shelf`, a NUL, the format (1 byte: 1), the generation (8), and the CRC-32 of those |
//! | A file | Its ID (32), its length (4), the CRC-32 of those and of its bytes, then its bytes |

use crate::{Flash, FlashError, Id};
use alloc::collections::BTreeMap;
use alloc::{vec, vec::Vec};

const MAGIC: &[u8; 11] = b"Lull shelf\0";
const VERSION: u8 = 1;
const HEADER_SIZE: usize = 24;
const LABEL_SIZE: usize = 40;
const CHECK_SIZE: usize = size_of::<u32>();

type Files = BTreeMap<Id, Vec<u8>>;

/// Why the shelf cannot be used.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum ShelfError {
    #[error("the shelf has format {0}, and this Lull reads format {VERSION}")]
    Version(u8),
    #[error("the shelf has no room for the file")]
    Full,
    #[error(transparent)]
    Flash(#[from] FlashError),
}

/// The shelf of a device. Only one of these may be using its flash.
#[derive(Debug)]
pub struct Shelf<F> {
    flash: F,
    /// The rest of the sector that this has erased and filled, if no write has failed since.
    blank: Option<core::ops::Range<usize>>,
}

impl<F: Flash> Shelf<F> {
    /// It touches nothing yet.
    pub fn new(flash: F) -> Self {
        Self { flash, blank: None }
    }

    /// The file `id`. No later read gives an older one.
    pub fn read(&mut self, id: &Id) -> Result<Option<Vec<u8>>, ShelfError> {
        let log = self.find_log()?;
        let mut files = self.files(log);
        if self.blank.is_none() && !files.is_empty() {
            self.rewrite(log, &files)?;
        }
        Ok(files.remove(id))
    }

    /// Replaces the file `id`. To make room, it drops those that nobody can ask for again.
    pub fn write(
        &mut self,
        id: &Id,
        file: &[u8],
        is_dead: impl Fn(&Id) -> bool,
    ) -> Result<(), ShelfError> {
        match self.blank.take() {
            Some(blank) if room_for(file) <= blank.len() => {
                self.blank = Some(self.append(blank.start, id, file)?..blank.end);
                Ok(())
            }
            _ => {
                let log = self.find_log()?;
                let mut files = self.files(log);
                files.retain(|id, _| !is_dead(id));
                files.insert(*id, file.into());
                self.rewrite(log, &files)
            }
        }
    }

    fn find_log(&mut self) -> Result<Option<Log>, ShelfError> {
        let mut newest = None;
        for start in [0, self.flash.sector_size()] {
            let mut header = [0; HEADER_SIZE];
            self.flash.read(start, &mut header);
            let (body, check) = header.split_at(HEADER_SIZE - CHECK_SIZE);
            match body.strip_prefix(MAGIC).filter(|_| check == check_of(body, &[])) {
                Some([VERSION, generation @ ..]) => {
                    let generation = u64::from_le_bytes(generation.try_into().unwrap_or_default());
                    newest = newest.max(Some(Log { generation, start }));
                }
                Some([other, ..]) => return Err(ShelfError::Version(*other)),
                _ => {}
            }
        }
        Ok(newest)
    }

    /// Reads up to the first file that is not whole.
    fn files(&mut self, log: Option<Log>) -> Files {
        let mut files = Files::new();
        let Some(Log { start, .. }) = log else { return files };
        let (mut offset, end) = (start + HEADER_SIZE, start + self.flash.sector_size());
        while let Some((id, file)) = self.file_at(offset, end) {
            offset += room_for(&file);
            files.insert(id, file);
        }
        files
    }

    fn file_at(&mut self, offset: usize, end: usize) -> Option<(Id, Vec<u8>)> {
        let (room, mut label) = (end.checked_sub(offset + LABEL_SIZE)?, [0; LABEL_SIZE]);
        self.flash.read(offset, &mut label);
        let (body, check) = label.split_at(LABEL_SIZE - CHECK_SIZE);
        let length = Some(u32::from_le_bytes(*body.last_chunk()?) as usize);
        let length = length.filter(|length| *length <= room)?;
        let mut file = vec![0; length.next_multiple_of(8)];
        self.flash.read(offset + LABEL_SIZE, &mut file);
        file.truncate(length);
        (check == check_of(body, &file)).then_some((*body.first_chunk()?, file))
    }

    /// Starts a log of `files` in the sector that does not hold `old`.
    fn rewrite(&mut self, old: Option<Log>, files: &Files) -> Result<(), ShelfError> {
        let size = self.flash.sector_size();
        if HEADER_SIZE + files.values().map(|file| room_for(file)).sum::<usize>() > size {
            return Err(ShelfError::Full);
        }
        let mut new = Log { generation: 1, start: 0 };
        if let Some(old) = old {
            // It may be barely written, and is about to be the only one.
            self.flash.program(old.start, &old.header())?;
            new = Log { generation: old.generation.saturating_add(1), start: size - old.start };
        }
        self.flash.erase(new.start)?;
        let mut files = files.iter();
        let end =
            files.try_fold(new.start + HEADER_SIZE, |at, (id, it)| self.append(at, id, it))?;
        self.program(new.start, &new.header())?;
        self.blank = Some(end..new.start + size);
        Ok(())
    }

    /// Returns where the next file goes.
    fn append(&mut self, offset: usize, id: &Id, file: &[u8]) -> Result<usize, FlashError> {
        let label = [&id[..], &(file.len() as u32).to_le_bytes()].concat();
        let mut bytes = [&label[..], &check_of(&label, file), file].concat();
        bytes.resize(room_for(file), 0);
        self.program(offset, &bytes).map(|()| offset + bytes.len())
    }

    fn program(&mut self, offset: usize, bytes: &[u8]) -> Result<(), FlashError> {
        self.flash.program(offset, bytes)?;
        let mut kept = vec![0; bytes.len()];
        self.flash.read(offset, &mut kept);
        if kept == bytes { Ok(()) } else { Err(FlashError::Worn { offset }) }
    }
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
struct Log {
    generation: u64,
    start: usize,
}

impl Log {
    fn header(self) -> Vec<u8> {
        let body = [&MAGIC[..], &[VERSION], &self.generation.to_le_bytes()].concat();
        [&body[..], &check_of(&body, &[])].concat()
    }
}

fn room_for(file: &[u8]) -> usize {
    LABEL_SIZE + file.len().next_multiple_of(8)
}

fn check_of(first: &[u8], second: &[u8]) -> [u8; CHECK_SIZE] {
    let mut check = crc32fast::Hasher::new();
    check.update(first);
    check.update(second);
    check.finalize().to_le_bytes()
}
