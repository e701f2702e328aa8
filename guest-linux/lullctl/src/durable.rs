//! Small files that a power cut leaves whole or absent.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use rustix::fs::{RenameFlags, renameat_with, statfs};

use crate::Failure;

/// Where a file is written before it gets its name. The next one replaces what a cut leaves.
pub const UNFINISHED: &str = ".unfinished";
const RAM_FILE_SYSTEMS: [u32; 2] = [0x0102_1994, 0x8584_58f6]; // tmpfs and ramfs

/// A private folder that no other run is writing to.
pub struct Locked<'a> {
    path: &'a Path,
    handle: File,
}

impl<'a> Locked<'a> {
    /// Creates it if need be.
    pub fn open(path: &'a Path) -> Result<Self, Failure> {
        let handle = create(path).map_err(Failure::file("create", path))?;
        handle.lock().map_err(Failure::file("lock", path))?;
        Ok(Self { path, handle })
    }

    /// Writes the file `name`. `flags` say whether it may replace another.
    pub fn store(&self, name: &str, contents: &[u8], flags: RenameFlags) -> io::Result<()> {
        let unfinished = self.path.join(UNFINISHED);
        let store = || {
            let _ = fs::remove_file(&unfinished);
            let mut file =
                File::options().write(true).create_new(true).mode(0o600).open(&unfinished)?;
            file.write_all(contents)?;
            file.sync_all()?;
            renameat_with(&self.handle, UNFINISHED, &self.handle, name, flags)?;
            self.handle.sync_all()
        };
        store().inspect_err(|_| _ = fs::remove_file(&unfinished))
    }
}

/// A file's contents. Of one that is longer than `limit`, just enough to show that.
pub fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut contents = Vec::new();
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut contents)?;
    Ok(contents)
}

pub fn is_in_ram(path: &Path) -> bool {
    statfs(path).is_ok_and(|found| RAM_FILE_SYSTEMS.contains(&(found.f_type as u32)))
}

fn create(path: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    // Even if it was there: whoever made it may not have got this far.
    for above in path.canonicalize()?.ancestors().skip(1) {
        // One that we may not read is not one that we made.
        File::open(above).map_or(Ok(()), |above| sync_if_supported(&above))?;
    }
    File::open(path)
}

/// A read-only root, such as squashfs, has no `fsync`.
fn sync_if_supported(folder: &File) -> io::Result<()> {
    match folder.sync_all() {
        Err(cause) if cause.kind() == ErrorKind::InvalidInput => Ok(()),
        result => result,
    }
}
