//! Lull's source tree, and Cargo's view of it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use miette::{IntoDiagnostic, Result, bail};
use serde_json::Value;

use crate::host::process;

/// The top of Lull's source tree: the checkout, or an installed tool's own copy.
pub fn root() -> &'static Path {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).parent();
    crate::host::source::folder().or(checkout).expect("the tool is inside the workspace")
}

/// Where Cargo, rustc and rustup run. `doctor` unpacks no source, so there may be none.
pub fn working_folder() -> &'static Path {
    if root().is_dir() { root() } else { Path::new("/") }
}

/// What the user types to run this tool.
pub fn tool_command() -> &'static str {
    if crate::host::source::is_carried() { "lull" } else { "cargo xtask" }
}

/// A `cargo` command that runs at the top of the source tree.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    // These describe whichever package Cargo started. Build scripts that watch them would rerun
    // whenever the caller changes between the tool and a test.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    cargo.env_remove("OUT_DIR").current_dir(working_folder());
    cargo
}

/// A Cargo workspace.
#[derive(Debug)]
pub struct Workspace {
    /// Where Cargo builds it.
    pub target_folder: PathBuf,
    /// Its packages.
    pub members: Vec<Member>,
}

/// A package of a workspace.
#[derive(Debug)]
pub struct Member {
    /// The package's name.
    pub name: String,
    /// Its `package.metadata.lull.target`. Host crates have none.
    pub triple: Option<String>,
    /// Whether it is a TEE whose tests run on `lull-testbed`.
    pub has_host_tests: bool,
    /// The names of its integration tests.
    pub tests: Vec<String>,
}

impl Workspace {
    /// Reads the workspace that the package or workspace in `folder` belongs to.
    pub fn of(folder: &Path) -> Result<Self> {
        if env::var_os("CARGO").is_none() && process::find("cargo").is_none() {
            bail!(help = "install Rust with rustup", "this needs Cargo, which is not on PATH");
        }
        let json = process::run(
            cargo()
                .args(["metadata", "--no-deps", "--format-version=1"])
                .arg("--manifest-path")
                .arg(folder.join("Cargo.toml")),
        )?;
        let metadata: Value = serde_json::from_str(&json).into_diagnostic()?;
        Ok(Self {
            target_folder: string(&metadata["target_directory"]).into(),
            members: items(&metadata["packages"]).map(member).collect(),
        })
    }
}

fn member(package: &Value) -> Member {
    let tests = items(&package["targets"]).filter(|target| target["kind"][0] == "test");
    let triple = package["metadata"]["lull"]["target"].as_str();
    Member {
        name: string(&package["name"]),
        triple: triple.map(String::from),
        has_host_tests: items(&package["dependencies"]).any(|it| it["name"] == "lull-testbed"),
        tests: tests.map(|test| string(&test["name"])).collect(),
    }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
