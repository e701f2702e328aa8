//! Provides each isolated Linux's kernel, root file system and command line.

mod bluetooth;
mod radios;
mod usb;
mod wifi;

use std::path::Path;

use lull_manifest::{LinuxImage, LinuxVm, Sandbox, Tee};
use miette::{IntoDiagnostic, Result};

use super::{linux, module, own_kernel};
use crate::boards::Model;
use crate::cross::{Build, Target};
use crate::rootfs::{Package, Rootfs, SmallRoot};
use crate::{Toolchain, files, workspace};

/// The command line that a small root file system boots with.
pub const KERNEL_ARGUMENTS: [&str; 9] = [
    "console=ttyAMA0",
    // Notices and worse. A whole boot would fill the VM's log; `dmesg` has the rest.
    "loglevel=6",
    // A kernel in doubt stops at once, to be started afresh.
    "panic=-1",
    "oops=panic",
    // By default each of these pools takes 64 MiB, and a tmpfs holds only half of what is left.
    "cma=0",
    "swiotlb=noforce",
    "rootfstype=ramfs",
    // These shorten each restart.
    "cryptomgr.notests",
    "audit=0",
];

const SETTINGS_PATH: &str = "/etc/lull/vm.conf";
/// The folder in which the main Linux has each VM's settings, under that VM's name.
const ALL_SETTINGS_PATH: &str = "/etc/lull/vms";
const DAEMON_PATH: &str = "/usr/bin/lull-vmd";
const DAEMON_SCRIPT: &str = "guest-linux/vmd/S40vms";

/// What a VM's job takes.
#[derive(Clone, Copy, Debug)]
pub struct Role {
    /// The package of its agent.
    pub agent: &'static str,
    /// The agent's folder in the source tree. Its `rootfs`, if any, is copied over the VM's.
    pub folder: &'static str,
    /// The Debian packages that `keep` picks from.
    pub packages: &'static [&'static str],
    /// Programs, libraries, files and folders. The libraries that they link come too.
    pub keep: &'static [&'static str],
    /// Stock modules for the VM. What they depend on comes too.
    pub modules: &'static [&'static str],
    /// Stock modules for the main Linux.
    pub main_modules: &'static [&'static str],
}

const PLAIN: Role = Role {
    agent: "lull-vm-agent",
    folder: "tee-vms/linux",
    packages: &[],
    keep: &[],
    modules: &[],
    main_modules: &[],
};

impl Role {
    /// That of a sandbox, or of a VM that is none.
    pub fn of(sandbox: Option<Sandbox>) -> Self {
        match sandbox {
            None => PLAIN,
            Some(Sandbox::Wifi) => wifi::ROLE,
            Some(Sandbox::Bluetooth) => bluetooth::ROLE,
            Some(Sandbox::Usb) => usb::ROLE,
        }
    }

    /// Its root file system, without `lull.ko` or settings.
    pub fn root(&self) -> SmallRoot {
        let strings = |list: &[&str]| list.iter().map(|&item| item.to_owned()).collect();
        let folder = workspace::root().join(self.folder);
        let overlay = Some(folder.join("rootfs")).filter(|overlay| overlay.is_dir());
        let overlay = overlay.filter(|_| self.folder != PLAIN.folder);
        SmallRoot {
            packages: Vec::new(),
            sources: self.packages.iter().map(|name| Package::new(name)).collect(),
            keep: strings(self.keep),
            modules: strings(self.modules),
            agent: Some(Build::package(self.agent, Target::Linux)),
            files: overlay.into_iter().map(|overlay| ("/".into(), overlay)).collect(),
        }
    }
}

/// What an isolated Linux boots with, beside its kernel.
#[derive(Debug)]
pub struct Boot {
    /// Its root file system.
    pub initrd: Vec<u8>,
    /// Its command line.
    pub cmdline: String,
}

/// Refuses what it can without a download or a build.
pub(super) fn check(vm: &LinuxVm) -> Result<()> {
    linux::join_cmdline(KERNEL_ARGUMENTS.into(), &vm.linux).map(drop)
}

