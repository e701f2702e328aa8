//! File locks, which the kernel releases when their holder dies.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use miette::Result;
use rustix::fs::{FlockOperation, flock};

use crate::host::files::FileContext;

/// An exclusive lock, held until dropped. Child programs do not inherit it.
#[derive(Debug)]
#[must_use = "the lock is released when this is dropped"]
pub struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    pub(super) fn wait(path: &Path) -> Result<Self> {
        Self::take(path, FlockOperation::LockExclusive).cannot("lock", path)
    }

    pub(super) fn if_free(path: &Path) -> Option<Self> {
        Self::take(path, FlockOperation::NonBlockingLockExclusive).ok()
    }

    fn take(path: &Path, operation: FlockOperation) -> std::io::Result<Self> {
        loop {
            let file = File::create(path)?;
            flock(&file, operation)?;
            // The last holder removed its file; a lock on that one excludes nobody.
            let locked = file.metadata()?.ino();
            if fs::metadata(path).is_ok_and(|current| current.ino() == locked) {
                let path = path.to_owned();
                return Ok(Self { path, _file: file });
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
