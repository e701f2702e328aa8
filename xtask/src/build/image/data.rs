//! The empty file system from which each board's `/var/lib` starts.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use miette::Result;
use uuid::Uuid;

use crate::Toolchain;
use crate::build::ext4;
use crate::host::cache::Recipe;
use crate::host::files::FileContext;
use crate::host::process;

/// Its name beside the Pi's image, where `flash` looks for it.
pub const DATA: &str = "data.img";
/// Init knows the partition by this. It spells `lull data part 1`.
const UUID: Uuid = Uuid::from_bytes(*b"lull data part 1");

/// Writes it to the new file `path`.
pub(super) fn format(toolchain: &Toolchain, path: &Path) -> Result<()> {
    File::create(path).cannot("write", path)?;
    ext4::format(toolchain, path, UUID)
}

/// The cached gzip of the file that `make` writes, which is mostly zeros.
pub(super) fn packed(
    toolchain: &Toolchain,
    kind: &str,
    make: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let entry = toolchain.cache().entry(&Recipe::new(kind, 1), "Packing a partition", |entry| {
        make(&entry.join("partition"))?;
        process::run(Command::new("gzip").current_dir(entry).args(["-n", "partition"])).map(drop)
    })?;
    Ok(entry.join("partition.gz"))
}
