//! Asks the compiler which files went into a program.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use miette::{Result, miette};
use serde_json::Value;

use crate::Toolchain;
use crate::build::cross::Target;
use crate::host::{files, process, progress, workspace};

/// The files that one crate was compiled from.
pub struct Sources {
    pub name: String,
    pub is_ours: bool,
    pub files: BTreeSet<PathBuf>,
}

/// Builds `package`, and returns its ELF file and the sources of each crate in it.
pub fn build(
    toolchain: &Toolchain,
    package: &str,
    target: Target,
) -> Result<(PathBuf, Vec<Sources>)> {
    let _step = progress::step(format!("Building {package}"));
    let mut cargo = toolchain.cross_cargo(target, workspace::root())?;
    cargo.args(["build", "--release", "--message-format=json-render-diagnostics"]);
    let messages = process::run(cargo.args(["--package", package]))?;

    let (mut elf, mut crates) = (None, Vec::new());
    for message in messages.lines().flat_map(serde_json::from_str::<Value>) {
        let path = |value: &Value| value.as_str().map(PathBuf::from);
        let (Some(output), Some(manifest)) =
            (path(&message["filenames"][0]), path(&message["manifest_path"]))
        else {
            continue;
        };
        // Build scripts and macros are built for the host, in another folder.
        if !output.iter().any(|folder| folder == target.triple()) {
            continue;
        }
        let folder = manifest.parent().expect("a manifest is a file");
        let mut files = dependencies(&files::read_text(&dependency_file(&output))?);
        // A program's list also has its build script, and the crates of ours that it links.
        files.retain(|file| file.starts_with(folder) && *file != folder.join("build.rs"));
        crates.push(Sources {
            name: message["target"]["name"].as_str().unwrap_or_default().replace('_', "-"),
            is_ours: message["package_id"].as_str().is_some_and(|id| id.starts_with("path+")),
            files,
        });
        elf = elf.or(path(&message["executable"]));
    }
    Ok((elf.ok_or_else(|| miette!("`{package}` builds no program"))?, crates))
}

/// `libNAME-HASH.rlib` has its list in `NAME-HASH.d`, and a program `NAME` in `NAME.d`.
fn dependency_file(output: &Path) -> PathBuf {
    let name = files::name(&output.with_extension("d"));
    let library = output.extension().and(name.strip_prefix("lib"));
    output.with_file_name(library.unwrap_or(&name))
}

/// What the first rule of a makefile depends on.
fn dependencies(makefile: &str) -> BTreeSet<PathBuf> {
    let rule = makefile.lines().next().unwrap_or_default().replace("\\ ", "\0");
    let (_, list) = rule.split_once(": ").unwrap_or_default();
    list.split(' ').map(|file| workspace::root().join(file.replace('\0', " "))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_may_be_relative_or_hold_spaces() {
        let found = dependencies("/out/a\\ b.d: /my\\ code/lib.rs src/entry.S\n\n/other: x\n");
        let expected = ["/my code/lib.rs".into(), workspace::root().join("src/entry.S")];
        assert_eq!(found, BTreeSet::from(expected));
    }

    #[test]
    fn only_a_library_has_a_prefix() {
        assert_eq!(dependency_file(Path::new("/d/liblibc-1f.rlib")), Path::new("/d/libc-1f.d"));
        assert_eq!(dependency_file(Path::new("/d/librarian")), Path::new("/d/librarian.d"));
    }
}
