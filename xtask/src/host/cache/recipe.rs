//! Names a cache entry after everything that goes into it.

use std::path::Path;

use miette::Result;
use sha2::{Digest, Sha256};

use crate::host::files;

/// The inputs of a cache entry. Equal recipes share an entry.
#[derive(Clone)]
pub struct Recipe {
    kind: String,
    inputs: Sha256,
}

impl Recipe {
    /// Starts a recipe. Raise `revision` whenever the code that builds this kind changes its result.
    pub fn new(kind: &str, revision: u32) -> Self {
        let recipe = Self {
            kind: kind.replace(|c: char| !c.is_ascii_alphanumeric(), "-"),
            inputs: Sha256::new(),
        };
        recipe.with(kind).with(revision.to_le_bytes())
    }

    /// Adds an input.
    pub fn with(mut self, input: impl AsRef<[u8]>) -> Self {
        let input = input.as_ref();
        self.inputs.update((input.len() as u64).to_le_bytes());
        self.inputs.update(input);
        self
    }

    /// Adds a path's text, such as the folder of another entry.
    pub fn with_path(self, path: &Path) -> Self {
        self.with(path.as_os_str().as_encoded_bytes())
    }

    /// Adds the names and contents of all files below a folder, wherever that folder is.
    pub fn with_contents(mut self, folder: &Path) -> Result<Self> {
        for entry in files::walk(folder)? {
            let path = entry.path();
            if path.is_file() {
                let name = path.strip_prefix(folder).unwrap_or(path);
                self = self.with_path(name).with(files::read(path)?);
            }
        }
        Ok(self)
    }

    pub(super) fn key(&self) -> String {
        let digest = format!("{:x}", self.inputs.clone().finalize());
        format!("{}-{}", self.kind, &digest[..16])
    }
}
