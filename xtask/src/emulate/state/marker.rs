//! The file that says that a folder is a state folder, and in which format.

use std::fs;

use miette::{Result, bail};

use super::folder::{Folder, PARTIAL};
use super::{disk, flash, secret};
use crate::host::files::{self, FileContext};

pub(super) const NAME: &str = "format";
const KIND: &str = "lull-state";
pub(super) const VERSION: u64 = 3;
pub(super) const WITHOUT_SIGNER: u64 = 2;
pub(super) const WITHOUT_FLASH: u64 = 1;
const SIZE_LIMIT: usize = 256;

/// Returns the folder's format.
pub(super) fn check_or_create(folder: &Folder) -> Result<u64> {
    if !folder.has(NAME)? {
        check_unused(folder)?;
        return write(folder, VERSION).map(|()| VERSION);
    }
    match version(&folder.read_start(NAME, SIZE_LIMIT)?) {
        Some(known @ WITHOUT_FLASH..=VERSION) => Ok(known),
        Some(newer) if newer > VERSION => bail!(
            help = "use the newer Lull that made it, or give --state another folder",
            "the state folder {:?} has format {newer}, and this Lull reads format {VERSION}",
            folder.path
        ),
        _ => bail!(
            help = way_out(folder),
            "{:?} is not the marker of a state folder",
            folder.file(NAME)
        ),
    }
}

pub(super) fn write(folder: &Folder, version: u64) -> Result<()> {
    folder.create(NAME, |file| files::write(file, format!("{KIND} {version}\n")))
}

/// Later formats may add lines after the first.
fn version(marker: &[u8]) -> Option<u64> {
    let text = lull_text::decode(marker).text;
    let line = text.lines().next()?;
    line.strip_prefix(KIND)?.trim().parse().ok()
}

fn check_unused(folder: &Folder) -> Result<()> {
    for entry in fs::read_dir(&folder.path).cannot("read", &folder.path)? {
        let name = entry.cannot("read", &folder.path)?.file_name();
        if name != "lost+found" && name != *format!("{NAME}{PARTIAL}") {
            bail!(
                help = way_out(folder),
                "{:?} is not a state folder: it holds {name:?} and no {NAME:?} file",
                folder.path
            );
        }
    }
    Ok(())
}

fn way_out(folder: &Folder) -> String {
    if [secret::NAME, disk::NAME].iter().all(|name| folder.file(name).exists()) {
        let version =
            if folder.file(flash::NAME).exists() { WITHOUT_SIGNER } else { WITHOUT_FLASH };
        format!("if Lull made the folder, put the line `{KIND} {version}` in its {NAME:?} file")
    } else {
        "give --state a new or empty folder".into()
    }
}
