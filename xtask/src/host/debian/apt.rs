//! Drives apt on a state of its own, with none of the host's sources, pins or hooks.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use miette::{Report, Result, miette};

use super::mirror::{self, Mirror};
use super::{Deb, Dependencies, HOST_ARCH, SUITE, host, unpack};
use crate::host::cache::{Cache, Recipe, RunFolder};
use crate::host::{files, process, progress};

/// Releases from old to new. Each one's keyring package can verify the next.
const RELEASES: [&str; 3] = ["bullseye", "bookworm", SUITE];

/// The suites whose security updates are in an archive of their own.
const WITH_SECURITY_SUITE: [&str; 4] = ["bookworm", SUITE, "oldstable", "stable"];

/// The kind of an index's cache entry.
pub(super) const INDEX: &str = "index";

/// How the host reaches and dates archives. All its other settings are left out.
const INHERITED_SETTINGS: [&str; 7] = [
    "acquire::http::",
    "acquire::https::",
    "acquire::ftp::",
    "acquire::forceipv",
    "acquire::retries ",
    "acquire::check-date ",
    "acquire::check-valid-until ",
];

/// What a list of names stands for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Selection {
    Binary(Dependencies),
    Source,
}

/// One package index of a mirror. Its user holds the cache's apt lock.
#[derive(Clone, Copy)]
pub(super) struct Index<'a> {
    pub cache: &'a Cache,
    pub mirror: &'a Mirror,
    pub suite: &'a str,
    pub arch: &'a str,
    pub selection: Selection,
}

