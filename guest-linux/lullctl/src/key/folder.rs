//! The folder of sealed keys. What a method has reported done survives a power cut.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;

use lull_keystore_protocol::{MAX_FILE, is_name};
use rustix::fs::{RenameFlags, renameat_with, statfs};

use crate::Failure;

const SUFFIX: &str = ".key";
/// Where a key is written before it gets its name. The next creation replaces what a cut leaves.
const UNFINISHED: &str = ".unfinished";
const RAM_FILE_SYSTEMS: [u32; 2] = [0x0102_1994, 0x8584_58f6]; // tmpfs and ramfs

/// Each name given to it must have passed [`is_name`].
pub struct Folder(pub PathBuf);

impl Folder {
    /// The keys' names, sorted.
    pub fn names(&self) -> Result<Vec<String>, Failure> {
        let entries = match fs::read_dir(&self.0).and_then(Iterator::collect) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
            entries => entries.map_err(Failure::file("read", &self.0))?,
        };
        let name = |entry: fs::DirEntry| {
            Some(entry.file_name().to_str()?.strip_suffix(SUFFIX)?.to_owned())
        };
        let mut names: Vec<_> =
            entries.into_iter().filter_map(name).filter(|name| is_name(name)).collect();
        names.sort();
        Ok(names)
    }

    /// A key's file. One that is too large is cut short, and the keystore then calls it damaged.
    pub fn read(&self, name: &str) -> Result<Vec<u8>, Failure> {
        let read = || {
            // Opening a pipe would wait for ever.
            if !fs::metadata(self.path(name))?.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            let mut file = Vec::new();
            File::open(self.path(name))?.take(MAX_FILE as u64 + 1).read_to_end(&mut file)?;
            Ok(file)
        };
        read().map_err(|cause| self.explain("read", name, cause))
    }

    /// Stores a new key whole or not at all, and never in place of another.
    pub fn add(&self, name: &str, contents: &[u8]) -> Result<(), Failure> {
        let folder = self.create().map_err(Failure::file("create", &self.0))?;
        folder.lock().map_err(Failure::file("lock", &self.0))?;
        let add = || {
            let mut options = File::options();
            options.write(true).create_new(true).mode(0o600);
            let _ = fs::remove_file(self.0.join(UNFINISHED));
            let mut file = options.open(self.0.join(UNFINISHED))?;
            file.write_all(contents)?;
            file.sync_all()?;
            let file_name = format!("{name}{SUFFIX}");
            renameat_with(&folder, UNFINISHED, &folder, file_name, RenameFlags::NOREPLACE)?;
            folder.sync_all()
        };
        add().map_err(|cause| {
            let _ = fs::remove_file(self.0.join(UNFINISHED));
            self.explain("write", name, cause)
        })
    }

    pub fn remove(&self, name: &str) -> Result<(), Failure> {
        fs::remove_file(self.path(name))
            .and_then(|()| File::open(&self.0)?.sync_all())
            .map_err(|cause| self.explain("remove", name, cause))
    }

    pub fn is_in_ram(&self) -> bool {
        statfs(&self.0).is_ok_and(|found| RAM_FILE_SYSTEMS.contains(&(found.f_type as u32)))
    }

    fn create(&self) -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        // Even if it was there: whoever made it may not have got this far.
        for above in self.0.canonicalize()?.ancestors().skip(1) {
            // One that we may not read is not one that we made.
            File::open(above).map_or(Ok(()), |above| sync_if_supported(&above))?;
        }
        File::open(&self.0)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}{SUFFIX}"))
    }

    fn explain(&self, action: &'static str, name: &str, cause: io::Error) -> Failure {
        match cause.kind() {
            ErrorKind::NotFound => {
                Failure::Vm(format!("there is no key named `{name}`; see `lullctl key list`"))
            }
            ErrorKind::AlreadyExists => Failure::Vm(format!(
                "a key named `{name}` already exists; choose another name, or delete that key"
            )),
            _ => Failure::file(action, &self.path(name))(cause),
        }
    }
}

/// A read-only root, such as squashfs, has no `fsync`.
fn sync_if_supported(folder: &File) -> io::Result<()> {
    match folder.sync_all() {
        Err(cause) if cause.kind() == ErrorKind::InvalidInput => Ok(()),
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::thread;

    use super::*;

    #[test]
    fn of_creations_at_once_one_wins_each_name_and_none_mingle() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = &Folder(scratch.path().join("new/keys"));
        let race = |racer: u8| {
            folder.add(&format!("own-{racer}"), &[racer; 300]).unwrap();
            folder.add("shared", &[racer; 300]).map(|()| racer).map_err(|lost| lost.to_string())
        };
        let outcomes = thread::scope(|scope| {
            [0, 1, 2, 3].map(|racer| scope.spawn(move || race(racer))).map(|it| it.join().unwrap())
        });
        let winners: Vec<_> = outcomes.iter().flatten().collect();
        assert_eq!(winners.len(), 1);
        assert_eq!(folder.read("shared").unwrap(), [*winners[0]; 300]);
        for (racer, outcome) in (0..).zip(&outcomes) {
            assert_eq!(folder.read(&format!("own-{racer}")).unwrap(), [racer; 300]);
            assert!(outcome.as_ref().err().is_none_or(|lost| lost.contains("already exists")));
        }
        let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(folder.0.clone()), mode(folder.path("shared"))), (0o700, 0o600));
    }

    #[test]
    fn what_a_power_cut_leaves_is_no_key_and_no_obstacle() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder(scratch.path().into());
        fs::write(scratch.path().join(UNFINISHED), "half a ke").unwrap();
        fs::write(scratch.path().join("\x1b[2J.key"), "").unwrap();
        assert_eq!(folder.names().unwrap(), [""; 0]);
        folder.add("a", b"key").unwrap();
        assert_eq!(folder.read("a").unwrap(), b"key");
        folder.remove("a").unwrap();
        assert!(folder.remove("a").unwrap_err().to_string().contains("no key named `a`"));
    }
}
