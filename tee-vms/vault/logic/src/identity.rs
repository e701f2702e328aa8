//! Whom sealed data and counters belong to.

use crate::secret::{Secret, derive};
use lull_abi::BootInfo;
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
    pub fn key(&self, boot: &BootInfo) -> Secret {
        // Each boot with a temporary secret counts afresh, so it must open nothing of the last one's.
        // The published secret guards nothing, and is asked for to open what was sealed under it.
        let for_this_boot =
            has_random_secret(boot).then(|| derive(&boot.key, "temporary", &[&boot.seed]));
        let vault_key = for_this_boot.as_deref().unwrap_or(&boot.key);
        match self {
            Self::Tee(name) => derive(vault_key, "tee", &[name.as_bytes()]),
            Self::Pal(digest) => derive(vault_key, "pal", &[digest]),
        }
    }
}

/// Whether the secret was drawn for this machine alone, and goes with it.
pub fn has_random_secret(boot: &BootInfo) -> bool {
    boot.flags & BootInfo::TEMPORARY_SECRET != 0 && boot.flags & BootInfo::DEVELOPMENT_KEY == 0
}
