//! Makes FAT file systems in plain files, with no root and no loop device.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use lull_abi::MIB;
use miette::{Result, WrapErr};

use crate::Toolchain;
use crate::host::cache::RunFolder;
use crate::host::files::{self, FileContext};
use crate::host::process;

/// The size of a sector, in bytes.
pub const SECTOR: u64 = 512;
/// What a volume has free for a user's own files.
const SPARE: u64 = 40 * MIB;

/// The files for a volume.
pub(super) struct Contents(RunFolder);

impl Contents {
    pub fn new(toolchain: &Toolchain) -> Result<Self> {
        toolchain.cache().run_folder().map(Self)
    }

    /// Starts from the folder `EFI` of the volume in the file `image`.
    pub fn of_volume(toolchain: &Toolchain, image: &Path) -> Result<Self> {
        let contents = Self::new(toolchain)?;
        files::create_folder(&contents.path(""))?;
        let mut mcopy = command(toolchain, "bin/mcopy")?;
        mcopy.current_dir(image.with_file_name("")).args(["-s", "-Q", "-i", &files::name(image)]);
        process::run(mcopy.arg("::EFI").arg(contents.path(""))).map(|_| contents)
    }

    /// Where the volume's file `name` is kept meanwhile.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("volume").join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        files::write(&self.path(name), bytes)
    }

    pub fn copy(&self, name: &str, source: &Path) -> Result<()> {
        files::copy(source, &self.path(name))
    }

    /// The size of a volume that holds them, with its tables.
    pub fn volume_size(&self) -> Result<u64> {
        let entries = files::walk(&self.path(""))?;
        let size: u64 = entries.iter().flat_map(|entry| entry.metadata()).map(|m| m.len()).sum();
        Ok((size + size / 32).next_multiple_of(MIB) + SPARE)
    }

    /// The same, with room for an update beside the bundle `name`, which may have grown by half.
    pub fn size_for_updates(&self, name: &str) -> Result<u64> {
        let room = files::size(&self.path(name))? * 2;
        Ok(self.volume_size()? + room.next_multiple_of(MIB))
    }

    /// Makes the empty file `image` `size` bytes long, with a FAT32 volume from `start` to its end.
    pub fn format(
        &self,
        toolchain: &Toolchain,
        label: &str,
        image: &Path,
        start: u64,
        size: u64,
    ) -> Result<()> {
        File::create(image).and_then(|file| file.set_len(size)).cannot("write", image)?;
        // mtools would read `@@` or a drive letter in the user's path.
        let link = self.0.path().join("image");
        files::symlink(std::path::absolute(image).cannot("resolve", image)?, &link)?;

        let sectors = (start / SECTOR).to_string();
        let mut mkfs = command(toolchain, "sbin/mkfs.fat")?;
        mkfs.args(["-F", "32", "-n", label, "--offset", &sectors, "-h", &sectors]);
        process::run(mkfs.arg(&link))?;
        let mut mcopy = command(toolchain, "bin/mcopy")?;
        mcopy.current_dir(self.0.path()).args(["-s", "-Q", "-i", &format!("image@@{start}")]);
        process::run(mcopy.args(files::list(&self.path(""))).arg("::")).map(drop)
    }
}

/// Copies the file `name` of the volume in the file `image` to `copy`.
pub fn copy_out(toolchain: &Toolchain, image: &Path, name: &str, copy: &Path) -> Result<()> {
    let scratch = toolchain.cache().run_folder()?;
    let whole = std::path::absolute(image).cannot("resolve", image)?;
    files::symlink(whole, &scratch.path().join("image"))?;
    let mut mcopy = command(toolchain, "bin/mcopy")?;
    mcopy.current_dir(scratch.path()).args(["-i", "image", &format!("::{name}")]).arg(copy);
    process::run(&mut mcopy).map(drop).wrap_err_with(|| format!("{image:?} holds no {name}"))
}

/// A command for a program of dosfstools or mtools, such as `bin/mcopy`.
pub fn command(toolchain: &Toolchain, program: &str) -> Result<Command> {
    let tools = toolchain.debian().tools("fat-tools", &["dosfstools", "mtools"])?;
    let usr = tools.root().join("usr");
    let mut command = Command::new(usr.join(program));
    // Both convert file names with modules of their own C library.
    let converters = usr.join(format!("lib/{}-linux-gnu/gconv", std::env::consts::ARCH));
    command.env_clear().env("GCONV_PATH", converters).env("MTOOLS_SKIP_CHECK", "1");
    Ok(command)
}
