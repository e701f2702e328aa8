//! The `new-tee` command: makes a TEE's crate and a manifest that boots it.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use miette::{Result, bail, miette};

use crate::host::files::{self, FileContext};
use crate::host::{text, workspace};

const PACKAGE: &str = include_str!("new_tee/package.toml.in");
const OWN_WORKSPACE: &str = include_str!("new_tee/workspace.toml.in");
const MAIN: &str = include_str!("new_tee/main.rs.in");
const MANIFEST: &str = include_str!("new_tee/lull.toml.in");
const CRATES: [(&str, &str); 3] =
    [("@SDK@", "crates/sdk"), ("@SERVICE@", "crates/service"), ("@TESTBED@", "xtask/testbed")];

/// The command's arguments.
#[derive(Debug, clap::Args)]
pub struct NewTee {
    /// The TEE's name, as `lullctl` will show it
    name: String,
    /// The folder to create [default: ./NAME]
    #[arg(long, value_name = "DIR")]
    path: Option<PathBuf>,
}

impl NewTee {
    /// Makes the crate and says how to boot it.
    pub fn run(&self) -> Result<()> {
        let name = &self.name;
        let folder = create(name, self.path.as_deref().unwrap_or(Path::new(name)))?;
        let manifest = folder.join("lull.toml");
        let here = std::env::current_dir().unwrap_or_default();
        // `cargo xtask` works inside the checkout alone, so only there is a relative path of use.
        let runs_here = crate::host::source::is_carried() || here.starts_with(workspace::root());
        let relative = manifest.strip_prefix(&here).ok().filter(|_| runs_here);
        let manifest = text::shell_word(&relative.unwrap_or(&manifest).to_string_lossy());
        let source = text::escape(&folder.join("src/main.rs").to_string_lossy());
        println!("Created `{name}`; its code is in {source}. To boot it and call it:\n");
        let tool = workspace::tool_command();
        println!("    {tool} qemu --system {manifest} --run 'echo world | lullctl call {name}'");
        Ok(())
    }
}

/// Writes the crate into `folder`, which must be new or empty, and returns that folder's full path.
pub fn create(name: &str, folder: &Path) -> Result<PathBuf> {
    lull_manifest::check_name(name)?;
    let mut package = PACKAGE.replace("@NAME@", name);
    for (mark, folder) in CRATES {
        let path = workspace::root().join(folder);
        let text =
            path.to_str().ok_or_else(|| miette!("Cargo cannot name {path:?}: it is not UTF-8"))?;
        // A JSON string is a TOML string too.
        package = package.replace(mark, &serde_json::Value::from(text).to_string());
    }
    refuse_to_overwrite(folder)?;
    files::create_folder(folder)?;
    let folder = folder.canonicalize().cannot("resolve", folder)?;

    let vault = if name == "vault" { "system-vault" } else { "vault" };
    let fill = |template: &str| template.replace("@NAME@", name).replace("@VAULT@", vault);
    let is_member = joins_lulls_workspace(&folder)?;
    if !is_member {
        package += OWN_WORKSPACE;
        files::write(&folder.join(".gitignore"), "/target\n")?;
        // Cargo keeps from this the versions that the SDK is tested with, and drops the rest.
        let versions = files::read(&workspace::root().join("Cargo.lock"))?;
        files::write(&folder.join("Cargo.lock"), versions)?;
    }
    files::write(&folder.join("src/main.rs"), fill(MAIN))?;
    files::write(&folder.join("lull.toml"), fill(MANIFEST))?;
    files::write(&folder.join("Cargo.toml"), package)?;
    Ok(folder)
}

fn refuse_to_overwrite(folder: &Path) -> Result<()> {
    match fs::read_dir(folder).map(|mut entries| entries.next().is_none()) {
        Ok(true) => Ok(()),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        Err(cause) if !folder.exists() => Err(cause).cannot("create", folder),
        _ => bail!(
            help = "choose another name, or give a new or empty folder with --path",
            "{folder:?} already exists, and nothing in it was changed"
        ),
    }
}

/// Whether a pattern in the workspace's `members` takes in `folder`.
/// A workspace of its own there would stop Cargo from reading Lull's.
fn joins_lulls_workspace(folder: &Path) -> Result<bool> {
    let root = workspace::root().canonicalize().cannot("resolve", workspace::root())?;
    let Some(parent) = folder.strip_prefix(&root).ok().and_then(Path::parent) else {
        return Ok(false);
    };
    let pattern = format!("\"{}/*\"", parent.display());
    Ok(files::read_text(&root.join("Cargo.toml"))?.contains(&pattern))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_new_crate_stands_alone_and_its_manifest_names_it() {
        let parent = tempfile::tempdir().unwrap();
        let folder = create("my-tee", &parent.path().join("it's here/tee")).unwrap();
        let manifest = lull_manifest::Manifest::load(&folder.join("lull.toml")).unwrap();
        assert_eq!(*manifest.tees[0].name, "my-tee");
        let members = workspace::Workspace::of(&folder).unwrap().members;
        assert_eq!(members.len(), 1);
        assert_eq!(members[0].triple.as_deref(), Some("aarch64-unknown-none"));
    }

    #[test]
    fn the_new_tee_may_call_a_vault_whatever_its_name() {
        let parent = tempfile::tempdir().unwrap();
        for name in ["my-tee", "vault"] {
            let folder = create(name, &parent.path().join(name)).unwrap();
            let tees = lull_manifest::Manifest::load(&folder.join("lull.toml")).unwrap().tees;
            assert_eq!((tees[1].role(), tees[1].callers.0), (lull_bundle::Role::Vault, 0b11));
        }
    }

    #[test]
    fn a_refusal_changes_nothing() {
        let parent = tempfile::tempdir().unwrap();
        let mine = parent.path().join("Cargo.toml");
        fs::write(&mine, "mine").unwrap();
        for taken in [parent.path(), &mine] {
            assert!(create("a", taken).unwrap_err().to_string().contains("already exists"));
        }
        for name in ["linux", "My TEE", "../a", ""] {
            assert!(create(name, &parent.path().join("new")).is_err(), "{name}");
        }
        assert_eq!(fs::read_to_string(&mine).unwrap(), "mine");
        assert_eq!(files::list(parent.path()), [mine]);
    }

    #[test]
    fn only_folders_that_a_pattern_takes_in_join_the_workspace() {
        let root = workspace::root().canonicalize().unwrap();
        assert!(joins_lulls_workspace(&root.join("crates/new")).unwrap());
        assert!(!joins_lulls_workspace(&root.join("crates/new/deeper")).unwrap());
        assert!(!joins_lulls_workspace(&root.join("new")).unwrap());
    }
}
