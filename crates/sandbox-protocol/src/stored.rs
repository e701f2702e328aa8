//! Where the main Linux keeps a VM's file, and how that starts. The agent knows the rest.

use std::path::{Path, PathBuf};

/// The file's name, in its [`folder`].
pub const FILE: &str = "data";
/// What it starts with, before its version.
pub const MAGIC: &[u8; 8] = b"LULLDATA";
/// The version that is not encrypted.
pub const PLAIN: u32 = 1;
/// The version that is encrypted under the VM's key.
pub const SEALED: u32 = 2;

/// The folder of the VM `name`.
pub fn folder(name: &str) -> PathBuf {
    Path::new("/var/lib/lull").join(name)
}

/// The start of a file of this `version`.
pub fn header(version: u32) -> Vec<u8> {
    [&MAGIC[..], &version.to_le_bytes()].concat()
}
