//! Writes an image to an SD card, or to a file that stands for one.

use std::fs::{self, File, Metadata};
use std::io::{ErrorKind, Seek, SeekFrom};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use indicatif::HumanBytes;
use mbrman::MBR;
use miette::{Result, bail, miette};
use rustix::fs::{OFlags, major, minor};

use super::disks::Host;
use crate::build::image::card::{self, Card};
use crate::build::image::data::DATA;
use crate::build::image::fat::SECTOR;
use crate::build::image::update::Writes;
use crate::host::files::FileContext;
use crate::host::text;

const WAY_OUT: &str = "give --erase, which loses the card's secret and data";

pub(super) fn flash(
    image: &Path,
    device: Option<&Path>,
    erase: bool,
    confirm: impl FnOnce(&str) -> Result<()>,
) -> Result<()> {
    let host = Host::at("/".as_ref());
    let Some(device) = device else {
        let cards = host.cards();
        let found = if cards.is_empty() { "none".into() } else { cards.join("; ") };
        bail!(help = format!("cards on this machine: {found}"), "name the card with --device");
    };
    let source = open_image(image)?;
    let kind = fs::metadata(device).cannot("find", device)?;
    let description = describe(&host, device, &kind, image)?;
    // It stays open, so that its name cannot pass to another disk while the user thinks.
    let mut card = open(device, &kind)?;
    card::lock(&card, device)?;
    let old = if erase { None } else { Card::read(&card, device, WAY_OUT)? };
    let (writes, is_update) = plan(image, source, old)?;
    let size = writes.end();
    let capacity = card.seek(SeekFrom::End(0)).cannot("measure", device)?;
    let (shown, needed) = (HumanBytes(capacity), HumanBytes(size));
    if capacity < size && !(kind.is_file() && capacity == 0) {
        bail!(help = "use a larger card", "{device:?} holds {shown}, and the image takes {needed}");
    }
    let target = format!("{} ({description}, {shown})", device.display());
    confirm(&if is_update {
        format!("The boot partition of {target} will be replaced. Its secret and its data stay.")
    } else {
        format!("All that is on {target} will be lost.")
    })?;
    writes.apply(&card, device)?;
    text::print(&format!("Wrote and verified {needed}. The card can be taken out."))
}

/// What to write, and whether that updates a device.
fn plan(path: &Path, source: File, old: Option<Card>) -> Result<(Writes, bool)> {
    let image = Card::read(&source, path, "make it again with `image`")?;
    let device = old.as_ref().map(|old| old.device(WAY_OUT)).transpose()?.flatten();
    match (image, old.zip(device)) {
        (Some(image), Some((old, device))) => {
            old.check_kind(image.has_debian(), WAY_OUT)?;
            old.check_owner(image.layout.owner, WAY_OUT)?;
            Ok((Writes::update(&image, &old, &device)?, true))
        }
        (Some(image), None) => {
            // The image's own may have been used, in QEMU.
            let path = path.with_file_name(DATA);
            let is_whole = |file: &File| {
                file.metadata().is_ok_and(|found| found.len() == image.layout.data.size)
            };
            let data = File::open(&path).ok().filter(is_whole);
            Ok((Writes::new_device(&image, data.ok_or_else(|| super::damaged(&path))?)?, false))
        }
        (None, Some((old, _))) => bail!(
            help = format!("make it again with `image`; or {WAY_OUT}"),
            "{path:?} has no data partition, and would overwrite that of {:?}",
            old.path
        ),
        (None, None) => Ok((Writes::whole(source), false)),
    }
}

/// Opens a card's image, unless it is shorter than its partitions.
fn open_image(image: &Path) -> Result<File> {
    let mut file = File::open(image).cannot("read", image)?;
    let size = file.metadata().cannot("read", image)?.len();
    let sectors = MBR::read_from(&mut file, SECTOR as u32).ok().and_then(|table| {
        let ends = table.iter().map(|(_, it)| u64::from(it.starting_lba) + u64::from(it.sectors));
        ends.max()
    });
    if !sectors.is_some_and(|sectors| sectors > 0 && sectors * SECTOR <= size) {
        return Err(super::damaged(image));
    }
    Ok(file)
}

/// Says what `device` is, unless it must not be written.
fn describe(host: &Host, device: &Path, kind: &Metadata, image: &Path) -> Result<String> {
    if kind.file_type().is_block_device() {
        return host.check_disk(&format!("{}:{}", major(kind.rdev()), minor(kind.rdev())));
    }
    if !kind.is_file() {
        bail!(help = "name a card, such as /dev/sdb", "{device:?} is neither a disk nor a file");
    }
    let own = fs::metadata(image).cannot("read", image)?;
    if (own.dev(), own.ino()) == (kind.dev(), kind.ino()) {
        bail!(help = "name a card, such as /dev/sdb", "{device:?} is the image itself");
    }
    host.check_file(&device.canonicalize().cannot("resolve", device)?)?;
    Ok("a plain file".into())
}

fn open(device: &Path, kind: &Metadata) -> Result<File> {
    // With this Linux refuses a disk that is in use in any namespace, and lets nobody mount it.
    let exclusive = if kind.is_file() { OFlags::empty() } else { OFlags::EXCL };
    let mut options = File::options();
    options.read(true).write(true).custom_flags(exclusive.bits() as i32);
    options.open(device).map_err(|cause| {
        let help = match cause.kind() {
            ErrorKind::PermissionDenied => {
                let tool = std::env::current_exe().unwrap_or_default();
                format!("run `sudo {} flash ...`", text::shell_word(&tool.to_string_lossy()))
            }
            ErrorKind::ResourceBusy => "unmount it, and close the programs that use it".into(),
            _ => "check that the card is in its reader, and that its lock switch is off".into(),
        };
        miette!(help = help, "cannot open {device:?}: {cause}")
    })
}
