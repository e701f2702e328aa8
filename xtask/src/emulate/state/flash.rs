//! The second bank of QEMU's flash, whose last sectors hold the monotonic counters.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use lull_abi::{MIB, PAGE};
use lull_boards::QEMU_VIRT;
use lull_counters::{Class, Counters, MemoryFlash};
use miette::{Result, bail};

use super::disk;
use super::folder::Folder;
use crate::host::files::FileContext;

pub(super) const NAME: &str = "flash.img";
/// QEMU takes no other size.
pub const SIZE: u64 = 64 * MIB;
/// U-Boot's environment and UEFI's variables lie within this much of the start.
const FIRMWARE_SIZE: usize = MIB as usize;

const WAY_OUT: &str = "put back the file, since it holds the counters that sealed data and \
    secure storage are checked against; or give --state a new folder";

/// `may_lack` says that the folder is unfinished, or in a format that had no flash.
pub(super) fn check_or_create(folder: &Folder, may_lack: bool) -> Result<()> {
    let path = folder.file(NAME);
    if !folder.has(NAME)? {
        if !may_lack {
            bail!(help = WAY_OUT, "{path:?} is missing, though {:?} is there", disk::NAME);
        }
        // Zeros take no room, and the loader formats them as it would a new chip.
        folder.create(NAME, |file| open(file)?.set_len(SIZE).cannot("extend", file))?;
    }
    folder.read_start(NAME, 0)?;
    match path.metadata().cannot("read", &path)?.len() {
        SIZE => Ok(()),
        size => bail!(help = WAY_OUT, "{path:?} is damaged: it has {size} bytes, not {SIZE}"),
    }
}

/// Whether an OP-TEE will insist on the storage that it last wrote.
pub(super) fn guards_secure_storage(folder: &Folder) -> Result<bool> {
    Ok(Counters::open(counters(folder)?).is_ok_and(|counters| counters.used(Class::Optee) > 0))
}

/// A copy of the sectors that hold the counters.
pub(super) fn counters(folder: &Folder) -> Result<MemoryFlash> {
    let path = folder.file(NAME);
    let size = QEMU_VIRT.counter_flash.map_or(0, |sectors| sectors.size);
    let mut sectors = vec![0; size as usize];
    open(&path)?.read_exact_at(&mut sectors, SIZE - size).cannot("read", &path)?;
    Ok(MemoryFlash(sectors))
}

/// What the firmware has stored in the flash at `path`.
pub fn firmware_part(path: &Path) -> Result<Vec<u8>> {
    let mut part = vec![0; FIRMWARE_SIZE];
    open(path)?.read_exact_at(&mut part, 0).cannot("read", path).map(|()| part)
}

/// Leaves `start` and then zeros in the firmware's part, so that no firmware finds another's data.
pub(super) fn reset_firmware_part(path: &Path, start: &[u8]) -> Result<()> {
    let (file, found, mut wanted) = (open(path)?, firmware_part(path)?, start.to_vec());
    wanted.resize(FIRMWARE_SIZE, 0);
    let blocks = wanted.chunks(PAGE as usize).zip(found.chunks(PAGE as usize));
    // Holes stay holes.
    for (index, (block, _)) in (0..).zip(blocks).filter(|(_, (wanted, found))| wanted != found) {
        file.write_all_at(block, index * PAGE).cannot("write", path)?;
    }
    Ok(())
}

fn open(path: &Path) -> Result<File> {
    File::options().read(true).write(true).open(path).cannot("open", path)
}
