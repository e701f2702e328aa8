//! Provides Linux's kernel, root file system and command line.

use std::path::{Path, PathBuf};

use lull_bundle::MAX_CMDLINE;
use lull_manifest::{Linux, Manifest, Tee};
use miette::{Report, Result, bail};

use super::{Options, lmbench, module};
use crate::Toolchain;
use crate::boards::Model;
use crate::cross::{Build, Target};
use crate::files;
use crate::rootfs::{LULLCTL_PATH, Package, Rootfs};

/// For the devices that the trusted console borrows.
const CONSOLE_DRIVERS: [&str; 3] = ["bochs", "virtio_input", "evdev"];

pub fn cmdline(manifest: &Manifest, options: &Options) -> Result<String> {
    let mut words = vec![Model::of(options.board_for(manifest)).console_argument()];
    words.extend(options.kernel_arguments.iter().map(String::as_str));
    join_cmdline(words, &manifest.linux)
}

/// A command line of `words` and then the manifest's.
pub fn join_cmdline<'a>(mut words: Vec<&'a str>, linux: &'a Linux) -> Result<String> {
    let own = linux.cmdline.as_ref();
    words.extend(own.map(|own| own.as_str()).filter(|own| !own.is_empty()));
    let cmdline = words.join(" ");
    if cmdline.len() <= MAX_CMDLINE {
        return Ok(cmdline);
    }
    let length = cmdline.len();
    let message =
        format!("the kernel's command line has {length} bytes, and Linux takes {MAX_CMDLINE}");
    let help = format!("shorten it by {} bytes", length - MAX_CMDLINE);
    match own {
        Some(own) => Err(own.at.error(message, help).into()),
        None => bail!(help = help, "{message}"),
    }
}

pub fn provide_kernel(toolchain: &Toolchain, own: Option<&[u8]>, folder: &Path) -> Result<PathBuf> {
    let Some(own) = own else {
        return Ok(toolchain.kernel()?.image);
    };
    let path = folder.join("Image");
    files::write(&path, own).map(|()| path)
}

/// How many bytes the user's initrd and added folders will put in the root file system.
pub fn size_of_own_files(manifest: &Manifest, options: &Options) -> Result<u64> {
    let mut size = manifest.linux.initrd.as_ref().map_or(Ok(0), |initrd| files::size(initrd))?;
    for folder in &options.extras.host_folders {
        for entry in files::walk(folder)?.iter().filter(|entry| entry.file_type().is_file()) {
            size = size.saturating_add(files::size(entry.path())?);
        }
    }
    Ok(size)
}

/// What the manifest's `[linux]` table and this run ask for.
pub fn rootfs(manifest: &Manifest, options: &Options) -> Rootfs {
    let linux = &manifest.linux;
    let mut modules: Vec<_> = linux.modules.iter().map(|module| module.value.clone()).collect();
    if linux.initrd.is_none() {
        let drivers = Model::of(options.board_for(manifest)).drivers();
        modules.extend(drivers.into_iter().map(String::from));
        if manifest.tees.iter().any(Tee::is_console) {
            modules.extend(CONSOLE_DRIVERS.map(String::from));
        }
    }
    Rootfs {
        own_initrd: linux.initrd.as_deref().cloned(),
        packages: linux.packages.iter().map(|package| Package::new(package)).collect(),
        modules,
        extras: options.extras.clone(),
        ..Rootfs::default()
    }
}

/// Adds Lull's module and `lullctl` to `rootfs`, and writes it. The module must suit `own_kernel`.
pub fn build_initrd(
    toolchain: &Toolchain,
    manifest: &Manifest,
    own_kernel: Option<&[u8]>,
    mut rootfs: Rootfs,
    folder: &Path,
) -> Result<PathBuf> {
    let lullctl = build_program(toolchain, "lullctl", &rootfs, folder)?;
    rootfs.files.push((LULLCTL_PATH.into(), lullctl));
    rootfs.files.extend(module::provide(toolchain, &manifest.linux, own_kernel)?);
    lmbench::complete(toolchain, &mut rootfs, folder)?;

    let path = folder.join("initrd.cpio");
    toolchain
        .build_rootfs(&rootfs, &path)
        .map_err(|error| point_at_entry(&manifest.linux, "Linux", error))?;
    Ok(path)
}

/// Builds one of Lull's programs so that it runs on `rootfs`, and returns its copy in `folder`.
pub fn build_program(
    toolchain: &Toolchain,
    package: &str,
    rootfs: &Rootfs,
    folder: &Path,
) -> Result<PathBuf> {
    let mut build = Build::package(package, Target::Linux);
    if rootfs.own_initrd.is_some() {
        build = build.statically_linked();
    }
    // Cargo puts both kinds of build at one path, and another run may want the other kind.
    let _lock = toolchain.cache().lock(package)?;
    let copy = folder.join(package);
    files::copy(&toolchain.build(&build)?, &copy).map(|()| copy)
}

/// Adds the line of the package or module that `error` blames, if it blames one.
pub fn point_at_entry(linux: &Linux, whose: &str, error: Report) -> Report {
    // Earlier lines list every package. The last ends with the culprit, or quotes it.
    let cause = error.root_cause().to_string();
    let verdict = cause.lines().last().unwrap_or_default();
    let culprit = verdict.split(['"', '\'']).nth(1).or(verdict.rsplit(' ').next());
    let mut entries = linux.packages.iter().chain(&linux.modules);
    match entries.find(|entry| entry.split('/').next() == culprit) {
        Some(entry) => {
            error.wrap_err(format!("cannot add `{}` to {whose}\n--> {}", entry.value, entry.at))
        }
        None => error,
    }
}
