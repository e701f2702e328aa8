//! OP-TEE's source, from Debian.

use std::path::{Path, PathBuf};

use miette::{Result, bail};
use sha2::{Digest, Sha256};

use super::SUITE;
use crate::Toolchain;
use crate::host::cache::Recipe;
use crate::host::debian::VERSIONS;
use crate::host::{files, progress, text};

/// The release that the platform folder is written and tested for.
pub(super) const RELEASE: &str = "4.10.0";
/// Debian's package of it, and the [`digest`] of that.
const TESTED_VERSION: &str = "4.10.0-2";
const TESTED_DIGEST: &str = "9cf0eb3cb9ccdf39273220df28be5141d8d5ac38508cf1cae1b89bfb465454b8";

/// The checked source's folder.
///
/// Debian keeps only its newest version. One that Lull has not been tested with is taken on
/// Debian's signature, and builds only if every hook of the platform still binds.
pub fn debian_source(toolchain: &Toolchain) -> Result<PathBuf> {
    let source = toolchain.debian().source(SUITE, "optee-os")?;
    let recipe = Recipe::new("optee-checked", 1).with_path(&source).with(TESTED_DIGEST);
    toolchain.cache().entry(&recipe, "Checking OP-TEE's source", |_| {
        let record = files::read_text(&source.with_file_name(VERSIONS))?;
        let version = record.split_whitespace().nth(1).unwrap_or_default();
        if let Some(notice) = judge(version, &source)? {
            progress::suspend(|| eprintln!("{notice}"));
        }
        Ok(())
    })?;
    Ok(source)
}

/// Returns what the user should know of this source, if anything.
fn judge(version: &str, source: &Path) -> Result<Option<String>> {
    if version != TESTED_VERSION {
        return Ok(Some(format!(
            "Debian now has OP-TEE {}, and Lull was tested with {TESTED_VERSION}. Using Debian's; \
             for the tested release, set `source` to a checkout of optee_os {RELEASE}.",
            text::escape(version)
        )));
    }
    let found = digest(source)?;
    if found != TESTED_DIGEST {
        bail!(
            help = format!("remove {:?} to fetch it again", source.parent().unwrap_or(source)),
            "the source of OP-TEE {version} has the digest {found}, and should have {TESTED_DIGEST}"
        );
    }
    Ok(None)
}

/// Covers each file's name and contents, without the folders of Debian's packaging.
fn digest(source: &Path) -> Result<String> {
    let mut digest = Sha256::new();
    for entry in files::walk(source)? {
        let name = entry.path().strip_prefix(source).unwrap_or(entry.path());
        if entry.path().is_file() && !name.starts_with("debian") && !name.starts_with(".pc") {
            let contents = files::read(entry.path())?;
            digest.update(format!("{}\0{}\0", name.display(), contents.len()));
            digest.update(contents);
        }
    }
    Ok(hex::encode(digest.finalize()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tested_version_must_be_the_tested_source_and_a_newer_one_is_announced() {
        let source = tempfile::tempdir().unwrap();
        let error = judge(TESTED_VERSION, source.path()).unwrap_err().to_string();
        assert!(error.contains(TESTED_DIGEST), "{error}");
        let notice = judge("4.11.0-1", source.path()).unwrap().unwrap();
        assert!(notice.contains("4.11.0-1") && notice.contains("`source`"), "{notice}");
    }

    #[test]
    fn the_digest_follows_the_source_and_not_its_folder_or_packaging() {
        let of = |tree: &[(&str, &str)]| {
            let source = tempfile::tempdir().unwrap();
            for (name, text) in tree {
                files::write(&source.path().join(name), text).unwrap();
            }
            digest(source.path()).unwrap()
        };
        let plain = of(&[("core/a.c", "x")]);
        assert_eq!(of(&[("core/a.c", "x"), (".pc/applied", "1"), ("debian/rules", "")]), plain);
        assert_ne!(of(&[("core/a.c", "y")]), plain);
        assert_ne!(of(&[("core/b.c", "x")]), plain);
    }
}
