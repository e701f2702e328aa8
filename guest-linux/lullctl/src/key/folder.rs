//! The folder of sealed keys. What a method has reported done survives a power cut.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use lull_keystore_protocol::{MAX_FILE, is_name};
use rustix::fs::RenameFlags;

use crate::{Failure, durable};

const SUFFIX: &str = ".key";
const MAX_CERTIFICATE: usize = 64 << 10;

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
        durable::read(&self.path(name), MAX_FILE).map_err(|cause| self.explain("read", name, cause))
    }

    /// The text of `NAME-cert.pub`, which is where OpenSSH looks for a key's certificate.
    pub fn certificate(&self, name: &str) -> Option<String> {
        let bytes =
            durable::read(&self.0.join(format!("{name}-cert.pub")), MAX_CERTIFICATE).ok()?;
        (bytes.len() <= MAX_CERTIFICATE).then(|| lull_text::decode(&bytes).text)
    }

    /// Stores a new key whole or not at all, and never in place of another.
    pub fn add(&self, name: &str, contents: &[u8]) -> Result<(), Failure> {
        let folder = durable::Locked::open(&self.0).map_err(Failure::file("open", &self.0))?;
        let stored = folder.store(&format!("{name}{SUFFIX}"), contents, RenameFlags::NOREPLACE);
        stored.map_err(|cause| self.explain("write", name, cause))
    }

    pub fn check_is_free(&self, name: &str) -> Result<(), Failure> {
        match self.path(name).symlink_metadata() {
            Ok(_) => Err(self.explain("write", name, ErrorKind::AlreadyExists.into())),
            Err(_) => Ok(()),
        }
    }

    pub fn remove(&self, name: &str) -> Result<(), Failure> {
        fs::remove_file(self.path(name))
            .and_then(|()| File::open(&self.0)?.sync_all())
            .map_err(|cause| self.explain("remove", name, cause))
    }

    pub fn path(&self, name: &str) -> PathBuf {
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
        fs::write(scratch.path().join(durable::UNFINISHED), "half a ke").unwrap();
        fs::write(scratch.path().join("\x1b[2J.key"), "").unwrap();
        assert_eq!(folder.names().unwrap(), [""; 0]);
        folder.add("a", b"key").unwrap();
        assert_eq!(folder.read("a").unwrap(), b"key");
        folder.remove("a").unwrap();
        assert!(folder.remove("a").unwrap_err().to_string().contains("no key named `a`"));
    }
}
