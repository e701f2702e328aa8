//! Debian's Python with pinned packages from PyPI, and the checks of Lull's one Python program.

use std::path::{Path, PathBuf};
use std::process::Command;

use miette::Result;

use crate::Toolchain;
use crate::host::cache::Recipe;
use crate::host::debian::{HOST_ARCH, SUITE, Tools, VERSIONS};
use crate::host::{files, process, workspace};

/// The emulated Bluetooth radio's source.
const PROJECT: &str = "tests/peers/bluetooth";

/// A set of packages that is complete, each at one version.
#[derive(Clone, Copy, Debug)]
pub struct Packages {
    /// What it is called in the cache and in reports.
    pub name: &'static str,
    requirements: &'static str,
}

const BUMBLE: Packages = Packages {
    name: "bumble",
    requirements: include_str!("../../../tests/peers/bluetooth/requirements.txt"),
};
const LINTERS: Packages = Packages {
    name: "ruff-and-mypy",
    requirements: include_str!("../../../tests/peers/bluetooth/requirements-lint.txt"),
};
/// Every set that the tool may fetch.
pub const SETS: [Packages; 2] = [BUMBLE, LINTERS];

impl Packages {
    /// Names the set's cache entry. The suite settles Python's version.
    pub fn recipe(&self) -> Recipe {
        Recipe::new(self.name, 1).with(SUITE).with(HOST_ARCH).with(self.requirements)
    }

    fn pins(&self) -> impl Iterator<Item = &'static str> {
        self.requirements.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
    }

    /// The cached folder that holds the set. pip keeps the user's index, proxy and certificates.
    fn install(&self, toolchain: &Toolchain) -> Result<PathBuf> {
        let label = format!("Fetching {}", self.name);
        toolchain.cache().entry(&self.recipe(), &label, |folder| {
            let mut pip = interpreter(&tools(toolchain)?, &[]);
            pip.args(["-m", "pip", "install", "--no-deps", "--only-binary=:all:", "--no-input"]);
            // These settings protect the user's own Python, which is not involved.
            pip.arg("--no-user").env("PIP_REQUIRE_VIRTUALENV", "false");
            process::run(pip.arg("--target").arg(folder).args(self.pins()))?;
            let versions = self.pins().map(|pin| pin.replace("==", " ") + "\n");
            files::write(&folder.join(VERSIONS), versions.collect::<String>())
        })
    }
}

fn tools(toolchain: &Toolchain) -> Result<Tools> {
    toolchain.debian().tools("python", &["python3", "python3-pip"])
}

/// A Python that sees `packages`, and nothing that the user has installed.
fn interpreter(tools: &Tools, packages: &[&Path]) -> Command {
    let mut python = tools.command("python3");
    let path = std::env::join_paths(packages).expect("the cache's path has no colon");
    python.env_remove("PYTHONHOME").env_remove("PYTHONSAFEPATH").env("PYTHONPATH", path);
    python.env("PYTHONNOUSERSITE", "1");
    // Compiled files go neither to the source tree nor to the user's choice of folder.
    python.env("PYTHONPYCACHEPREFIX", tools.root().join("compiled"));
    python.env_remove("PYTHONDONTWRITEBYTECODE");
    python
}

/// A `python3` command that can import Bumble and the package `radio`.
pub fn with_bumble(toolchain: &Toolchain) -> Result<Command> {
    let mut python = interpreter(&tools(toolchain)?, &[&BUMBLE.install(toolchain)?]);
    python.current_dir(workspace::root().join(PROJECT));
    Ok(python)
}

/// Runs Ruff and mypy, even after one has failed, and says whether both passed.
pub fn lint(toolchain: &Toolchain) -> Result<bool> {
    let project = workspace::root().join(PROJECT);
    let (linters, bumble) = (LINTERS.install(toolchain)?, BUMBLE.install(toolchain)?);
    let mut passed = true;
    for check in [&["check"][..], &["format", "--diff"]] {
        let mut ruff = Command::new(linters.join("bin/ruff"));
        passed &= process::run_visibly(ruff.args(check).arg("--no-cache").current_dir(&project))?;
    }
    let mut mypy = interpreter(&tools(toolchain)?, &[&linters, &bumble]);
    mypy.args(["-m", "mypy", "--cache-dir=/dev/null"]).current_dir(&project);
    Ok(passed & process::run_visibly(&mut mypy)?)
}

/// Runs the program's unit tests, and says whether they passed.
pub fn test(toolchain: &Toolchain) -> Result<bool> {
    process::run_visibly(with_bumble(toolchain)?.args(["-m", "unittest", "discover", "tests"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_package_is_pinned() {
        for pin in SETS.iter().flat_map(Packages::pins) {
            assert!(pin.split_once("==").is_some_and(|(_, version)| !version.is_empty()), "{pin}");
        }
    }
}
