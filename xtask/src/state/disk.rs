//! The ext4 disk that Linux mounts at `/var/lib`.

use std::path::Path;
use std::process::Command;

use miette::{Result, WrapErr, bail};
use uuid::Uuid;

use super::folder::Folder;
use super::secret;
use crate::{Toolchain, process};

pub(super) const NAME: &str = "disk.img";
const SIZE: &str = "256M";
pub(super) const BLOCK_SIZE: usize = 4096;

// Places in the disk of two fields of ext4's superblock.
pub(super) const MAGIC_OFFSET: usize = 0x438;
pub(super) const UUID_OFFSET: usize = 0x468;
pub(super) const MAGIC: [u8; 2] = [0x53, 0xef];

/// Makes a file system in the empty file `image`.
pub(crate) fn format(toolchain: &Toolchain, image: &Path, uuid: Uuid) -> Result<()> {
    let tools = toolchain.debian().tools("e2fsprogs", &["e2fsprogs"])?;
    let mut mke2fs = Command::new(tools.root().join("usr/sbin/mke2fs"));
    // The host's settings might leave out the journal.
    mke2fs.env_clear().env("MKE2FS_CONFIG", tools.root().join("etc/mke2fs.conf"));
    mke2fs.args(["-q", "-t", "ext4", "-b", &BLOCK_SIZE.to_string(), "-m", "0"]);
    mke2fs.args(["-U", &uuid.to_string()]);
    // Lazy initialisation would keep an idle Linux writing.
    mke2fs.args(["-E", "root_owner=0:0,lazy_itable_init=0"]);
    process::run(mke2fs.arg(image).arg(SIZE)).map(drop).wrap_err("cannot make the state disk")
}

/// Nothing sealed on a disk opens under a secret other than its own.
pub(super) fn check(folder: &Folder, uuid: Uuid) -> Result<()> {
    let path = folder.file(NAME);
    let start = folder.read_start(NAME, UUID_OFFSET + size_of::<Uuid>())?;
    let has_at = |offset, field: &[u8]| start.get(offset..).is_some_and(|s| s.starts_with(field));
    if !has_at(MAGIC_OFFSET, &MAGIC) {
        bail!(
            help = "repair it with e2fsck, put back a copy, or move it away to get an empty disk",
            "{path:?} is damaged: it does not start as an ext4 file system does"
        );
    }
    if !has_at(UUID_OFFSET, uuid.as_bytes()) {
        bail!(
            help = secret::WAY_OUT,
            "{:?} is damaged or from another device: {path:?} was not made with it",
            folder.file(secret::NAME)
        );
    }
    Ok(())
}
