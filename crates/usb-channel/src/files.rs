//! Reads the files of a proxy or a verifier.

use crate::allowed::Allowed;
use crate::{SigningKey, Stored, pem};
use std::fmt::Display;
use std::format;
use std::path::{Path, PathBuf};
use std::string::{String, ToString};

/// The most bytes in any of these files.
pub const MAX_FILE: u64 = 1 << 20;

/// A file that cannot be used. The message never quotes a key.
#[derive(Debug, thiserror::Error)]
#[error("{path:?} {problem}")]
pub struct FileError {
    path: PathBuf,
    problem: String,
}

impl FileError {
    /// `problem` continues the sentence "the file ...".
    pub fn new(path: &Path, problem: impl Display) -> Self {
        Self { path: path.into(), problem: problem.to_string() }
    }
}

/// An Ed25519 key in PKCS#8, as `keygen` and OpenSSL write it.
pub fn key(path: &Path) -> Result<SigningKey, FileError> {
    pem::private_key(&text(path)?).map_err(|problem| FileError::new(path, problem))
}

/// A certificate or an appointment.
pub fn stored<T: Stored>(path: &Path) -> Result<T, FileError> {
    T::from_pem(&text(path)?).map_err(|problem| FileError::new(path, problem))
}

/// A verifier's list.
pub fn allowed(path: &Path) -> Result<Allowed, FileError> {
    Allowed::parse(&text(path)?).map_err(|problem| FileError::new(path, problem))
}

/// Any of them, as text.
pub fn text(path: &Path) -> Result<String, FileError> {
    let text = lull_text::read_text(path, MAX_FILE);
    text.map_err(|cause| FileError::new(path, format!("cannot be read: {cause}")))
}
