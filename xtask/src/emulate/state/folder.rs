//! A locked folder, whose files are created atomically.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use miette::{Result, bail};
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use crate::host::files::{self, FileContext};

/// Ends the name of a file that is still being made.
pub(super) const PARTIAL: &str = ".partial";
/// A QEMU that has just been killed may hold the lock for a moment more.
const LOCK_GRACE: Duration = Duration::from_secs(1);

/// The error for a folder that another run has. Find it with `Report::is`.
#[derive(Debug, miette::Diagnostic, thiserror::Error)]
#[error("another run is using the state folder {0:?}")]
#[diagnostic(help("power that machine off, or give --state another folder"))]
pub struct InUse(PathBuf);

#[derive(Debug)]
pub(super) struct Folder {
    pub path: PathBuf,
    handle: File,
}

impl Folder {
    /// Creates the folder if need be. The lock is on the folder itself, and so leaves no file.
    pub fn lock(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path).cannot("find the state folder", path)?;
        if path.symlink_metadata().is_ok() && !path.is_dir() {
            bail!(help = "give --state a new or empty folder", "{path:?} is not a folder");
        }
        files::create_private_folder(&path)?;
        let handle = File::open(&path).cannot("open the state folder", &path)?;

        let deadline = Instant::now() + LOCK_GRACE;
        loop {
            match flock(&handle, FlockOperation::NonBlockingLockExclusive) {
                Err(Errno::WOULDBLOCK) if Instant::now() < deadline => {
                    thread::sleep(LOCK_GRACE / 20);
                }
                Err(Errno::WOULDBLOCK) => return Err(InUse(path).into()),
                outcome => return outcome.cannot("lock", &path).map(|()| Self { path, handle }),
            }
        }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Whether the name is taken, be it by a link that leads nowhere.
    pub fn has(&self, name: &str) -> Result<bool> {
        let path = self.file(name);
        match path.symlink_metadata() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
            found => found.map(|_| true).cannot("look for", &path),
        }
    }

    /// At most `limit` bytes from the start of a file.
    pub fn read_start(&self, name: &str, limit: usize) -> Result<Vec<u8>> {
        let path = self.file(name);
        // Opening a pipe would wait for ever.
        if !path.is_file() {
            bail!(
                help = "put the file back, or give --state a new folder",
                "{path:?} is not a file"
            );
        }
        let mut start = Vec::new();
        let read = File::open(&path).and_then(|f| f.take(limit as u64).read_to_end(&mut start));
        read.cannot("read", &path).map(|_| start)
    }

    /// Has `fill` write a private file, which gets its name only once it is safely stored.
    pub fn create(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let partial = self.file(&format!("{name}{PARTIAL}"));
        let _ = fs::remove_file(&partial);
        let file = File::options().write(true).create_new(true).mode(0o600).open(&partial);
        let file = file.cannot("create", &partial)?;
        fill(&partial)?;
        file.sync_all().cannot("write", &partial)?;
        files::rename(&partial, &self.file(name))?;
        self.handle.sync_all().cannot("write", &self.path)
    }

    pub fn into_lock(self) -> OwnedFd {
        self.handle.into()
    }
}
