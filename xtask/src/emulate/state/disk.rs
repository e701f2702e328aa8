//! The ext4 disk that Linux mounts at `/var/lib`.

use miette::{Result, bail};
use uuid::Uuid;

use super::folder::Folder;
use super::secret;

pub(super) const NAME: &str = "disk.img";

// Places in the disk of two fields of ext4's superblock.
pub(super) const MAGIC_OFFSET: usize = 0x438;
pub(super) const UUID_OFFSET: usize = 0x468;
pub(super) const MAGIC: [u8; 2] = [0x53, 0xef];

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
