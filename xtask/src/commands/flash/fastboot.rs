//! Writes a board's partitions with the host's `fastboot`.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use miette::{IntoDiagnostic, Result, WrapErr, bail, miette};

use crate::build::image::compare::first_difference;
use crate::build::image::fat::SECTOR;
use crate::build::image::{Emmc, file_of};
use crate::host::files::FileContext;
use crate::host::{files, process, progress, text};

/// Where a FAT32 volume gives its number of sectors.
const SECTOR_COUNT_OFFSET: u64 = 32;
/// More than a file system's first block, by which the board knows that it has been set up.
const ERASED: usize = 1 << 20;

/// One connected board.
struct Fastboot {
    program: PathBuf,
    serial: String,
}

pub(super) fn flash(
    emmc: &Emmc,
    folder: &Path,
    serial: Option<&Path>,
    erase: bool,
    confirm: impl FnOnce(&str) -> Result<()>,
) -> Result<()> {
    // An absolute path cannot pass for one of fastboot's options.
    let folder = std::path::absolute(folder).cannot("resolve", folder)?;
    let image_of = |partition| folder.join(file_of(partition));
    let board = Fastboot::connect(serial)?;
    let product = board.variable("product")?;
    if let Some(other) = product.as_ref().filter(|name| !is_product(name, emmc.product)) {
        bail!(
            help = format!("choose a {} with --device", emmc.product),
            "{} is a {other:?}, not a {}",
            board.serial,
            emmc.product
        );
    }
    for partition in emmc.partitions.iter().copied() {
        board.check_fit(partition, &image_of(partition))?;
    }
    let kept = emmc.kept.join(" and ");
    let fate = if erase {
        format!("So will its secret and its data, in {kept}.")
    } else {
        format!(
            "Lull's secret and data in {kept} stay; anything else there is lost at its first boot."
        )
    };
    confirm(&format!(
        "All that is in the partitions {} of the device {} ({}) will be lost. {fate}",
        emmc.partitions.join(" and "),
        board.serial,
        product.as_deref().unwrap_or("it does not say what it is"),
    ))?;

    let can_read_back = board.variable("max-fetch-size")?.is_some();
    for partition in emmc.partitions.iter().copied() {
        let _step = progress::step(format!("Writing {partition}"));
        let written = process::run(board.command("flash").arg(partition).arg(image_of(partition)));
        written.wrap_err_with(|| format!("cannot write the partition {partition}"))?;
        if can_read_back {
            board.verify(partition, &image_of(partition))?;
        }
    }
    if erase {
        let scratch = tempfile::tempdir().into_diagnostic()?;
        let zeros = scratch.path().join("zeros.img");
        files::write(&zeros, vec![0; ERASED])?;
        for partition in emmc.kept {
            let written = process::run(board.command("flash").arg(partition).arg(&zeros));
            written.wrap_err_with(|| format!("cannot erase the partition {partition}"))?;
        }
    }
    text::print(if can_read_back {
        "Wrote and verified both partitions."
    } else {
        "Wrote both partitions. This firmware cannot read them back; \
         GRUB checks the SHA-256 of what it loads at every boot."
    })
}

/// Some firmware says "Linaro HiKey". The HiKey 960 and 970 are other boards.
fn is_product(name: &str, product: &str) -> bool {
    name.to_ascii_lowercase().ends_with(&product.to_ascii_lowercase())
}

impl Fastboot {
    /// Any command but `devices` would wait for ever for a board that is not there.
    fn connect(wanted: Option<&Path>) -> Result<Self> {
        let program = process::find("fastboot").ok_or_else(|| {
            miette!(help = "run `sudo apt-get install fastboot`", "`fastboot` is not on PATH")
        })?;
        let listing = process::run(Command::new(&program).arg("devices"))?;
        if listing.contains("no permissions") {
            bail!(help = "join the group plugdev, or use sudo", "fastboot may not open the device");
        }
        let all: Vec<_> =
            listing.lines().filter_map(|line| line.split_whitespace().next()).collect();
        let mut serials = all.iter().filter(|serial| wanted.is_none_or(|w| w == Path::new(serial)));
        match (serials.next(), serials.next()) {
            (Some(serial), None) => Ok(Self { program, serial: text::escape(serial) }),
            _ if all.is_empty() => bail!(
                help = "close pins 5 and 6 of J15, connect the micro-USB port and power the board",
                "fastboot finds no device"
            ),
            _ => bail!(
                help = "name the board's serial number with --device",
                "fastboot finds {}",
                text::escape(&all.join(", "))
            ),
        }
    }

    fn command(&self, action: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["-s", &self.serial, action]);
        command
    }

    /// The firmware's answer, if it knows the variable.
    fn variable(&self, name: &str) -> Result<Option<String>> {
        let output = process::capture(self.command("getvar").arg(name))?;
        let printed = String::from_utf8_lossy(&output.stderr);
        let value = printed.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        Ok(value.map(str::trim).filter(|value| !value.is_empty()).map(text::escape))
    }

    fn check_fit(&self, partition: &str, image: &Path) -> Result<()> {
        let size = whole_size(image)?;
        let room = self.variable(&format!("partition-size:{partition}"))?;
        let room = room.and_then(|hex| u64::from_str_radix(hex.trim_start_matches("0x"), 16).ok());
        if let Some(room) = room.filter(|&room| room < size) {
            bail!(
                help = "flash the board's usual partition table first",
                "the partition {partition} holds {room} bytes, and its image takes {size}"
            );
        }
        Ok(())
    }

    fn verify(&self, partition: &str, image: &Path) -> Result<()> {
        let folder = tempfile::tempdir().into_diagnostic()?;
        let copy = folder.path().join(partition);
        process::run(self.command("fetch").arg(partition).arg(&copy))?;
        let difference =
            File::open(&copy).and_then(|copy| first_difference(&File::open(image)?, &copy, 0));
        if let Some(offset) = difference.cannot("compare the board's partition with", image)? {
            bail!(
                "the partition {partition} did not keep what was written: it differs at byte {offset}"
            );
        }
        Ok(())
    }
}

/// The size of a partition's image, unless it is shorter than its file system.
fn whole_size(image: &Path) -> Result<u64> {
    let file = File::open(image).cannot("read", image)?;
    let size = file.metadata().cannot("read", image)?.len();
    let mut count = [0; 4];
    let read = file.read_exact_at(&mut count, SECTOR_COUNT_OFFSET);
    let needed = u64::from(u32::from_le_bytes(count)) * SECTOR;
    if read.is_err() || !(1..=size).contains(&needed) {
        return Err(super::damaged(image));
    }
    Ok(size)
}
