//! The device secret, from which the loader derives every TEE's key.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use miette::{Result, bail};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::folder::Folder;
use super::{disk, with_path};
use crate::host::files::{self, FileContext};

/// A secret that a device has only if it is asked for by name.
#[derive(Clone, Copy, Debug, Eq, PartialEq, clap::ValueEnum)]
pub enum DeviceSecret {
    /// The one in Lull's source, from which anyone can compute every TEE's key
    Development,
}

pub(super) const NAME: &str = "device-secret";
const SIZE: usize = 32;

pub(super) const WAY_OUT: &str = "put back the secret that the disk was made with, since nothing \
    else opens its secure storage; or give --state a new folder";

/// A secret in a file, from which QEMU hands it to the loader.
pub struct Secret {
    pub(crate) bytes: [u8; SIZE],
    file: PathBuf,
    is_lasting: bool,
}

impl Secret {
    /// The secret of a machine that keeps nothing, in a run's own `folder`.
    pub fn disposable(named: Option<DeviceSecret>, folder: &Path) -> Result<Self> {
        let file = folder.join(NAME);
        let bytes = match named {
            Some(DeviceSecret::Development) => lull_keys::DEVELOPMENT_SECRET,
            None => random(&file)?,
        };
        files::create_private(&file, bytes).map(|_| Self { bytes, file, is_lasting: false })
    }

    /// QEMU's arguments that give it to the loader.
    pub fn arguments(&self) -> Vec<OsString> {
        let mut files = vec![with_path("name=opt/lull/device-secret,file=", &self.file)];
        files.extend((!self.is_lasting).then(|| "name=opt/lull/disposable,string=yes".into()));
        files.into_iter().flat_map(|file| ["-fw_cfg".into(), file]).collect()
    }

    /// The UUID of a disk that belongs with this secret. It says nothing of the secret.
    pub(super) fn disk_uuid(&self) -> Uuid {
        let digest =
            Sha256::new_with_prefix("lull state disk 1").chain_update(self.bytes).finalize();
        uuid::Builder::from_custom_bytes(std::array::from_fn(|index| digest[index])).into_uuid()
    }
}

pub(super) fn read_or_create(folder: &Folder, has_disk: bool) -> Result<Secret> {
    let path = folder.file(NAME);
    if !folder.has(NAME)? {
        if has_disk {
            bail!(help = WAY_OUT, "{path:?} is missing, though {:?} is there", disk::NAME);
        }
        folder.create(NAME, |file| files::write(file, random(&path)?))?;
    }
    let bytes = folder.read_start(NAME, SIZE + 1)?;
    let found = fs::metadata(&path).cannot("read", &path)?;
    let Ok(bytes) = bytes.try_into() else {
        bail!(help = WAY_OUT, "{path:?} is damaged: it has {} bytes, not {SIZE}", found.len());
    };
    if found.permissions().mode() & 0o077 != 0 {
        eprintln!("warning: other users have access to {path:?}; give it mode 0600");
    }
    Ok(Secret { bytes, file: path, is_lasting: true })
}

fn random(file: &Path) -> Result<[u8; SIZE]> {
    let mut bytes = [0; SIZE];
    getrandom::fill(&mut bytes).cannot("get random bytes for", file).map(|()| bytes)
}
