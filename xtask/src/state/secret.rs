//! The device secret, from which the loader derives every TEE's key.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use miette::{Result, bail};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::disk;
use super::folder::Folder;
use crate::files::{self, FileContext};

pub(super) const NAME: &str = "device-secret";
const SIZE: usize = 32;

pub(super) const WAY_OUT: &str = "put back the secret that the disk was made with, since nothing \
    else opens its secure storage; or give --state a new folder";

pub(super) struct Secret(pub [u8; SIZE]);

impl Secret {
    /// The UUID of a disk that belongs with this secret. It says nothing of the secret.
    pub fn disk_uuid(&self) -> Uuid {
        let digest = Sha256::new_with_prefix("lull state disk 1").chain_update(self.0).finalize();
        uuid::Builder::from_custom_bytes(std::array::from_fn(|index| digest[index])).into_uuid()
    }
}

pub(super) fn read_or_create(folder: &Folder, has_disk: bool) -> Result<Secret> {
    let path = folder.file(NAME);
    if !folder.has(NAME)? {
        if has_disk {
            bail!(help = WAY_OUT, "{path:?} is missing, though {:?} is there", disk::NAME);
        }
        let mut bytes = [0; SIZE];
        getrandom::fill(&mut bytes).cannot("get random bytes for", &path)?;
        folder.create(NAME, |file| files::write(file, bytes))?;
    }
    let bytes = folder.read_start(NAME, SIZE + 1)?;
    let found = fs::metadata(&path).cannot("read", &path)?;
    let Ok(bytes) = bytes.try_into() else {
        bail!(help = WAY_OUT, "{path:?} is damaged: it has {} bytes, not {SIZE}", found.len());
    };
    if found.permissions().mode() & 0o077 != 0 {
        eprintln!("warning: other users have access to {path:?}; give it mode 0600");
    }
    Ok(Secret(bytes))
}
