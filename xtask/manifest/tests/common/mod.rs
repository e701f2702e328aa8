//! What the manifest's tests share.

use lull_manifest::{Error, Manifest};
use std::path::Path;

/// Parses `bytes` as the file `/system/lull.toml`.
pub fn parse(bytes: impl AsRef<[u8]>) -> Result<Manifest, Error> {
    Manifest::parse(Path::new("/system/lull.toml"), bytes.as_ref())
}
