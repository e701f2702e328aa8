//! The data that the main Linux keeps for a VM, without looking into it.
//!
//! The file holds `LULLDATA`, a 32-bit version and the data's CRC-32, both little-endian, and
//! then the data.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use lull_sandbox_protocol::control::MAX_STORED;

use crate::limit::Limit;
use crate::log::Log;
use crate::{Context, Result, create_private_folder};

const MAGIC: &[u8; 8] = b"LULLDATA";
const VERSION: u32 = 1;
const HEADER_SIZE: usize = 16;
const FILE: &str = "data";

pub struct Store {
    folder: PathBuf,
    data: Vec<u8>,
    is_saved: bool,
    /// Spares the disk. The newest data waits in memory, where the next generation finds it too.
    limit: Limit,
}

impl Store {
    /// Reads what `folder` holds. A damaged file is set aside, so that the VM still starts.
    pub fn open(folder: PathBuf, log: &Log) -> Result<Self> {
        let path = folder.join(FILE);
        let mut bytes = Vec::new();
        let most = (HEADER_SIZE + MAX_STORED + 1) as u64;
        let data = match File::open(&path).and_then(|file| file.take(most).read_to_end(&mut bytes))
        {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Some(&[][..])),
            Err(error) => Err(error.to_string()),
            Ok(_) => parse(&bytes),
        };
        let data = data.cannot(format_args!("read {}", path.display()))?.unwrap_or_else(|| {
            let aside = path.with_extension("damaged");
            log.write(format_args!("the stored data is damaged; moving it to {}", aside.display()));
            let _ = fs::rename(&path, aside);
            &[]
        });
        let limit = Limit::new(16, Duration::from_secs(10));
        Ok(Self { folder, data: data.to_vec(), is_saved: true, limit })
    }

    pub fn data(&self) -> &[u8] {
        &self.data
    }

    pub fn replace(&mut self, data: Vec<u8>) {
        self.is_saved &= data == self.data;
        self.data = data;
    }

    /// When [`Self::save`] will have work.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        (!self.is_saved).then(|| now + self.limit.wait(now))
    }

    /// Writes new data to the disk, if the limit allows. After a failure it tries again.
    pub fn save(&mut self, now: Instant, log: &Log) {
        if !self.is_saved && self.limit.allows(now) {
            match self.write() {
                Ok(()) => self.is_saved = true,
                Err(error) => {
                    log.complain(format_args!(
                        "cannot write to {}: {error}",
                        self.folder.display()
                    ));
                }
            }
        }
    }

    /// A power cut leaves the old file or the new one.
    fn write(&self) -> io::Result<()> {
        create_private_folder(&self.folder)?;
        let path = self.folder.join(FILE);
        let new = path.with_extension("new");
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&new)?;
        let sum = crc32fast::hash(&self.data);
        file.write_all(
            &[&MAGIC[..], &VERSION.to_le_bytes(), &sum.to_le_bytes(), &self.data].concat(),
        )?;
        file.sync_all()?;
        fs::rename(new, path)?;
        File::open(&self.folder)?.sync_all()
    }
}

/// A file's data, or nothing if it is damaged.
fn parse(bytes: &[u8]) -> std::result::Result<Option<&[u8]>, String> {
    let fields = || {
        let (version, rest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
        let (sum, data) = rest.split_first_chunk()?;
        Some((u32::from_le_bytes(*version), u32::from_le_bytes(*sum), data))
    };
    match fields() {
        Some((VERSION, sum, data)) if data.len() <= MAX_STORED && sum == crc32fast::hash(data) => {
            Ok(Some(data))
        }
        Some((VERSION, ..)) | None => Ok(None),
        Some((other, ..)) => Err(format!(
            "it has version {other}, and this release reads {VERSION}; use a newer one, or delete it"
        )),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    /// Holds `a network`.
    const VERSION_1: &[u8] = b"LULLDATA\x01\0\0\0\xdd\xbb\x8f\xa9a network";

    fn open(root: &tempfile::TempDir) -> (Result<Store>, Log, PathBuf) {
        let log = Log::new(root.path().join("log"));
        (Store::open(root.path().join("vm"), &log), log, root.path().join("vm/data"))
    }

    fn open_with(root: &tempfile::TempDir, bytes: &[u8]) -> Result<Store> {
        fs::create_dir_all(root.path().join("vm")).unwrap();
        fs::write(root.path().join("vm/data"), bytes).unwrap();
        open(root).0
    }

    #[test]
    fn writes_and_reads_version_1_for_root_alone() {
        let root = tempfile::tempdir().unwrap();
        let (Ok(mut store), log, path) = open(&root) else { panic!() };
        assert_eq!(store.data(), b"");
        store.replace(b"a network".to_vec());
        store.save(Instant::now(), &log);
        assert_eq!(fs::read(&path).unwrap(), VERSION_1);
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(open(&root).0.unwrap().data(), b"a network");
    }

    #[test]
    fn a_flood_is_cut_to_a_few_writes_and_the_last_data_arrives() {
        let root = tempfile::tempdir().unwrap();
        let (Ok(mut store), log, _) = open(&root) else { panic!() };
        let now = Instant::now();
        for number in 1..=200 {
            store.replace(vec![number]);
            store.save(now, &log);
        }
        assert_eq!(open(&root).0.unwrap().data(), [16]);
        store.save(store.deadline(now).unwrap(), &log);
        assert_eq!(open(&root).0.unwrap().data(), [200]);
        store.replace(vec![200]);
        assert_eq!(store.deadline(now), None);
    }

    #[test]
    fn a_damaged_file_is_set_aside_and_a_newer_one_refused() {
        let root = tempfile::tempdir().unwrap();
        for length in 0..VERSION_1.len() {
            assert_eq!(open_with(&root, &VERSION_1[..length]).unwrap().data(), b"");
            assert_eq!(fs::read(root.path().join("vm/data.damaged")).unwrap().len(), length);
        }
        let refusal = open_with(&root, b"LULLDATA\x02\0\0\0\0\0\0\0").err().unwrap();
        assert!(refusal.to_string().contains("version 2"), "{refusal}");
    }
}
