//! Debian's programs for this machine, run from the cache without being installed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use miette::Result;

use super::{Debian, Dependencies, HOST_ARCH, SUITE, relocate, unpack};
use crate::host::cache::Recipe;

const NEXT_SUITE: &str = "forky";

/// A set of unpacked packages whose programs run in place, on their own C library.
#[derive(Clone, Debug)]
pub struct Tools {
    root: PathBuf,
}

impl Tools {
    pub(crate) fn at(root: PathBuf) -> Self {
        Self { root }
    }

    /// The folder that stands for `/`.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The path of a program in `usr/bin`.
    pub fn program(&self, name: &str) -> PathBuf {
        self.root.join("usr/bin").join(name)
    }

    /// A command for a program in `usr/bin`, with this set first on its `PATH`.
    pub fn command(&self, name: &str) -> Command {
        let mut command = Command::new(self.program(name));
        command.env("PATH", Self::search_path(&[self]));
        command
    }

    /// A value for `PATH` that finds the programs of `sets` before the host's.
    pub fn search_path(sets: &[&Tools]) -> OsString {
        let mut path = OsString::new();
        for set in sets {
            path.push(set.root.join("usr/bin:"));
        }
        path.push(std::env::var_os("PATH").unwrap_or("/usr/bin:/bin".into()));
        path
    }
}

impl Debian<'_> {
    /// The cached set of tools called `name`, made of `packages` and their dependencies.
    pub fn tools(&self, name: &str, packages: &[&str]) -> Result<Tools> {
        self.tools_with(name, packages, |_| Ok(()))
    }

    /// Like [`Self::tools`], from Debian's next release.
    pub fn newer_tools(&self, name: &str, packages: &[&str]) -> Result<Tools> {
        self.tools_from(NEXT_SUITE, name, packages, |_| Ok(()))
    }

    /// Like [`Self::tools`], with a last step such as one that a package's scripts would take.
    pub fn tools_with(
        &self,
        name: &str,
        packages: &[&str],
        finish: impl FnOnce(&Tools) -> Result<()>,
    ) -> Result<Tools> {
        self.tools_from(SUITE, name, packages, finish)
    }

    fn tools_from(
        &self,
        suite: &str,
        name: &str,
        packages: &[&str],
        finish: impl FnOnce(&Tools) -> Result<()>,
    ) -> Result<Tools> {
        // Programs hold the absolute path of their loader, so a cache that moves needs new ones.
        let recipe = Recipe::new(name, 1).with_path(self.cache.root());
        let recipe = recipe.with(suite).with(packages.join(" "));
        let label = format!("Fetching {name}");
        let root = self
            .cache
            .entry(&recipe, &label, |root| finish(&self.install_tools(suite, packages, root)?))?;
        Ok(Tools::at(root))
    }

    /// Unpacks host packages into `root` and makes them run there.
    pub(crate) fn install_tools(
        &self,
        suite: &str,
        packages: &[&str],
        root: &Path,
    ) -> Result<Tools> {
        let packages = [packages, &["patchelf"]].concat();
        let debs = self.download(suite, HOST_ARCH, &packages, Dependencies::Included)?;
        unpack(&debs, root)?;
        relocate::relocate(root)?;
        Ok(Tools::at(root.to_owned()))
    }
}
