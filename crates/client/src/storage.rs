//! Keeps a counter that lasts from being raised for a file that does not.

use std::fs;
use std::path::{self, Path};

use crate::{Error, Result};

/// The loader gives Linux this argument if the device has a secret and counters that last.
const STATE_DISK: &str = "state.disk=";
const RAM_FILE_SYSTEMS: [u32; 2] = [libc::TMPFS_MAGIC as u32, 0x8584_58f6]; // and ramfs

/// Whether what is stored in `folder`, which need not exist yet, goes at power-off.
pub fn is_in_ram(folder: &Path) -> bool {
    let folder = path::absolute(folder).unwrap_or_default();
    let found = folder.ancestors().find_map(|above| rustix::fs::statfs(above).ok());
    found.is_some_and(|found| RAM_FILE_SYSTEMS.contains(&(found.f_type as u32)))
}

pub(crate) fn check(command_line: &Path, folder: &Path) -> Result<()> {
    if !is_in_ram(folder) {
        return Ok(());
    }
    let words = fs::read(command_line).map_err(|error| Error::from_io(command_line, error))?;
    if words.split(u8::is_ascii_whitespace).any(|word| word.starts_with(STATE_DISK.as_bytes())) {
        return Err(Error::StorageInRam { folder: folder.into() });
    }
    Ok(())
}
