//! Makes ext4 file systems in plain files, such as the one from which a device's `/var/lib` starts.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;

use lull_abi::{MIB, Region};
use miette::{Result, WrapErr};
use uuid::Uuid;

use crate::Toolchain;
use crate::host::files::{self, FileContext};
use crate::host::process;

const SIZE: &str = "256M";
pub(crate) const BLOCK_SIZE: usize = 4096;
/// What Debian's `fstab` knows its root by.
const ROOT_LABEL: &str = "root";

/// Makes a file system in the empty file `image`.
pub(crate) fn format(toolchain: &Toolchain, image: &Path, uuid: Uuid) -> Result<()> {
    let mut mke2fs = mke2fs(toolchain)?;
    mke2fs.args(["-U", &uuid.to_string()]);
    // Lazy initialisation would keep an idle Linux writing.
    mke2fs.args(["-E", "root_owner=0:0,lazy_itable_init=0"]);
    process::run(mke2fs.arg(image).arg(SIZE)).map(drop).wrap_err("cannot make the state disk")
}

/// Makes a root file system with a copy of `tree` at `place` in `image`, which is zeros there.
pub(crate) fn fill(toolchain: &Toolchain, image: &Path, place: Region, tree: &Path) -> Result<()> {
    let settings = format!("offset={},root_owner=0:0,assume_storage_prezeroed=1", place.start);
    let mut mke2fs = mke2fs(toolchain)?;
    mke2fs.args(["-L", ROOT_LABEL, "-E", &settings, "-d"]).arg(tree).arg(image);
    process::run(mke2fs.arg(format!("{}K", place.size >> 10))).map(drop)
}

/// Whether the file system at `offset` of `disk` comes from [`fill`].
pub(crate) fn is_root(disk: &File, offset: u64) -> bool {
    const LABEL_OFFSET: u64 = 1024 + 120;
    let mut label = [0; ROOT_LABEL.len() + 1];
    disk.read_exact_at(&mut label, offset + LABEL_OFFSET).is_ok()
        && label.strip_suffix(&[0]) == Some(ROOT_LABEL.as_bytes())
}

/// Makes the file system in `image` as small as its files allow, and the file a whole number of MiB.
pub(crate) fn shrink(toolchain: &Toolchain, image: &Path) -> Result<()> {
    process::run(command(toolchain, "e2fsck")?.args(["-f", "-p"]).arg(image))?;
    process::run(command(toolchain, "resize2fs")?.arg("-M").arg(image))?;
    let size = files::size(image)?.next_multiple_of(MIB);
    File::options().write(true).open(image).and_then(|it| it.set_len(size)).cannot("write", image)
}

fn command(toolchain: &Toolchain, program: &str) -> Result<Command> {
    let tools = toolchain.debian().tools("e2fsprogs", &["e2fsprogs"])?;
    let mut command = Command::new(tools.root().join("usr/sbin").join(program));
    // The host's settings might leave out the journal.
    command.env_clear().env("MKE2FS_CONFIG", tools.root().join("etc/mke2fs.conf"));
    Ok(command)
}

fn mke2fs(toolchain: &Toolchain) -> Result<Command> {
    let mut mke2fs = command(toolchain, "mke2fs")?;
    mke2fs.args(["-q", "-t", "ext4", "-b", &BLOCK_SIZE.to_string(), "-m", "0"]);
    Ok(mke2fs)
}