impl Index<'_> {
    /// Returns the files of the named packages, downloading those that are not cached.
    pub fn fetch(&self, names: &[&str]) -> Result<Vec<PathBuf>> {
        let (state, is_fresh) = self.state()?;
        let mut fetched = self.fetch_with(&state, names);
        if fetched.is_err() && !is_fresh {
            // Mirrors drop superseded versions, so an old index names files that are gone.
            self.cache.forget(&self.recipe())?;
            fetched = self.fetch_with(&self.state()?.0, names);
        }
        fetched.map_err(|cause| {
            let (list, suite, arch) = (names.join(", "), self.suite, self.arch);
            miette!(
                help = "check the package names and the network, then run the command again",
                "cannot get {list} from Debian {suite} for {arch}: {cause}"
            )
        })
    }

    /// The sorted names of the files that [`Self::fetch`] would return, if it knows every package.
    pub fn resolve(&self, names: &[&str]) -> Result<Option<Vec<String>>> {
        let listing = Apt::new(self, &self.state()?.0)?.list(self.selection, names);
        Ok(listing.ok().map(|listing| {
            let files = listed_files(&listing).into_iter().map(|(file, _)| file.to_owned());
            files.collect::<BTreeSet<_>>().into_iter().collect()
        }))
    }

    /// The address and the suite of each archive that it draws on.
    fn archives(&self) -> Vec<String> {
        let Mirror { main, security } = self.mirror;
        let security = security.iter().filter(|_| WITH_SECURITY_SUITE.contains(&self.suite));
        let security = security.map(|address| format!("{address} {}-security", self.suite));
        [format!("{main} {}", self.suite)].into_iter().chain(security).collect()
    }

    fn line_type(&self) -> &'static str {
        match self.selection {
            Selection::Binary(_) => "deb",
            Selection::Source => "deb-src",
        }
    }

    fn recipe(&self) -> Recipe {
        let recipe = Recipe::new(INDEX, 1).with(self.archives().join(" "));
        recipe.with(self.arch).with(self.line_type())
    }

    /// The folder with the verified index, and whether it was downloaded just now.
    fn state(&self) -> Result<(PathBuf, bool)> {
        let mut is_fresh = false;
        let label = format!("Reading Debian's {} {} index", self.suite, self.arch);
        let state = self.cache.entry(&self.recipe(), &label, |state| {
            is_fresh = true;
            host::require(self.cache, &[host::KEYRING])?;
            let mut updated = self.update(state, Path::new(host::KEYRING.file));
            if updated.as_ref().is_err_and(lacks_key)
                && let Some(earlier) = release_before(self.suite)
            {
                updated = self.update(state, &self.keyring_of(earlier)?);
            }
            updated.map_err(|cause| {
                let help = if lacks_key(&cause) {
                    "install a current debian-archive-keyring package".into()
                } else {
                    format!(
                        "check the suite's name and the network, or set {} or {}",
                        mirror::SETTING,
                        mirror::SECURITY_SETTING
                    )
                };
                miette!(help = help, "{cause}")
            })
        })?;
        Ok((state, is_fresh))
    }

    fn update(&self, state: &Path, keyring: &Path) -> Result<()> {
        let trusted = state.join("keyring.gpg");
        files::copy(keyring, &trusted)?;
        let line = |archive: &String| {
            let (kind, keys) = (self.line_type(), trusted.display());
            format!("{kind} [signed-by={keys}] {archive} main contrib non-free non-free-firmware\n")
        };
        let lines: String = self.archives().iter().map(line).collect();
        files::write(&state.join("sources.list"), lines)?;
        files::write(&state.join("status"), "")?;
        for folder in ["lists/partial", "cache/archives/partial", "empty"] {
            files::create_folder(&state.join(folder))?;
        }
        Apt::new(self, state)?.run(&["update", "--error-on=any"], &[])?;
        Ok(())
    }

    /// Gets the keys that `suite` ships, which may be newer than the host's.
    fn keyring_of(&self, suite: &str) -> Result<PathBuf> {
        let earlier = Index {
            suite,
            arch: HOST_ARCH,
            selection: Selection::Binary(Dependencies::Omitted),
            ..*self
        };
        let recipe = Recipe::new("keyring", 1).with(earlier.suite);
        let root = self.cache.entry(&recipe, "Fetching Debian's keys", |root| {
            let paths = earlier.fetch(&[host::KEYRING.name])?;
            unpack(&paths.into_iter().map(Deb::at).collect::<Vec<_>>(), root)
        })?;
        Ok(root.join(host::KEYRING.file.trim_start_matches('/')))
    }

    fn fetch_with(&self, state: &Path, names: &[&str]) -> Result<Vec<PathBuf>> {
        let apt = Apt::new(self, state)?;
        let listing = apt.list(self.selection, names)?;
        let wanted = listed_files(&listing);
        let downloads = self.cache.downloads()?;
        let is_missing = |(file, _): &(&str, u64)| !downloads.join(file).exists();
        let missing: Vec<_> = wanted.iter().copied().filter(is_missing).collect();

        if !missing.is_empty() {
            let mebibytes = missing.iter().map(|(_, size)| size).sum::<u64>() >> 20;
            let _step = progress::step(format!("Downloading {mebibytes} MiB"));
            if self.selection == Selection::Source {
                apt.run(&["source", "--download-only"], names)?;
            } else {
                let packages = missing.iter().filter_map(|(f, _)| f.split('_').next());
                apt.run(&["download"], &packages.collect::<Vec<_>>())?;
            }
            // Only files that apt has verified enter the cache.
            for (file, _) in missing {
                files::rename(&apt.scratch.path().join(file), &downloads.join(file))?;
            }
        }
        let paths = wanted.iter().map(|(file, _)| downloads.join(file));
        Ok(paths.inspect(|path| files::touch(path)).collect())
    }
}

/// apt, set up for one index. Its settings can hold a proxy's password, so they are not kept.
struct Apt {
    scratch: RunFolder,
}

impl Apt {
    fn new(index: &Index, state: &Path) -> Result<Self> {
        let host_settings = process::run(Command::new("apt-config").arg("dump"))?;
        let scratch = index.cache.run_folder()?;
        let settings = settings(&host_settings, state, index.arch);
        files::write(&scratch.path().join("apt.conf"), settings)?;
        Ok(Self { scratch })
    }

    /// What fetching `names` would download, for [`listed_files`].
    fn list(&self, selection: Selection, names: &[&str]) -> Result<String> {
        let action = match selection {
            Selection::Binary(Dependencies::Included) => "install",
            Selection::Binary(Dependencies::Omitted) => "download",
            Selection::Source => "source",
        };
        self.run(&[action, "--print-uris"], names)
    }

