//! The root disk of a device that runs Debian, which holds its `/var/lib` too.

use std::path::{Path, PathBuf};

use miette::{Result, bail};

use super::{State, signer};
use crate::host::files;

const NAME: &str = "debian.img";
/// Names the packages of Lull that the disk has.
const STAMP: &str = "debian-packages";

impl State {
    /// Refuses to put a second disk under the counters that guard the first.
    pub fn check_disk(&self, is_debian: bool) -> Result<()> {
        let was_debian = self.folder.has(NAME)?;
        if was_debian == is_debian
            || !(was_debian || self.folder.has(signer::NAME)? || self.version < 3)
        {
            return Ok(());
        }
        let kind = if was_debian { "Debian" } else { "a RAM disk" };
        bail!(
            help = "boot the kind of system that it had, or give --state another folder",
            "the device in {:?} keeps its data for a system with {kind}",
            self.path()
        )
    }

    /// The disk, and the stamp of what is installed on it. `make` writes a new one, which has `stamp`.
    pub(crate) fn own_root(
        &self,
        stamp: &str,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<(PathBuf, String)> {
        if !self.folder.has(NAME)? {
            self.note_installed(stamp)?;
            self.folder.create(NAME, make)?;
        }
        // Without a stamp, the packages are installed again.
        Ok((self.folder.file(NAME), files::read_text(&self.folder.file(STAMP)).unwrap_or_default()))
    }

    pub(crate) fn note_installed(&self, stamp: &str) -> Result<()> {
        self.folder.create(STAMP, |file| files::write(file, stamp))
    }
}
