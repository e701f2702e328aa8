//! A disk with Debian alone. The host unpacks it, and its install scripts run in QEMU.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use lull_abi::{MIB, Region};
use miette::Result;

use super::disk::Disk;
use super::{DISK, PATIENCE, steps};
use crate::Toolchain;
use crate::build::{ext4, image::card, packages::source};
use crate::emulate::qemu::{Guest, Options};
use crate::host::cache::Recipe;
use crate::host::debian::{self, Deb, Dependencies, GUEST_ARCH, SUITE};
use crate::host::files::{self, FileContext};
use crate::host::process;

/// The EFI system partition.
pub const BOOT: Region = Region::between(MIB, 512 * MIB);
pub const ROOT: Region = Region::between(BOOT.end(), 8192 * MIB);
const EFI_SYSTEM: u8 = 0xef;
/// How many of the lines of `packages.txt` name the essential packages.
const ESSENTIAL_LINES: usize = 2;

/// The cache entry that holds it.
pub fn provide(toolchain: &Toolchain) -> Result<PathBuf> {
    let recipe = Recipe::new("debian", 1).with(SUITE).with_contents(&source("disk/base"))?;
    toolchain.cache().entry(&recipe, "Installing Debian on a disk, once", |entry| {
        let scratch = toolchain.cache().run_folder()?;
        let root = scratch.path().join("root");
        unpack(toolchain, &root, &entry.join(debian::VERSIONS))?;
        write_disk(toolchain, &root, &entry.join(DISK))?;
        files::discard(&root);
        run_inside(&Disk::raw(entry.join(DISK)), "base/install")
    })
}

/// Makes `root` hold enough to run dpkg, and every package in `/debs`. The file `record` lists those.
fn unpack(toolchain: &Toolchain, root: &Path, record: &Path) -> Result<()> {
    let list = files::read_text(&source("disk/base/packages.txt"))?;
    let download = |lines| {
        let names: Vec<_> = list.lines().take(lines).flat_map(str::split_whitespace).collect();
        toolchain.debian().download(SUITE, GUEST_ARCH, &names, Dependencies::Included)
    };
    let (essential, all) = (download(ESSENTIAL_LINES)?, download(usize::MAX)?);
    // It has the links, such as /bin, that the others' paths lead through.
    let (first, rest): (Vec<_>, Vec<_>) =
        essential.iter().cloned().partition(|deb| deb.name == "base-files");
    debian::unpack(&[first, rest].concat(), root)?;
    files::discard(&root.join(debian::VERSIONS));
    let names: String = essential.iter().map(|deb| format!("{}.deb\n", deb.name)).collect();
    files::write(&root.join("debs/essential"), names)?;
    let versions: String = all.iter().map(|deb| format!("{deb}\n")).collect();
    files::write(record, versions)?;
    all.iter().try_for_each(|deb| uncompress(toolchain, deb, &root.join("debs")))
}

/// Copies `deb` into `folder`, less its xz, which takes an emulated core longer than all else that
/// dpkg does.
pub fn uncompress(toolchain: &Toolchain, deb: &Deb, folder: &Path) -> Result<()> {
    let scratch = toolchain.cache().run_folder()?;
    let scratch = scratch.path();
    files::create_folder(folder)?;
    files::write(&scratch.join("debian-binary"), "2.0\n")?;
    for (member, flag) in [("control.tar", "--ctrl-tarfile"), ("data.tar", "--fsys-tarfile")] {
        let file = File::create(scratch.join(member)).cannot("write", scratch)?;
        process::run(Command::new("dpkg-deb").arg(flag).arg(&deb.path).stdout(file))?;
    }
    let mut ar = toolchain.c_tools()?.command("aarch64-linux-gnu-ar");
    ar.current_dir(scratch).arg("qcDS").arg(folder.join(format!("{}.deb", deb.name)));
    process::run(ar.args(["debian-binary", "control.tar", "data.tar"])).map(drop)
}

fn write_disk(toolchain: &Toolchain, root: &Path, image: &Path) -> Result<()> {
    let mut disk = File::create(image).cannot("write", image)?;
    disk.set_len(ROOT.end()).cannot("write", image)?;
    let table = card::partition_table([(EFI_SYSTEM, BOOT), (card::LINUX, ROOT)]);
    disk.write_all(&table).cannot("write", image)?;
    ext4::fill(toolchain, image, ROOT, root)
}

/// Runs a script of `guest-linux/debian/disk` in the root of `disk`, under a Linux in a RAM disk.
pub fn run_inside(disk: &Disk, script: &str) -> Result<()> {
    let mut drive = disk.drive();
    drive.push(",if=virtio,cache=unsafe");
    let mut linux = Guest::boot(&Options {
        system: Some(source("disk/installer.toml")),
        native: true,
        memory: Some(2048 * MIB),
        add: vec![source("disk")],
        timeout: Some(PATIENCE),
        qemu_args: vec!["-drive".into(), drive],
        ..Options::default()
    })?;
    steps::run(&mut linux, &format!("/host/enter {script}"))?;
    linux.power_off(PATIENCE).map(drop)
}
