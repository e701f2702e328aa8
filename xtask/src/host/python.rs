//! Debian's Python with pinned packages from PyPI, and the checks of Lull's Python programs.

use std::path::{Path, PathBuf};
use std::process::Command;

use miette::Result;

use crate::Toolchain;
use crate::host::cache::Recipe;
use crate::host::debian::{HOST_ARCH, SUITE, Tools, VERSIONS};
use crate::host::{files, process, workspace};

/// Each program's folder, and the packages that it imports.
const PROJECTS: [(&str, Packages); 2] = [RADIO, PROVER];
const RADIO: (&str, Packages) = ("tests/peers/bluetooth", BUMBLE);
const PROVER: (&str, Packages) = ("tests/prover", ENGINES);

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
const ENGINES: Packages = Packages {
    name: "pypcode-and-z3",
    requirements: include_str!("../../../tests/prover/requirements.txt"),
};
const LINTERS: Packages = Packages {
    name: "ruff-and-mypy",
    requirements: include_str!("../../../tests/peers/bluetooth/requirements-lint.txt"),
};
/// Every set that the tool may fetch.
pub const SETS: [Packages; 3] = [BUMBLE, ENGINES, LINTERS];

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

fn in_project(toolchain: &Toolchain, (folder, packages): (&str, Packages)) -> Result<Command> {
    let mut python = interpreter(&tools(toolchain)?, &[&packages.install(toolchain)?]);
    python.current_dir(workspace::root().join(folder));
    Ok(python)
}

/// A `python3` command that can import Bumble and the package `radio`.
pub fn with_bumble(toolchain: &Toolchain) -> Result<Command> {
    in_project(toolchain, RADIO)
}

/// One that can import the package `prover`.
pub fn with_prover(toolchain: &Toolchain) -> Result<Command> {
    in_project(toolchain, PROVER)
}

/// Runs Ruff and mypy, even after one has failed, and says whether both passed.
pub fn lint(toolchain: &Toolchain) -> Result<bool> {
    let (linters, mut passed) = (LINTERS.install(toolchain)?, true);
    for (folder, packages) in PROJECTS {
        let project = workspace::root().join(folder);
        for check in [&["check"][..], &["format", "--diff"]] {
            let mut ruff = Command::new(linters.join("bin/ruff"));
            passed &=
                process::run_visibly(ruff.args(check).arg("--no-cache").current_dir(&project))?;
        }
        let mut mypy = interpreter(&tools(toolchain)?, &[&linters, &packages.install(toolchain)?]);
        mypy.args(["-m", "mypy", "--cache-dir=/dev/null"]).current_dir(&project);
        passed &= process::run_visibly(&mut mypy)?;
    }
    Ok(passed)
}

/// Runs the programs' unit tests, and says whether they passed.
pub fn test(toolchain: &Toolchain) -> Result<bool> {
    PROJECTS.into_iter().try_fold(true, |passed, project| {
        let mut python = in_project(toolchain, project)?;
        Ok(passed & process::run_visibly(python.args(["-m", "unittest", "discover", "tests"]))?)
    })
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
