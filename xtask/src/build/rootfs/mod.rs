//! Builds Linux's root file system: an initramfs made of concatenated cpio archives.

mod archive;
mod layers;
mod pick;
mod small;

use std::path::{Path, PathBuf};

use miette::{Result, bail};

use crate::Toolchain;
use crate::build::cross::{Build, COMPANIONS_LOCK, Target};
use crate::host::debian::{Dependencies, SUITE};
use crate::host::{files, workspace};
use archive::Archive;
pub use small::SmallRoot;

/// Where init looks for Lull's kernel module.
pub const MODULE_PATH: &str = "/usr/lib/lull/lull.ko";
/// Where `lullctl` goes.
pub const LULLCTL_PATH: &str = "/usr/bin/lullctl";
/// The stock modules that every root file system has.
pub const DEFAULT_MODULES: [&str; 4] = ["virtio_blk", "ext4", "tee", "optee"];

pub(crate) const AGENT_PATH: &str = "/usr/lib/lull/agent";

/// A Debian package for the root file system.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Package {
    /// The name that apt knows it by.
    pub name: String,
    /// The suite that it and its dependencies come from.
    pub suite: String,
    /// Whether its dependencies come too.
    pub dependencies: Dependencies,
}

impl Package {
    /// Reads `NAME` or `NAME/SUITE`. Dependencies are included.
    pub fn new(text: &str) -> Self {
        let (name, suite) = text.split_once('/').unwrap_or((text, SUITE));
        Self {
            name: name.to_owned(),
            suite: suite.to_owned(),
            dependencies: Dependencies::Included,
        }
    }
}

/// What one run adds to a system's root file system.
#[derive(Clone, Debug, Default)]
pub struct Extras {
    /// Folders whose contents appear in `/host`.
    pub host_folders: Vec<PathBuf>,
    /// Puts the command agent on the console in place of a shell.
    pub agent: bool,
    /// As [`Rootfs::files`].
    pub files: Vec<(String, PathBuf)>,
}

/// The contents of a root file system.
#[derive(Clone, Debug, Default)]
pub struct Rootfs {
    /// A user's initramfs. It replaces busybox, init, packages and stock modules.
    pub own_initrd: Option<PathBuf>,
    /// Whether [`Self::files`] go into a Debian package, and the rest is an installed Debian's.
    pub is_packaged: bool,
    /// Debian packages besides busybox and the C library.
    pub packages: Vec<Package>,
    /// Stock modules besides [`DEFAULT_MODULES`]. What they depend on comes too.
    pub modules: Vec<String>,
    /// Pairs of a path in Linux and the host's file or folder to put there, with its mode.
    /// Init runs `/etc/init.d/S*` in the order of their names.
    pub files: Vec<(String, PathBuf)>,
    /// What this run adds.
    pub extras: Extras,
}

impl Rootfs {
    /// Whether Lull's own init runs it, with Lull's start scripts and choice of libraries.
    pub fn has_lulls_init(&self) -> bool {
        self.own_initrd.is_none() && !self.is_packaged
    }
}

impl Toolchain {
    /// Writes the initramfs to the file `output`.
    pub fn build_rootfs(&self, rootfs: &Rootfs, output: &Path) -> Result<()> {
        check(rootfs)?;
        let mut archive;
        if let Some(initrd) = &rootfs.own_initrd {
            archive = Archive::undated_after(&[initrd], output)?;
        } else {
            let packages = layers::packages(self, &rootfs.packages)?;
            let modules = layers::modules(self, &rootfs.modules)?;
            archive = Archive::undated_after(&[&packages, &modules], output)?;
            archive.add("/", &workspace::root().join("guest-linux/rootfs"))?;
        }
        for (path, source) in &rootfs.files {
            archive.add(path, source)?;
        }
        self.finish_rootfs(archive, &rootfs.extras)
    }

    /// Writes to `output` a root file system that was built earlier, with `extras` added.
    pub fn extend_rootfs(&self, built: &Path, extras: &Extras, output: &Path) -> Result<()> {
        self.finish_rootfs(Archive::undated_after(&[built], output)?, extras)
    }

    /// Builds one of Lull's programs so that it runs on `rootfs`, and returns its copy in `folder`.
    pub fn build_program(&self, package: &str, rootfs: &Rootfs, folder: &Path) -> Result<PathBuf> {
        let mut build = Build::package(package, Target::Linux);
        if rootfs.own_initrd.is_some() {
            build = build.statically_linked();
        }
        // Cargo puts both kinds of build at one path, and another run may want the other kind.
        let _lock = self.cache().lock(package)?;
        let _others =
            rootfs.own_initrd.as_ref().map(|_| self.cache().lock(COMPANIONS_LOCK)).transpose()?;
        let copy = folder.join(package);
        files::copy(&self.build(&build)?, &copy).map(|()| copy)
    }

    fn finish_rootfs(&self, mut archive: Archive, extras: &Extras) -> Result<()> {
        if extras.agent {
            let agent = self.build(&Build::package("lull-agent", Target::Linux))?;
            archive.add(AGENT_PATH, &agent)?;
        }
        for (path, source) in &extras.files {
            archive.add(path, source)?;
        }
        archive.keeps_dates = true;
        for folder in &extras.host_folders {
            archive.add("/host", folder)?;
        }
        archive.finish()
    }
}

/// Refuses a value of `--add` that is not a folder.
pub fn check_host_folders(paths: &[PathBuf]) -> Result<()> {
    if let Some(path) = paths.iter().find(|path| !path.is_dir()) {
        bail!(
            help = "--add takes a folder, whose contents appear in /host",
            "{path:?} is not a folder"
        );
    }
    Ok(())
}

fn check(rootfs: &Rootfs) -> Result<()> {
    let Some(initrd) = &rootfs.own_initrd else {
        return Ok(());
    };
    if rootfs.extras.agent {
        bail!(
            help = "boot without --run, or drop `initrd` from the manifest and use --add",
            "cannot run a command in {initrd:?}: its own /init owns the console"
        );
    }
    if !rootfs.packages.is_empty() || !rootfs.modules.is_empty() {
        bail!(
            help = "put them in that initrd, or drop `initrd` from the manifest",
            "cannot add Debian's packages or modules to {initrd:?}: they would overwrite its files"
        );
    }
    Ok(())
}
