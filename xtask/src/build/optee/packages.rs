//! Debian's libteec, supplicant and xtest, fetched together so that they match each other.

use std::path::{Path, PathBuf};
use std::process::Command;

use miette::Result;

use super::SUITE;
use crate::Toolchain;
use crate::host::cache::Recipe;
use crate::host::debian::{self, Deb, Debian, Dependencies, GUEST_ARCH, VERSIONS};
use crate::host::{files, process, progress};

/// libteec, its PKCS#11 module and the supplicant.
pub(super) const CLIENT: [&str; 3] = ["libteec2", "libckteec0t64", "tee-supplicant"];
pub(super) const XTEST: &str = "optee-test-qemu";
/// What xtest needs of the usual suite, beyond what every root file system has.
pub(super) const XTEST_LIBRARY: &str = "libssl3t64";
/// Where xtest's TAs go in Linux.
pub(super) const XTEST_TAS: &str = "usr/lib/optee_armtz";
const HEADERS: &str = "optee-client-dev";

/// The unpacked packages.
pub(super) struct Packages {
    /// A root with [`CLIENT`].
    pub client: PathBuf,
    /// A root with xtest, but not its TAs.
    pub xtest: PathBuf,
    /// Those TAs, as Debian signed them.
    pub xtest_tas: PathBuf,
    /// The libraries with their headers, laid out as optee_client's `make install` does.
    pub export: PathBuf,
}

impl Packages {
    pub fn get(toolchain: &Toolchain) -> Result<Self> {
        let recipe = Recipe::new("optee-packages", 2).with(SUITE).with(debian::SUITE);
        let entry = toolchain.cache().entry(&recipe, "Fetching libteec and xtest", |entry| {
            Self::at(entry).unpack(&newest_that_run(toolchain.debian())?, entry)
        })?;
        Ok(Self::at(&entry))
    }

    fn at(entry: &Path) -> Self {
        let [client, xtest, xtest_tas, export] =
            ["client", "xtest", "xtest-tas", "export"].map(|name| entry.join(name));
        Self { client, xtest, xtest_tas, export }
    }

    fn unpack(&self, debs: &[Deb], entry: &Path) -> Result<()> {
        for (root, names) in [
            (&self.client, &CLIENT[..]),
            (&self.xtest, &[XTEST]),
            (&self.export, &[HEADERS, CLIENT[0], CLIENT[1]]),
        ] {
            let chosen = debs.iter().filter(|deb| names.contains(&deb.name.as_str()));
            debian::unpack(&chosen.cloned().collect::<Vec<_>>(), root)?;
            files::discard(&root.join(VERSIONS));
            files::discard(&root.join("usr/share"));
        }
        files::rename(&self.xtest.join(XTEST_TAS), &self.xtest_tas)?;
        let libraries = self.export.join("usr/lib");
        for library in files::list(&libraries.join("aarch64-linux-gnu")) {
            files::rename(&library, &libraries.join(files::name(&library)))?;
        }
        let versions: String = debs.iter().map(|deb| format!("{deb}\n")).collect();
        files::write(&self.client.join("etc/lull/optee-versions.txt"), &versions)?;
        files::write(&entry.join(VERSIONS), versions)
    }
}

/// They run on the usual suite's libraries. Once those are too old, or a package has been renamed,
/// that suite's own older packages serve: OP-TEE keeps its interface to Linux from release to release.
fn newest_that_run(debian: Debian) -> Result<Vec<Deb>> {
    let download =
        |suite, names: &[&str]| debian.download(suite, GUEST_ARCH, names, Dependencies::Omitted);
    let names = [&CLIENT[..], &[XTEST, HEADERS]].concat();
    match download(SUITE, &names) {
        Ok(newest) => {
            let mut present = download(debian::SUITE, &["libc6", "libgcc-s1", XTEST_LIBRARY])?;
            present.extend(newest.iter().cloned());
            let mut needs = Vec::new();
            for deb in newest.iter().filter(|deb| deb.name != HEADERS) {
                let mut field = Command::new("dpkg-deb");
                needs.push(process::run(field.arg("--field").arg(&deb.path).arg("Depends"))?);
            }
            if has_libraries(&needs.join(","), &present) {
                return Ok(newest);
            }
        }
        Err(error) if is_gone(&error.to_string()) => {}
        Err(error) => return Err(error),
    }
    let usual = debian::SUITE;
    progress::suspend(|| {
        eprintln!("Debian {SUITE}'s libteec no longer suits {usual}. Using {usual}'s.")
    });
    download(usual, &names)
}

/// Tells apt's words for a package that the suite lacks from those for a failed download.
fn is_gone(error: &str) -> bool {
    ["Unable to locate package", "as it has no candidate"].iter().any(|words| error.contains(words))
}

/// Whether `present` has every library that a package's `Depends` field names.
fn has_libraries(depends: &str, present: &[Deb]) -> bool {
    let is_met = |need: &str| {
        let mut words = need.split([' ', '\n', '(', ')']).filter(|word| !word.is_empty());
        let Some(name) = words.next().filter(|name| name.starts_with("lib")) else { return true };
        let bound: Vec<_> = words.collect();
        present.iter().filter(|deb| deb.name == name).any(|deb| {
            let mut compare = Command::new("dpkg");
            compare.args(["--compare-versions", &deb.version]).args(&bound);
            bound.is_empty() || process::run(&mut compare).is_ok()
        })
    };
    depends.split(',').all(|choices| choices.split('|').any(is_met))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_runs_only_if_each_library_is_there_and_new_enough() {
        let present =
            [("libc6", "2.41-12+deb13u5"), ("libteec2", "4.11.0-1")].map(|(name, version)| Deb {
                name: name.into(),
                version: version.into(),
                path: PathBuf::new(),
            });
        for (depends, runs) in [
            ("libc6 (>= 2.34), libteec2 (>= 4.11.0)\n,adduser, libc6\n,", true),
            ("libc6 (>= 2.9), libssl4 | libteec2 (= 4.11.0-1)", true),
            ("libc6 (>= 2.43), libteec2", false),
            ("libc6, libteec2 (>= 4.12.0)", false),
            ("libc6, libssl4 (>= 4.0.0)", false),
        ] {
            assert_eq!(has_libraries(depends, &present), runs, "{depends}");
        }
    }
}
