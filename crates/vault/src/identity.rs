//! Whom sealed data and counters belong to.

use crate::secret::{Secret, derive};
use lull_vault_protocol::Digest;

#[derive(Clone, Copy)]
pub enum Identity<'a> {
    /// A TEE is its name, so that an update keeps its data.
    Tee(&'a str),
    /// A PAL is the SHA-256 of its image, in whichever slot.
    Pal(Digest),
}

impl Identity<'_> {
    /// The key that all of its keys and counters' names derive from. It never leaves the vault.
    pub fn key(&self, vault_key: &[u8; 32]) -> Secret {
        match self {
            Self::Tee(name) => derive(vault_key, "tee", &[name.as_bytes()]),
            Self::Pal(digest) => derive(vault_key, "pal", &[digest]),
        }
    }
}
