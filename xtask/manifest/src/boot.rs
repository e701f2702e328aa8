//! The `[boot]` table.

use crate::error::{Error, Located};
use crate::value::Value;
use std::path::PathBuf;

/// A key, as a manifest or a flag names it.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum KeyChoice {
    /// The published key, which anyone can use.
    Development,
    /// The key in a file.
    File(PathBuf),
}

impl KeyChoice {
    /// What asks for a published key. A file of that name is `./development`.
    pub const DEVELOPMENT: &str = "development";

    /// The key that a flag's value names.
    pub fn new(word_or_path: impl Into<PathBuf>) -> Self {
        match word_or_path.into() {
            word if word.as_os_str() == Self::DEVELOPMENT => Self::Development,
            path => Self::File(path),
        }
    }

    pub(crate) fn read(value: &Value) -> Result<Located<Self>, Error> {
        let path = value.path()?;
        Ok(value.locate(match value.string("key.pem")? {
            Self::DEVELOPMENT => Self::Development,
            _ => Self::File(path.value),
        }))
    }
}

/// How the bundle is signed.
#[derive(Clone, Debug, Default)]
pub struct Boot {
    /// An Ed25519 private key. It need not exist until a bundle is signed with it.
    pub signing_key: Option<Located<KeyChoice>>,
    /// A device that has booted the bundle refuses its signer's bundles with a lower one.
    pub security_version: u64,
}

impl Boot {
    pub(crate) fn read(value: &Value) -> Result<Self, Error> {
        let table = value.table("boot")?;
        table.allow(&["signing-key", "security-version"])?;
        let version = table.read("security-version", |value| value.integer("1"))?;
        Ok(Self {
            signing_key: table.read("signing-key", KeyChoice::read)?,
            security_version: version.unwrap_or_default(),
        })
    }
}
