//! The empty ext4 file system from which a device's `/var/lib` starts.

use std::path::Path;
use std::process::Command;

use miette::{Result, WrapErr};
use uuid::Uuid;

use crate::Toolchain;
use crate::host::process;

const SIZE: &str = "256M";
pub(crate) const BLOCK_SIZE: usize = 4096;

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
