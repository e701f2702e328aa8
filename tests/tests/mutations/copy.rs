//! A copy of the source tree in `target/mutations`. It is kept, so that later runs build little.

use crate::table::Mutation;
use lull::host::workspace::{self, Workspace};
use lull::host::{files, process};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Copy {
    source: PathBuf,
    target: PathBuf,
}

impl Copy {
    /// Also undoes the mutation of a run that was interrupted.
    pub fn refresh() -> Self {
        let folder = Workspace::of(workspace::root()).unwrap().target_folder.join("mutations");
        let copy = Self { source: folder.join("source"), target: folder.join("target") };
        mirror(workspace::root(), &copy.source);
        copy
    }

    /// Makes `command`, and any Cargo that it starts, work on the copy.
    pub fn enter<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.current_dir(&self.source).env("CARGO_TARGET_DIR", &self.target)
    }

    /// Builds the test program. It is built once, so no mutation reaches the tests or the tool.
    pub fn build_guards(&self) -> PathBuf {
        let mut cargo = workspace::cargo();
        self.enter(&mut cargo).args(["test", "--no-run", "--message-format=json"]);
        cargo.args(["--package", env!("CARGO_PKG_NAME"), "--test", "guards"]);
        println!("building the guards in {}", self.source.display());
        let messages = process::run(&mut cargo).unwrap();
        let mut messages = messages.lines().flat_map(serde_json::from_str::<Value>);
        messages.find_map(|message| message["executable"].as_str().map(PathBuf::from)).unwrap()
    }

    /// Runs `work` while `mutation` is in place.
    pub fn with<T>(&self, mutation: &Mutation, work: impl FnOnce() -> T) -> T {
        let file = self.source.join(mutation.file);
        let original = files::read_text(&file).unwrap();
        assert_eq!(original.matches(mutation.from).count(), 1, "{} is outdated", mutation.name);
        files::write(&file, original.replace(mutation.from, mutation.to)).unwrap();
        let result = work();
        files::write(&file, original).unwrap();
        result
    }
}

/// Leaves alone the files that are the same, whose times Cargo goes by.
fn mirror(from: &Path, to: &Path) {
    for old in files::list(to).iter().filter(|old| !from.join(files::name(old)).exists()) {
        fs::remove_dir_all(old).or_else(|_| fs::remove_file(old)).unwrap();
    }
    for entry in files::list(from) {
        let name = files::name(&entry);
        let copy = to.join(&name);
        if name == ".git" || name == "target" || entry.join("CACHEDIR.TAG").exists() {
            continue;
        } else if entry.is_dir() {
            mirror(&entry, &copy);
        } else if entry.is_file() && fs::read(&entry).ok() != fs::read(&copy).ok() {
            files::copy(&entry, &copy).unwrap();
        }
    }
}
