//! The `lint` suite: rustfmt, Clippy, rustdoc, the manual's links, ShellCheck, Ruff and mypy.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use miette::Result;
use walkdir::{DirEntry, WalkDir};

use crate::Toolchain;
use crate::build::cross::Build;
use crate::build::optee;
use crate::host::workspace::{self, Workspace};
use crate::host::{process, python};

/// The crates that the manual tells users to depend on.
const API: [&str; 12] = [
    "lull-abi",
    "lull-attestation",
    "lull-client",
    "lull-console-protocol",
    "lull-keystore-protocol",
    "lull-sandbox-protocol",
    "lull-sdk",
    "lull-service",
    "lull-testbed",
    "lull-usb-channel",
    "lull-usb-drivers",
    "lull-vault-protocol",
];

/// Runs every check, even after one has failed, and says whether all passed.
pub(super) fn run(toolchain: &Toolchain, workspace: &Workspace) -> Result<bool> {
    let mut passed = process::run_visibly(workspace::cargo().args(["fmt", "--all", "--check"]))?;

    let mut host_clippy = workspace::cargo();
    host_clippy.args(["clippy", "--all-targets", "--keep-going"]);
    for member in &workspace.members {
        // Built one at a time, so checked one at a time: each keeps its own features.
        if let Some(triple) = &member.triple {
            passed &= toolchain.clippy(&Build::package(&member.name, triple.parse()?))?;
        }
        if member.triple.is_none() || member.has_host_tests {
            host_clippy.args(["--package", &member.name]);
        }
    }
    passed &= process::run_visibly(host_clippy.args(["--", "-D", "warnings"]))?;
    passed &= optee::lint_examples(toolchain)?;
    passed &= documentation()?;

    let tools = toolchain.debian().tools("shellcheck", &["shellcheck"])?;
    let scripts = shell_scripts(workspace::root());
    passed &= process::run_visibly(tools.command("shellcheck").args(scripts))?;
    passed &= python::lint(toolchain)?;
    Ok(passed)
}

/// Builds the API's pages and their examples, and follows the manual's links.
fn documentation() -> Result<bool> {
    let packages = API.map(|name| format!("--package={name}"));
    let mut pages = workspace::cargo();
    pages.args(["doc", "--no-deps"]).args(&packages).env("RUSTDOCFLAGS", "-D warnings");
    let links = ["test", "--package=lull", "--test=manual"];
    Ok(process::run_visibly(&mut pages)?
        & process::run_visibly(workspace::cargo().args(["test", "--doc"]).args(&packages))?
        & process::run_visibly(workspace::cargo().args(links))?)
}

fn shell_scripts(root: &Path) -> Vec<PathBuf> {
    let is_source = |entry: &DirEntry| {
        let is_build_output = entry.path().join("CACHEDIR.TAG").exists();
        !is_build_output && entry.file_name() != ".git" && entry.file_name() != "target"
    };
    let entries = WalkDir::new(root).min_depth(1).sort_by_file_name();
    let entries = entries.into_iter().filter_entry(is_source).flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    let paths = files.map(DirEntry::into_path);
    paths.filter(|path| is_shell_script(path)).collect()
}

fn is_shell_script(path: &Path) -> bool {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(100).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    let line = start.lines().next().unwrap_or_default();
    let mut words = line.split([' ', '/']);
    let names_a_shell = words.any(|word| matches!(word, "sh" | "ash" | "dash" | "bash"));
    (line.starts_with("#!") && names_a_shell)
        || line.starts_with("# shellcheck")
        || path.extension().is_some_and(|extension| extension == "sh")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::files;

    #[test]
    fn scripts_are_found_by_name_or_first_line() {
        let root = tempfile::tempdir().unwrap();
        let scripts = [
            (".ci/run", "#!/usr/bin/env bash\n"),
            ("a.sh", ""),
            ("init", "#!/usr/bin/busybox sh\n"),
            ("profile", "# shellcheck shell=sh\n"),
        ];
        let others = [("lib.rs", "#![no_std]\n"), ("target/b.sh", "")];
        for (name, text) in scripts.iter().chain(&others) {
            files::write(&root.path().join(name), text).unwrap();
        }
        let expected = scripts.map(|(name, _)| root.path().join(name));
        assert_eq!(shell_scripts(root.path()), expected);
    }
}
