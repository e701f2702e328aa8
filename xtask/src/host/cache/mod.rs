//! The cache of everything that is fetched or slow to build.
//!
//! Each attempt at an entry is built in a folder of its own, and a symbolic link publishes it once
//! it is complete. So an entry is whole or absent, its path never changes, and the lingering child
//! of a killed run writes only to a folder that nobody will read.

pub mod inputs;
mod lock;
mod recipe;
mod sweep;
#[cfg(test)]
mod tests;

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use miette::{Result, WrapErr, bail, miette};
use tempfile::TempDir;

use crate::host::files::{self, FileContext};
use crate::host::progress;
pub use lock::Lock;
pub use recipe::Recipe;

/// Holds links to complete entries. Its name carries the version of the cache's layout.
const ENTRIES: &str = "entries-v1";
const BUILDS: &str = "builds";
const DOWNLOADS: &str = "downloads";
const INPUTS: &str = "inputs";
const LOCKS: &str = "locks";
const RUNS: &str = "runs";

/// A cache folder.
#[derive(Clone, Debug)]
pub struct Cache {
    root: PathBuf,
}

/// A private folder for one run's files, removed when dropped.
#[derive(Debug)]
pub struct RunFolder {
    folder: TempDir,
    _in_use: Lock,
}

impl RunFolder {
    /// Where it is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Cache {
    /// The cache that the environment names. Creates nothing.
    pub fn locate() -> Result<Self> {
        let setting = |name| Some(PathBuf::from(env::var_os(name).filter(|v| !v.is_empty())?));
        let root = setting("LULL_CACHE")
            .or_else(|| Some(setting("XDG_CACHE_HOME")?.join("lull")))
            .or_else(|| Some(setting("HOME")?.join(".cache/lull")))
            .ok_or_else(|| miette!(help = "set LULL_CACHE to a folder", "HOME is not set"))?;
        Self::at(&root)
    }

    /// The cache in `root`. Creates nothing.
    pub fn at(root: &Path) -> Result<Self> {
        let root = std::path::absolute(root).cannot("resolve", root)?;
        let is_plain = |c: char| c.is_alphanumeric() || "/._-+@".contains(c);
        if !root.to_str().is_some_and(|path| path.chars().all(is_plain)) {
            bail!(
                help = "set LULL_CACHE to a path of letters, digits and / . _ - + @",
                "the cache cannot be in {root:?}: Linux's makefiles fail on spaces and punctuation"
            );
        }
        Ok(Self { root })
    }

    /// The cache's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Returns the folder of the entry for `recipe`, calling `build` to fill it if it is absent.
    ///
    /// `label` is shown as progress, and reads like "Fetching Linux".
    pub fn entry(
        &self,
        recipe: &Recipe,
        label: &str,
        build: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let key = recipe.key();
        if let Some(folder) = self.use_entry(&key) {
            return Ok(folder);
        }
        let _step = progress::step(label);
        let _lock = self.lock(&key)?;
        if let Some(folder) = self.use_entry(&key) {
            return Ok(folder);
        }
        self.remove_entry(&key);

        let attempt = self.unique_folder(BUILDS, &format!("{key}."))?;
        let (built, inputs) = inputs::collect(|| build(attempt.path()));
        built.wrap_err_with(|| format!("{label} failed"))?;
        self.record_inputs(&key, inputs)?;
        self.pass_inputs_on(&key);
        files::touch(attempt.path());
        let target = Path::new("..").join(BUILDS);
        let link = self.folder(ENTRIES)?.join(&key);
        files::symlink(target.join(files::name(attempt.path())), &link)?;
        Ok(attempt.keep())
    }

    /// The folder of the entry for `recipe`, if it has been built.
    pub fn existing(&self, recipe: &Recipe) -> Option<PathBuf> {
        self.use_entry(&recipe.key())
    }

    /// Whether the entry for `recipe` has been built. Asking does not count as using it.
    pub fn contains(&self, recipe: &Recipe) -> bool {
        self.published(&recipe.key()).is_some()
    }

    /// Drops an entry, so that it is built again. The caller ensures that nobody is using it.
    pub fn forget(&self, recipe: &Recipe) -> Result<()> {
        self.forget_key(&recipe.key())
    }

    /// The same for every entry of one kind.
    pub fn forget_kind(&self, kind: &str) -> Result<()> {
        let mut keys = self.entries().into_iter().map(|(key, _)| key);
        keys.try_for_each(|key| if kind_of(&key) == kind { self.forget_key(&key) } else { Ok(()) })
    }

    fn forget_key(&self, key: &str) -> Result<()> {
        let _lock = self.lock(key)?;
        self.remove_entry(key);
        Ok(())
    }

    /// The key and folder of each complete entry.
    pub fn entries(&self) -> Vec<(String, PathBuf)> {
        let links = files::list(&self.root.join(ENTRIES));
        let keys = links.iter().map(|link| files::name(link));
        keys.filter_map(|key| self.published(&key).map(|folder| (key, folder))).collect()
    }

    /// Waits for the lock called `name`, which excludes other threads and other runs.
    pub fn lock(&self, name: &str) -> Result<Lock> {
        Lock::wait(&self.folder(LOCKS)?.join(name))
    }

    /// Makes a folder for files that last no longer than this run.
    pub fn run_folder(&self) -> Result<RunFolder> {
        // A sweep must not see the folder before it is marked as in use.
        let _no_sweep = self.lock(RUNS)?;
        let folder = self.unique_folder(RUNS, "run.")?;
        let _in_use = Lock::wait(&folder.path().join(sweep::IN_USE))?;
        Ok(RunFolder { folder, _in_use })
    }

    /// The folder of verified downloads.
    pub fn downloads(&self) -> Result<PathBuf> {
        self.folder(DOWNLOADS)
    }

    fn published(&self, key: &str) -> Option<PathBuf> {
        let target = fs::read_link(self.root.join(ENTRIES).join(key)).ok()?;
        let folder = self.root.join(BUILDS).join(target.file_name()?);
        folder.is_dir().then_some(folder)
    }

    fn use_entry(&self, key: &str) -> Option<PathBuf> {
        let folder = self.published(key)?;
        files::touch(&folder);
        self.pass_inputs_on(key);
        Some(folder)
    }

    /// Removes an entry and every attempt at it. The caller holds its lock.
    fn remove_entry(&self, key: &str) {
        files::discard(&self.root.join(ENTRIES).join(key));
        files::discard(&self.root.join(INPUTS).join(key));
        let attempts = files::list(&self.root.join(BUILDS));
        for attempt in attempts.iter().filter(|path| key_of(path) == key) {
            files::discard(attempt);
        }
    }

    fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.root.join(name);
        fs::create_dir_all(&folder).map_err(|cause| {
            miette!(
                help = "set LULL_CACHE to a folder that you can write to",
                "cannot create the cache folder {folder:?}: {cause}"
            )
        })?;
        Ok(folder)
    }

    fn unique_folder(&self, parent: &str, prefix: &str) -> Result<TempDir> {
        use std::os::unix::fs::PermissionsExt;
        let parent = self.folder(parent)?;
        tempfile::Builder::new()
            .prefix(prefix)
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(&parent)
            .cannot("create a folder in", &parent)
    }
}

/// The key of the entry that a build folder is an attempt at.
fn key_of(attempt: &Path) -> String {
    files::name(&attempt.with_extension(""))
}

fn kind_of(key: &str) -> &str {
    key.rsplit_once('-').map_or(key, |(kind, _digest)| kind)
}
