//! The few packages that the host itself must have.

use std::io::IsTerminal;
use std::path::Path;
use std::process::Command;

use miette::{Result, bail};

use crate::host::cache::Cache;
use crate::host::{process, progress};

/// A package of the host's distribution.
#[derive(Clone, Copy, Debug)]
pub struct HostPackage {
    /// The name to give `apt-get install`.
    pub name: &'static str,
    /// A file that shows it to be installed.
    pub file: &'static str,
}

/// The keys that Debian's archive is signed with.
pub const KEYRING: HostPackage = HostPackage {
    name: "debian-archive-keyring",
    file: "/usr/share/keyrings/debian-archive-keyring.gpg",
};
/// Knows a Debian mirror, on hosts whose apt does not.
pub const MMDEBSTRAP: HostPackage = HostPackage { name: "mmdebstrap", file: "/usr/bin/mmdebstrap" };
/// Unpacks source packages.
pub const DPKG_DEV: HostPackage = HostPackage { name: "dpkg-dev", file: "/usr/bin/dpkg-source" };

impl HostPackage {
    /// Whether the host has it.
    pub fn is_installed(&self) -> bool {
        Path::new(self.file).exists()
    }
}

/// Installs those of `packages` that are missing, after naming them.
pub fn require(cache: &Cache, packages: &[HostPackage]) -> Result<()> {
    let _one_installer = cache.lock("host-packages")?;
    let missing = packages.iter().filter(|package| !package.is_installed());
    let names: Vec<_> = missing.map(|package| package.name).collect();
    if names.is_empty() {
        return Ok(());
    }
    let list = names.join(" ");
    let installed = progress::suspend(|| {
        eprintln!("Installing on this machine, as root: {list}");
        // Stale or empty lists are the usual cause of a failed install, which is what counts.
        let _ = apt_get_as_root(&["update"], &[]);
        apt_get_as_root(&["install", "--yes", "--no-install-recommends"], &names)
    });
    if !installed {
        bail!(
            help = format!("run `sudo apt-get install {list}`, then this command again"),
            "cannot install the host packages that Lull needs: {list}"
        );
    }
    Ok(())
}

fn apt_get_as_root(arguments: &[&str], names: &[&str]) -> bool {
    let mut command = Command::new("apt-get");
    if !rustix::process::geteuid().is_root() {
        command = Command::new("sudo");
        if !std::io::stderr().is_terminal() {
            command.arg("--non-interactive");
        }
        command.arg("apt-get");
    }
    // Not tied to the tool's life: killing dpkg halfway would damage the host.
    command.arg("-qq").args(arguments).args(names);
    let status = command.stdout(std::io::stderr()).status();
    status.is_ok_and(|status| status.success())
}

/// Fails unless the host has apt and dpkg, which no package can bring.
pub fn check_distribution() -> Result<()> {
    for program in ["apt-get", "apt-config", "dpkg-deb"] {
        if process::find(program).is_none() {
            bail!(
                help = "run Lull's tool on Debian or Ubuntu, or in a container of either",
                "`{program}` is not on PATH, and Lull needs it to fetch Debian's packages"
            );
        }
    }
    Ok(())
}
