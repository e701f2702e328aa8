//! Provides Linux's kernel, root file system and command line.

use std::path::{Path, PathBuf};

use lull_bundle::MAX_CMDLINE;
use lull_keys::sources::PUBLISHED_SECRET;
use lull_manifest::{Linux, Manifest, TeeSpec};
use miette::{Report, Result, bail};

use super::{Options, lmbench, module};
use crate::Toolchain;
use crate::build::boards::Model;
use crate::build::rootfs::{LULLCTL_PATH, Package, Rootfs};
use crate::host::{files, workspace};

/// For the devices that the trusted console borrows.
const CONSOLE_DRIVERS: [&str; 3] = ["bochs", "virtio_input", "evdev"];
/// For QEMU's boot disk, its watchdog and its shared folders.
const RELEASE_DRIVERS: [&str; 6] =
    ["vfat", "nls_ascii", "nls_cp437", "i6300esb", "9p", "9pnet_virtio"];
/// What a release for QEMU has in place of the agent.
pub const HOST_SCRIPT: &str = "/etc/init.d/S31host";

pub fn cmdline(manifest: &Manifest, options: &Options) -> Result<String> {
    let mut words = vec![Model::of(options.board_for(manifest)).description().console_argument];
    words.extend(options.kernel_arguments.iter().map(String::as_str));
    join_cmdline(words, &manifest.linux)
}

/// The words that are meant for the loader, when no Linux in the bundle reads them.
pub fn efi_cmdline(manifest: &Manifest, options: &Options) -> String {
    let secret = options.kernel_arguments.iter().filter(|&word| word == PUBLISHED_SECRET);
    secret.cloned().chain([manifest.boot.efi_cmdline()]).collect::<Vec<_>>().join(" ")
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
    for folder in manifest.linux.add.iter().map(|it| &it.value).chain(&options.extras.host_folders)
    {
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
    let mut packages: Vec<_> = linux.packages.iter().map(|package| Package::new(package)).collect();
    let mut files = Vec::new();
    if linux.initrd.is_none() {
        let is_virtual = Model::of(options.board_for(manifest)).is_virtual();
        // `lullctl update` repairs the boot medium before it writes there.
        packages.extend((options.is_release || !is_virtual).then(|| Package::new("dosfstools")));
        if options.is_release && is_virtual {
            modules.extend(RELEASE_DRIVERS.map(String::from));
            let source = |name| workspace::root().join("guest-linux/qemu").join(name);
            files.push((HOST_SCRIPT.into(), source("S31host")));
            files.push(("/etc/lull/mount-share".into(), source("S32share")));
        }
        let drivers = Model::of(options.board_for(manifest)).description().drivers.concat();
        modules.extend_from_slice(&options.modules);
        modules.extend(drivers.into_iter().map(String::from));
        if manifest.tees.iter().any(TeeSpec::is_console) {
            modules.extend(CONSOLE_DRIVERS.map(String::from));
        }
    }
    Rootfs {
        own_initrd: linux.initrd.as_deref().cloned(),
        packages,
        files,
        modules,
        extras: options.extras.clone(),
        ..Rootfs::default()
    }
}

/// Gives the main Linux what it needs for the cable to the emulated USB proxy, if a system of `tees` has one.
pub fn add_usb_link(tees: &[TeeSpec], rootfs: &mut Rootfs) {
    if tees.iter().any(|tee| tee.usb_proxy) && rootfs.own_initrd.is_none() {
        rootfs.modules.push("virtio_net".into());
        let script = workspace::root().join("guest-linux/usb-proxy/emulated/S35usb-link");
        rootfs.files.push(("/etc/init.d/S35usb-link".into(), script));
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
    let lullctl = toolchain.build_program("lullctl", &rootfs, folder)?;
    rootfs.files.push((LULLCTL_PATH.into(), lullctl));
    rootfs.files.extend(module::provide(toolchain, &manifest.linux, own_kernel)?);
    lmbench::complete(toolchain, &mut rootfs, folder)?;

    let path = folder.join("initrd.cpio");
    toolchain
        .build_rootfs(&rootfs, &path)
        .map_err(|error| point_at_entry(&manifest.linux, "Linux", error))?;
    Ok(path)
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
