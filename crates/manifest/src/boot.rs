//! The `[boot]` table.

use crate::error::{Error, Located};
use crate::value::Value;
use std::path::PathBuf;

/// How the bundle is signed.
#[derive(Clone, Debug, Default)]
pub struct Boot {
    /// An Ed25519 private key. It need not exist until a bundle is signed with it.
    pub signing_key: Option<Located<PathBuf>>,
    /// A device that has booted the bundle refuses its signer's bundles with a lower one.
    pub security_version: u64,
}

impl Boot {
    pub(crate) fn read(value: &Value) -> Result<Self, Error> {
        let table = value.table("boot")?;
        table.allow(&["signing-key", "security-version"])?;
        let version = table.read("security-version", |value| value.integer("1"))?;
        Ok(Self {
            signing_key: table.read("signing-key", Value::path)?,
            security_version: version.unwrap_or_default(),
        })
    }
}
