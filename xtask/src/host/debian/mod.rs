//! Debian's archive, reached through a private apt state and unpacked without root.

mod apt;
pub mod host;
pub mod mirror;
pub mod refresh;
mod relocate;
mod tools;

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use miette::{Result, bail, miette};

use crate::host::cache::{Cache, Recipe, inputs};
use crate::host::{files, process};
use apt::{Index, Selection};
pub use tools::Tools;

/// The Debian release that the kernel, the root file system and the tools come from.
pub const SUITE: &str = "trixie";
/// Debian's name for the Arm machine's architecture.
pub const GUEST_ARCH: &str = "arm64";
/// Debian's name for this machine's architecture.
pub const HOST_ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
/// The file in a cache entry that lists a `name version` pair a line.
pub const VERSIONS: &str = "versions.txt";

/// Whether to fetch what packages depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependencies {
    /// The packages and all that they need.
    Included,
    /// Only the packages named.
    Omitted,
}

/// A downloaded and verified binary package.
#[derive(Clone, Debug)]
pub struct Deb {
    /// The package's name.
    pub name: String,
    /// The version that was resolved.
    pub version: String,
    /// The `.deb` file.
    pub path: PathBuf,
}

impl Deb {
    /// Describes a file that apt named `NAME_VERSION_ARCH.deb`.
    fn at(path: PathBuf) -> Self {
        let file = files::name(&path);
        let mut parts = file.split('_');
        Self {
            name: parts.next().unwrap_or_default().to_owned(),
            version: parts.next().unwrap_or_default().replace("%3a", ":"),
            path,
        }
    }
}

impl fmt::Display for Deb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

/// Debian's archive.
#[derive(Clone, Copy, Debug)]
pub struct Debian<'a> {
    cache: &'a Cache,
}

impl<'a> Debian<'a> {
    pub(crate) fn new(cache: &'a Cache) -> Self {
        Self { cache }
    }

    /// Downloads binary packages. It runs apt, so call it while building a cache entry.
    pub fn download(
        &self,
        suite: &str,
        arch: &str,
        names: &[&str],
        dependencies: Dependencies,
    ) -> Result<Vec<Deb>> {
        let paths = self.fetch(suite, arch, Selection::Binary(dependencies), names)?;
        Ok(paths.into_iter().map(Deb::at).collect())
    }

    /// The cached folder in which binary packages are unpacked.
    pub fn unpacked(
        &self,
        suite: &str,
        arch: &str,
        names: &[&str],
        dependencies: Dependencies,
    ) -> Result<PathBuf> {
        let list = names.join(", ");
        let recipe = Recipe::new("packages", 1).with(suite).with(arch);
        let recipe = recipe.with(&list).with(format!("{dependencies:?}"));
        let label = format!("Fetching {list}");
        self.cache.entry(&recipe, &label, |folder| {
            unpack(&self.download(suite, arch, names, dependencies)?, folder)
        })
    }

    /// The cached tree of a source package, with Debian's patches applied. Build outside it.
    pub fn source(&self, suite: &str, name: &str) -> Result<PathBuf> {
        let recipe = Recipe::new("source", 1).with(suite).with(name);
        let label = format!("Fetching the source of {name}");
        let entry = self.cache.entry(&recipe, &label, |folder| {
            host::require(self.cache, &[host::DPKG_DEV])?;
            let parts = self.fetch(suite, HOST_ARCH, Selection::Source, &[name])?;
            let is_description = |path: &&PathBuf| path.extension().is_some_and(|e| e == "dsc");
            let description = parts.iter().find(is_description);
            let description = description.ok_or_else(|| miette!("{name} has no .dsc file"))?;
            // apt has checked each file against the signed index.
            process::run(
                Command::new("dpkg-source")
                    .args(["--no-check", "--no-copy", "--extract"])
                    .args([description, &folder.join("source")]),
            )?;
            record_versions(&[Deb::at(description.with_extension(""))], folder)
        })?;
        Ok(entry.join("source"))
    }

    fn fetch(
        &self,
        suite: &str,
        arch: &str,
        selection: Selection,
        names: &[&str],
    ) -> Result<Vec<PathBuf>> {
        check_name("suite", suite)?;
        check_name("architecture", arch)?;
        names.iter().try_for_each(|n| check_name("package", n))?;
        let _one_apt_at_a_time = self.cache.lock("apt")?;
        let mirror = mirror::find(self.cache)?;
        let index = Index { cache: self.cache, mirror: &mirror, suite, arch, selection };
        // A new keyring or index changes nothing in the packages that it vouches for.
        let (paths, _) = inputs::collect(|| index.fetch(names));
        paths.inspect(|paths| refresh::note(&index, names, paths))
    }
}

/// Unpacks packages into `root` without running their scripts, and adds them to its [`VERSIONS`].
pub fn unpack(debs: &[Deb], root: &Path) -> Result<()> {
    files::create_folder(root)?;
    for deb in debs {
        process::run(Command::new("dpkg-deb").arg("-x").arg(&deb.path).arg(root))?;
    }
    record_versions(debs, root)
}

fn record_versions(debs: &[Deb], folder: &Path) -> Result<()> {
    let record = folder.join(VERSIONS);
    let mut lines = files::read_text(&record).unwrap_or_default();
    lines.extend(debs.iter().map(|deb| format!("{deb}\n")));
    files::write(&record, lines)
}

/// Refuses what apt would take for an option, a pattern, a file or more of a sources line.
fn check_name(what: &str, name: &str) -> Result<()> {
    let is_letter_or_digit = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_allowed = |c: char| is_letter_or_digit(c) || "+-.".contains(c);
    if !name.starts_with(is_letter_or_digit) || name.ends_with('-') || !name.chars().all(is_allowed)
    {
        bail!(
            help = "Debian's names are lower-case letters and digits, with + - . after the first",
            "{name:?} is not the name of a Debian {what}"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_names_reach_apt() {
        for name in ["libstdc++6", "g++", "linux-image-6.12", "7zip"] {
            assert!(check_name("package", name).is_ok(), "{name}");
        }
        for name in ["", "-o", "a b", "lib*", "./x.deb", "a\nb", "bash-", "~i"] {
            assert!(check_name("package", name).is_err(), "{name}");
        }
    }

    #[test]
    fn a_file_name_gives_the_version() {
        let deb = Deb::at("/cache/busybox_1%3a1.37.0-6+b9_arm64.deb".into());
        assert_eq!(deb.to_string(), "busybox 1:1.37.0-6+b9");
    }
}
