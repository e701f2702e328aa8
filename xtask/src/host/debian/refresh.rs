//! Moves the cache to Debian's current packages.

use std::path::PathBuf;

use miette::Result;
use serde_json::json;

use super::apt::{INDEX, Index, Selection};
use super::{Dependencies, mirror};
use crate::host::cache::{Cache, inputs};
use crate::host::files;

const SELECTIONS: [(Selection, &str); 3] = [
    (Selection::Binary(Dependencies::Included), "with dependencies"),
    (Selection::Binary(Dependencies::Omitted), "alone"),
    (Selection::Source, "source"),
];

/// The suite, the architecture, the selection, the names, and the files that they stood for.
type Request = (String, String, String, Vec<String>, Vec<String>);

/// Notes that the entry being built has asked `index` for `names`, and got `paths`.
pub(super) fn note(index: &Index, names: &[&str], paths: &[PathBuf]) {
    let selection = SELECTIONS.iter().find(|(known, _)| *known == index.selection);
    let mut files: Vec<_> = paths.iter().map(|path| files::name(path)).collect();
    files.sort();
    let request = json!([index.suite, index.arch, selection.map(|(_, word)| word), names, files]);
    inputs::note(&request.to_string());
}

/// The names of the files in one of an entry's inputs, if they are source or are for `arch`.
pub fn files_for(arch: &str, input: &str) -> Vec<String> {
    match serde_json::from_str::<Request>(input) {
        Ok((_, found, selection, _, files)) if found == arch || selection == "source" => files,
        _ => Vec::new(),
    }
}

/// Reads Debian's indexes again, and drops what was made from packages that have been superseded.
/// Returns what it dropped.
pub fn drop_superseded(cache: &Cache) -> Result<Vec<String>> {
    let _one_apt_at_a_time = cache.lock("apt")?;
    let mirror = &mirror::find(cache)?;
    cache.forget_kind(INDEX)?;
    cache.drop_outdated(|input| {
        let request = serde_json::from_str::<Request>(input);
        let Ok((suite, arch, selection, names, used)) = &request else { return Ok(false) };
        let Some(&(selection, _)) = SELECTIONS.iter().find(|(_, word)| word == selection) else {
            return Ok(false);
        };
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let current = Index { cache, mirror, suite, arch, selection }.resolve(&names)?;
        // What Debian no longer has could not be fetched again.
        Ok(current.is_none_or(|current| current == *used))
    })
}
