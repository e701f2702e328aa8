//! The source that an installed tool carries, and builds systems from.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use miette::Result;
use rustix::fs::{FlockOperation, flock};
use sha2::{Digest, Sha256};

use crate::host::cache::Cache;
use crate::host::files::{self, FileContext};
use crate::host::progress;

const FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/source.rs"));
/// Written last. It holds the digest of the files beside it.
const STAMP: &str = ".unpacked";
const RETRY_AFTER: Duration = Duration::from_millis(50);

/// The folder, and the lock that keeps another version from replacing it during this run.
static UNPACKED: OnceLock<(PathBuf, fs::File)> = OnceLock::new();

struct File {
    name: &'static str,
    is_program: bool,
    bytes: &'static [u8],
}

/// Whether this build of the tool carries the source. One that runs from a checkout does not.
pub fn is_carried() -> bool {
    !FILES.is_empty()
}

/// Where [`unpack`] has put the source.
pub fn folder() -> Option<&'static Path> {
    UNPACKED.get().map(|(folder, _)| folder.as_path())
}

/// Puts the source in the cache, if the tool carries any.
///
/// Every version uses one folder, so that a crate from `new-tee` finds the SDK after an upgrade.
pub fn unpack() -> Result<()> {
    if is_carried() {
        let folder = Cache::locate()?.root().join("source");
        let lock = unpack_into(FILES, &folder)?;
        UNPACKED.get_or_init(|| (folder, lock));
    }
    Ok(())
}

/// Returns a shared lock, under which `folder` holds `source`.
fn unpack_into(source: &[File], folder: &Path) -> Result<fs::File> {
    files::create_folder(folder)?;
    let lock = fs::File::open(folder).cannot("open", folder)?;
    let (stamp, digest) = (folder.join(STAMP), digest(source));
    let is_current = || fs::read_to_string(&stamp).is_ok_and(|found| found == digest);
    let _step = progress::step("Waiting for another version of the tool to end");
    loop {
        flock(&lock, FlockOperation::LockShared).cannot("lock", folder)?;
        if is_current() {
            return Ok(lock);
        }
        flock(&lock, FlockOperation::Unlock).cannot("unlock", folder)?;
        // Blocking here could mean waiting for a run of this version that has just unpacked it.
        if flock(&lock, FlockOperation::NonBlockingLockExclusive).is_err() {
            std::thread::sleep(RETRY_AFTER);
        } else if !is_current() {
            replace(source, folder)?;
            files::write(&stamp, &digest)?;
        }
    }
}

fn replace(source: &[File], folder: &Path) -> Result<()> {
    files::discard(&folder.join(STAMP));
    let old = files::list(folder).into_iter().filter(|path| !path.ends_with("target"));
    old.for_each(|path| files::discard(&path));
    for file in source {
        let path = folder.join(file.name);
        files::write(&path, file.bytes)?;
        let mode = fs::Permissions::from_mode(if file.is_program { 0o755 } else { 0o644 });
        fs::set_permissions(&path, mode).cannot("set the mode of", &path)?;
    }
    Ok(())
}

fn digest(source: &[File]) -> String {
    let mut digest = Sha256::new();
    for file in source {
        digest.update(format!("{:?} {} {}\n", file.name, file.is_program, file.bytes.len()));
        digest.update(file.bytes);
    }
    format!("{:x}", digest.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upgrade_replaces_the_source_and_keeps_what_cargo_built() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        let old = [File { name: "a/old", is_program: false, bytes: b"1" }];
        let new = [File { name: "a/init", is_program: true, bytes: b"2" }];
        let two_runs = [&old, &old].map(|source| unpack_into(source, folder).unwrap());
        files::write(&folder.join("target/built"), "").unwrap();

        std::thread::scope(|scope| {
            let upgrade = scope.spawn(|| unpack_into(&new, folder).unwrap());
            std::thread::sleep(2 * RETRY_AFTER);
            assert!(folder.join("a/old").exists() && !upgrade.is_finished());
            drop(two_runs);
        });
        assert_eq!(files::list(&folder.join("a")), [folder.join("a/init")]);
        assert_eq!(folder.join("a/init").metadata().unwrap().permissions().mode() & 0o777, 0o755);
        assert!(folder.join("target/built").exists());
    }
}
