//! Files that outlast a power cut once they are reported written.

#![forbid(unsafe_code)]

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub use rustix::fs::RenameFlags;
use rustix::fs::{fsync, renameat_with};
use rustix::io::Errno;

/// Where a file is written before it gets its name. The next one replaces what a cut leaves.
pub const UNFINISHED: &str = ".unfinished";

/// A private folder that no other program is writing to through this type.
#[derive(Debug)]
pub struct Locked {
    path: PathBuf,
    handle: File,
}

impl Locked {
    /// Creates it if need be, and waits for its lock.
    pub fn open(path: &Path) -> io::Result<Self> {
        create_private_folder(path)?;
        let handle = File::open(path)?;
        handle.lock().map(|()| Self { path: path.into(), handle })
    }

    /// Writes the file `name` whole or not at all. `flags` say whether it may replace another.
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

/// Writes a file that the user has named, which may also be a link, a pipe or a device.
pub fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(contents)?;
    sync_if_supported(&file)?;
    if file.metadata()?.is_file() { sync_folders_above(path) } else { Ok(()) }
}

/// Creates a folder and its parents, for their owner alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    // Even if it was there: whoever made it may not have got this far.
    sync_folders_above(path)
}

/// Makes a folder's entries last.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    // The parent of a bare name is empty.
    File::open(Path::new(".").join(path))?.sync_all()
}

fn sync_folders_above(path: &Path) -> io::Result<()> {
    for above in path.canonicalize()?.ancestors().skip(1) {
        match File::open(above) {
            // One that we may not read is not one that we made.
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {}
            above => sync_if_supported(above?)?,
        }
    }
    Ok(())
}

/// Pipes, terminals and a read-only root such as squashfs have no `fsync`.
pub fn sync_if_supported(file: impl AsFd) -> io::Result<()> {
    match fsync(file) {
        Err(Errno::INVAL) => Ok(()),
        result => Ok(result?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_goes_through_a_link_or_to_a_device_and_a_full_one_is_an_error() {
        let scratch = tempfile::tempdir().unwrap();
        let [link, target] = ["link", "target"].map(|name| scratch.path().join(name));
        std::os::unix::fs::symlink(&target, &link).unwrap();
        for contents in ["a long token", "short"] {
            write(&link, contents.as_bytes()).unwrap();
            assert_eq!(fs::read_to_string(&target).unwrap(), contents);
        }
        write(Path::new("/dev/null"), b"token").unwrap();
        let error = write(Path::new("/dev/full"), b"token").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
    }
}
