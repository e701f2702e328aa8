//! The file that the main Linux keeps for a VM. Only the VM can read or make what is in it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use lull_durable::{Locked, RenameFlags};
use lull_sandbox_protocol::control::MAX_FILE;
use lull_sandbox_protocol::stored::{FILE, PLAIN, header};

use crate::create_private_folder;
use crate::limit::Limit;

/// A pairing takes two.
const WRITES_PER_REQUEST: u32 = 2;
const MAX_CREDIT: u32 = 128;

pub struct Store {
    folder: PathBuf,
    /// What the VM takes to be there. Nothing else is ever replaced.
    known: Option<Found>,
    waiting: Option<Vec<u8>>,
    /// Writes that users' requests have earned, and that need not wait for the limit.
    credit: u32,
    /// Spares the disk what a VM writes unasked.
    limit: Limit,
}

#[derive(PartialEq)]
struct Found {
    /// Once `/var/lib` is unmounted at power-off, the same path leads to RAM.
    file_system: Option<u64>,
    /// Empty if there is no file.
    bytes: Vec<u8>,
}

impl Store {
    pub fn new(folder: PathBuf) -> Self {
        let limit = Limit::new(16, Duration::from_secs(10));
        Self { folder, known: None, waiting: None, credit: 0, limit }
    }

    /// Reads the file for a new session.
    pub fn read(&mut self) -> Result<Vec<u8>, String> {
        self.known = None;
        let found = self.find().map_err(|cause| cause.to_string())?;
        Ok(self.known.insert(found).bytes.clone())
    }

    pub fn expect_a_users_change(&mut self) {
        self.credit = MAX_CREDIT.min(self.credit + WRITES_PER_REQUEST);
    }

    /// Leaves `bytes` for [`Self::save`].
    pub fn replace(&mut self, bytes: Vec<u8>) {
        self.waiting = Some(bytes);
    }

    /// Drops what waits to be written. Nobody has been told that it was stored.
    pub fn cancel(&mut self) {
        self.waiting = None;
    }

    /// When [`Self::save`] will have work.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let delay = if self.credit > 0 { Duration::ZERO } else { self.limit.wait(now) };
        self.waiting.as_ref().map(|_| now + delay)
    }

    /// Writes what waits, if its time has come, and says whether it is now durable.
    pub fn save(&mut self, now: Instant) -> Option<Result<(), String>> {
        self.waiting.as_ref()?;
        match self.credit.checked_sub(1) {
            Some(left) => self.credit = left,
            None if self.limit.allows(now) => {}
            None => return None,
        }
        let (bytes, path) = (self.waiting.take()?, self.folder.join(FILE));
        Some(self.write(bytes).map_err(|cause| format!("cannot write {}: {cause}", path.display())))
    }

    fn find(&self) -> io::Result<Found> {
        let mut bytes = Vec::new();
        let file = File::open(self.folder.join(FILE));
        match file.and_then(|file| file.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes)) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            Ok(size) if size > MAX_FILE => return Err(ErrorKind::FileTooLarge.into()),
            _ => {}
        }
        let nearest = self.folder.ancestors().find_map(|folder| folder.metadata().ok());
        Ok(Found { file_system: nearest.map(|folder| folder.dev()), bytes })
    }

    /// A power cut leaves the old file or the new one.
    fn write(&mut self, bytes: Vec<u8>) -> io::Result<()> {
        let old = self.find()?;
        if self.known.as_ref() != Some(&old) {
            return Err(io::Error::other(
                "it or its disk has changed since the VM read it; use `lullctl restart` on the VM",
            ));
        }
        create_private_folder(&self.folder)?;
        let folder = Locked::open(&self.folder)?;
        let path = self.folder.join(FILE);
        let is_plain = old.bytes.starts_with(&header(PLAIN));
        let plain = is_plain.then(|| File::options().write(true).open(&path)).transpose()?;

        let stored = folder.store(FILE, &bytes, RenameFlags::empty());
        // Only the folder's sync may have failed, and then the file is the new one.
        if self.find().is_ok_and(|found| found.bytes == bytes) {
            self.known = Some(Found { bytes, ..old });
        }
        stored?;
        // The new file is in place whatever comes of this.
        let _ = plain.map(erase);
        // What a power cut left of a write in the plain format.
        let _ = fs::remove_file(path.with_extension("new"));
        Ok(())
    }
}

/// Zeroes a file's blocks before the disk gets them back, unless a backup links to them.
fn erase(mut file: File) -> io::Result<()> {
    let metadata = file.metadata()?;
    if metadata.nlink() == 0 {
        file.write_all(&vec![0; metadata.len() as usize])?;
    }
    file.sync_data()
}

#[cfg(test)]
mod tests;