/// Returns the kernel and the rest, with their files in `folder`.
pub(super) fn build(
    toolchain: &Toolchain,
    tee: &Tee,
    vm: &LinuxVm,
    model: Model,
    folder: &Path,
) -> Result<(Vec<u8>, Boot)> {
    let kernel = match &vm.linux.kernel {
        Some(own) => own_kernel::read(own)?,
        None => files::read(&toolchain.kernel()?.image)?,
    };
    let path = folder.join(format!("vm-{}.initrd", *tee.name));
    let unpacked = build_initrd(toolchain, vm, &kernel, model, &path)
        .map_err(|error| linux::point_at_entry(&vm.linux, &format!("`{}`", *tee.name), error))?;
    tee.check_linux_size(LinuxImage {
        kernel: lull_bundle::kernel_size(&kernel).into_diagnostic()?,
        initrd: files::size(&path)?,
        unpacked,
    })?;
    let cmdline = linux::join_cmdline(KERNEL_ARGUMENTS.into(), &vm.linux)?;
    Ok((kernel, Boot { initrd: files::read(&path)?, cmdline }))
}

/// Returns the size of what it holds.
fn build_initrd(
    toolchain: &Toolchain,
    vm: &LinuxVm,
    kernel: &[u8],
    model: Model,
    path: &Path,
) -> Result<u64> {
    let mut files = Vec::from_iter(module::provide(
        toolchain,
        &vm.linux,
        vm.linux.kernel.as_ref().map(|_| kernel),
    )?);
    files.extend(vm.add.iter().map(|folder| ("/".to_owned(), folder.value.clone())));
    if let Some(own) = &vm.linux.initrd {
        let rootfs = Rootfs { own_initrd: Some(own.value.clone()), files, ..Rootfs::default() };
        toolchain.build_rootfs(&rootfs, path)?;
        return files::size(path);
    }
    let settings_file = path.with_extension("conf");
    files::write(&settings_file, settings(vm))?;
    let mut root = Role::of(vm.sandbox).root();
    radios::add(&mut root, model, vm.sandbox);
    root.packages.extend(vm.linux.packages.iter().map(|package| Package::new(package)));
    root.modules.extend(vm.linux.modules.iter().map(|module| module.value.clone()));
    root.files.extend(files);
    root.files.push((SETTINGS_PATH.into(), settings_file));
    toolchain.build_small_root(&root, path)
}

/// Adds to the main Linux's `rootfs` the daemon that runs the VMs among `tees`, if there are any.
pub(super) fn install(
    toolchain: &Toolchain,
    tees: &[Tee],
    model: Model,
    folder: &Path,
    rootfs: &mut Rootfs,
) -> Result<()> {
    let vms: Vec<_> = tees.iter().filter_map(|tee| Some((&*tee.name, tee.linux_vm()?))).collect();
    for &(name, vm) in &vms {
        let file = folder.join("vms").join(name);
        files::write(&file, settings(vm))?;
        rootfs.files.push((format!("{ALL_SETTINGS_PATH}/{name}"), file));
        if rootfs.own_initrd.is_none() {
            let modules = Role::of(vm.sandbox).main_modules;
            rootfs.modules.extend(modules.iter().map(|&module| module.into()));
        }
    }
    if vms.is_empty() {
        return Ok(());
    }
    let daemon = linux::build_program(toolchain, "lull-vmd", rootfs, folder)?;
    rootfs.files.push((DAEMON_PATH.into(), daemon));
    if rootfs.own_initrd.is_none() {
        // A real board's drivers, which S60board loads, must first clock and power the VMs' devices.
        let name = if model == Model::QemuVirt { "S40vms" } else { "S70vms" };
        rootfs.files.push((format!("/etc/init.d/{name}"), workspace::root().join(DAEMON_SCRIPT)));
    }
    Ok(())
}

/// What the agent and the daemon must know of the manifest, as lines of `key=value`.
pub(super) fn settings(vm: &LinuxVm) -> String {
    let mut text = format!("commands={}\n", vm.commands);
    if let Some(sandbox) = vm.sandbox {
        text += &format!("role={}\n", sandbox.name());
    }
    if vm.sandbox == Some(Sandbox::Usb) {
        text += &format!("usb-classes={}\n", vm.usb_classes.join(","));
    }
    text
}