    fn run(&self, arguments: &[&str], names: &[&str]) -> Result<String> {
        process::run(
            Command::new("apt-get")
                .env("APT_CONFIG", self.scratch.path().join("apt.conf"))
                .env("LC_ALL", "C")
                .current_dir(self.scratch.path())
                .args(["--quiet", "--yes"])
                .args(arguments)
                .args(names),
        )
    }
}

fn settings(host_settings: &str, state: &Path, arch: &str) -> String {
    let state = state.display();
    let mut settings = format!(
        r#"Dir::Etc::main "/dev/null";
Dir::Etc::parts "{state}/empty";
Dir::Etc::preferences "/dev/null";
Dir::Etc::preferencesparts "{state}/empty";
Dir::Etc::sourcelist "{state}/sources.list";
Dir::Etc::sourceparts "{state}/empty";
Dir::State "{state}";
Dir::State::status "{state}/status";
Dir::Cache "{state}/cache";
APT::Architecture "{arch}";
APT::Architectures {{ "{arch}"; }};
APT::Cmd::Pattern-Only "true";
APT::Install-Recommends "false";
APT::Sandbox::User "root";
Acquire::Languages "none";
Acquire::Retries "3";
Debug::NoLocking "true";
"#
    );
    for line in host_settings.lines() {
        let lower_case = line.to_ascii_lowercase();
        if INHERITED_SETTINGS.iter().any(|s| lower_case.starts_with(s)) {
            settings.extend([line, "\n"]);
        }
    }
    settings
}

/// The name and size of each file in the output of `--print-uris`.
fn listed_files(listing: &str) -> Vec<(&str, u64)> {
    let lines = listing.lines().filter(|line| line.starts_with('\''));
    lines
        .filter_map(|line| {
            let mut fields = line.split(' ').skip(1);
            Some((fields.next()?, fields.next()?.parse().ok()?))
        })
        .collect()
}

fn release_before(suite: &str) -> Option<&'static str> {
    RELEASES.into_iter().take_while(|&r| r != suite).last()
}

/// Recognises the complaints of both of apt's verifiers, gpgv and sqv.
fn lacks_key(failure: &Report) -> bool {
    let message = failure.to_string();
    message.contains("NO_PUBKEY") || message.contains("Missing key")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hosts_proxy_is_kept_but_not_its_hooks_or_its_laxness() {
        let host = r#"Acquire::http::Proxy "http://proxy.example:3128";
APT::Update::Post-Invoke-Success:: "touch /var/stamp";
Acquire::AllowInsecureRepositories "1";
Dir::Etc::sourceparts "sources.list.d";"#;
        let settings = settings(host, Path::new("/state"), "arm64");
        let inherited: Vec<_> = host.lines().map(|line| settings.contains(line)).collect();
        assert_eq!(inherited, [true, false, false, false]);
    }

    #[test]
    fn a_release_has_its_security_updates_and_no_other_suite_has_any() {
        let mirror = &Mirror { main: "m".into(), security: Some("s".into()) };
        let (cache, selection) = (&Cache::at("/cache".as_ref()).unwrap(), Selection::Source);
        let archives = |suite| Index { cache, mirror, suite, arch: "arm64", selection }.archives();
        assert_eq!(archives("trixie"), ["m trixie", "s trixie-security"]);
        assert_eq!(["sid", "trixie-backports"].map(archives), [["m sid"], ["m trixie-backports"]]);
    }

    #[test]
    fn keys_come_from_the_release_before() {
        let earlier = ["sid", "trixie", "bookworm", "bullseye"].map(release_before);
        let expected = [Some("trixie"), Some("bookworm"), Some("bullseye"), None];
        assert_eq!(earlier, expected);
    }

    #[test]
    fn a_listing_gives_files_and_sizes() {
        let listing = "Reading package lists...\n\
            'http://mirror.example/pool/a_1.0%2bb9_arm64.deb' a_1%3a1.0+b9_arm64.deb 45 SHA256:38\n";
        assert_eq!(listed_files(listing), [("a_1%3a1.0+b9_arm64.deb", 45)]);
    }
}
