//! Chooses a Debian mirror.

use std::path::Path;
use std::process::Command;

use miette::{Result, bail, miette};

use super::host;
use crate::host::cache::Cache;
use crate::host::{files, process};

pub(super) const SETTING: &str = "LULL_DEBIAN_MIRROR";
pub(super) const SECURITY_SETTING: &str = "LULL_DEBIAN_SECURITY_MIRROR";
const CODE_NAMES: [&str; 6] = ["bullseye", "bookworm", "trixie", "forky", "duke", "sid"];
/// Other vendors use these suite names too.
const ALIASES: [&str; 3] = ["oldstable", "stable", "testing"];

/// Where Debian's archives are.
pub(super) struct Mirror {
    pub main: String,
    /// Absent only if the user says that there is none.
    pub security: Option<String>,
}

/// The mirror's address and where it came from, if one is known without installing anything.
pub fn known() -> Result<Option<(String, &'static str)>> {
    host::check_distribution()?;
    if let Some(address) = setting(SETTING) {
        return Ok(Some((checked(SETTING, address)?, SETTING)));
    }
    let from_apt = from_host_apt().map(|address| (address, "the host's apt"));
    Ok(from_apt.or_else(|| {
        let script = files::read_text(Path::new(host::MMDEBSTRAP.file)).ok()?;
        Some((mmdebstrap_default(&script)?, "mmdebstrap's default"))
    }))
}

fn setting(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

fn checked(setting: &str, address: String) -> Result<String> {
    if !address.contains(":/") || address.contains(char::is_whitespace) {
        bail!(
            help = "give the address of the folder that holds dists/ and pool/",
            "{setting} is {address:?}, which is not an address"
        );
    }
    Ok(address)
}

/// The mirror, installing mmdebstrap for its default if no other is known.
pub(super) fn find(cache: &Cache) -> Result<Mirror> {
    let mut found = known()?;
    if found.is_none() {
        host::require(cache, &[host::KEYRING, host::MMDEBSTRAP])?;
        found = known()?;
    }
    let (main, origin) = found
        .ok_or_else(|| miette!(help = format!("set {SETTING}"), "no Debian mirror is known"))?;
    let security = match setting(SECURITY_SETTING) {
        Some(word) if word == "none" => None,
        Some(address) => Some(checked(SECURITY_SETTING, address)?),
        None => {
            // Whoever names a mirror may reach no other.
            let hosts = host_sources(&["--no-release-info"]).filter(|_| origin != SETTING);
            Some(security_beside(&main, &hosts.unwrap_or_default()))
        }
    };
    Ok(Mirror { main, security })
}

/// The security archive among `ADDRESS SUITE` lines, or else where Debian's mirrors keep it.
fn security_beside(main: &str, sources: &str) -> String {
    let listed = sources
        .lines()
        .filter_map(|line| line.split_once(' '))
        .find(|(_, suite)| suite.strip_suffix("-security").is_some_and(is_debians));
    let usual = || format!("{}-security", main.trim_end_matches('/'));
    listed.map_or_else(usual, |(address, _suite)| address.to_owned())
}

fn is_debians(suite: &str) -> bool {
    CODE_NAMES.contains(&suite) || ALIASES.contains(&suite)
}

/// An `ADDRESS SUITE` line for each of the host's sources.
fn host_sources(arguments: &[&str]) -> Option<String> {
    let mut apt = Command::new("apt-get");
    apt.args(["indextargets", "--format", "$(REPO_URI) $(RELEASE)"]);
    process::run(apt.args(arguments).arg("Component: main")).ok()
}

fn from_host_apt() -> Option<String> {
    let confirmed = host_sources(&["Origin: Debian", "Label: Debian"])?;
    let confirmed = confirmed.split_whitespace().next().map(String::from);
    confirmed.or_else(|| guess(&host_sources(&["--no-release-info"])?))
}

/// Picks Debian's archive from `ADDRESS SUITE` lines, for hosts that have fetched no index yet.
fn guess(sources: &str) -> Option<String> {
    let sources: Vec<_> = sources.lines().filter_map(|l| l.split_once(' ')).collect();
    let with_updates =
        sources.iter().find(|(_, suite)| suite.strip_suffix("-updates").is_some_and(is_debians));
    let named_debian = sources.iter().find(|(address, suite)| {
        address.trim_end_matches('/').ends_with("/debian") && CODE_NAMES.contains(suite)
    });
    let (address, _suite) = with_updates.or(named_debian)?;
    Some((*address).to_owned())
}

/// mmdebstrap has no option that prints its default, so this reads it from the script.
fn mmdebstrap_default(script: &str) -> Option<String> {
    let code = script.lines().filter(|line| !line.trim().starts_with('#'));
    code.flat_map(|line| line.split(['\'', '"', ' ']))
        .find(|word| word.starts_with("http") && word.ends_with("/debian"))
        .map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    const VENDORS: &str = "https://browser.example/debian/ stable\n\
        https://vendor.example/apt/ bookworm\n\
        http://mirror.example/debian-security/ bookworm-security\n\
        http://mirror.example/ubuntu/ noble-updates\n";

    #[test]
    fn debian_is_told_from_other_archives() {
        assert_eq!(guess(VENDORS), None);
        for (address, suite) in [
            ("http://mirror.example/debian/", "sid"),
            ("mirror+file:/etc/apt/mirrors/main.list/", "trixie-updates"),
        ] {
            let sources = format!("{VENDORS}{address} {suite}\n");
            assert_eq!(guess(&sources).as_deref(), Some(address));
        }
    }

    #[test]
    fn security_updates_come_from_the_hosts_source_or_from_beside_the_mirror() {
        let ubuntu = "http://mirror.example/ubuntu/ noble-security\n";
        let beside = |sources| security_beside("http://near.example/debian/", sources);
        assert_eq!(beside(VENDORS), "http://mirror.example/debian-security/");
        assert_eq!(beside(ubuntu), "http://near.example/debian-security");
    }

    #[test]
    fn the_default_is_read_from_code_and_not_from_comments() {
        let script = "# see http://old.example/debian\nmy $m = 'http://mirror.example/debian';";
        let default = mmdebstrap_default(script);
        assert_eq!(default.as_deref(), Some("http://mirror.example/debian"));
    }
}
