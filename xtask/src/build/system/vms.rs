//! Provides each isolated Linux's kernel, root file system and command line.

use std::path::{Path, PathBuf};

use lull_manifest::{LinuxImage, LinuxVm, Parts, Sandbox, TeeSpec};
use lull_sandbox_protocol::{Passed, Settings};
use miette::{IntoDiagnostic, Result};

use super::{linux, module, own_kernel};
use crate::Toolchain;
use crate::build::boards::Model;
use crate::build::cross::{Build, Target};
use crate::build::rootfs::{Package, Rootfs, SmallRoot};
use crate::host::{files, workspace};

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

const DAEMON_PATH: &str = "/usr/bin/lull-vmd";
const DAEMON_SCRIPT: &str = "guest-linux/vmd/S40vms";

/// The package of the agent that a VM gets if it brings none.
pub const PLAIN_AGENT: &str = "lull-vm-agent";

/// The package of the agent in a shipped sandbox's folder, or [`PLAIN_AGENT`] if it has none.
pub fn shipped_agent(sandbox: &Sandbox) -> String {
    if has_agent(sandbox) { format!("lull-{}", sandbox.name) } else { PLAIN_AGENT.into() }
}

fn has_agent(sandbox: &Sandbox) -> bool {
    folder_of(sandbox).join("Cargo.toml").is_file()
}

fn folder_of(sandbox: &Sandbox) -> PathBuf {
    let shipped = || workspace::root().join("tee-vms/sandboxes").join(&sandbox.name);
    sandbox.own_folder.as_deref().cloned().unwrap_or_else(shipped)
}

/// The root file system of a sandbox, or of a VM that is none, without `lull.ko` or settings.
fn root_of(sandbox: Option<&Sandbox>, model: Model) -> SmallRoot {
    let plain = Build::package(PLAIN_AGENT, Target::Linux);
    let Some(sandbox) = sandbox else {
        return SmallRoot { agent: Some(plain), ..SmallRoot::default() };
    };
    let agent = match &sandbox.own_folder {
        Some(folder) if has_agent(sandbox) => Build::folder(folder, Target::Linux),
        Some(_) => plain,
        None => Build::package(&shipped_agent(sandbox), Target::Linux),
    };
    let Parts { packages, keep, modules } = sandbox.parts(model.board());
    let overlay = Some(folder_of(sandbox).join("rootfs")).filter(|overlay| overlay.is_dir());
    SmallRoot {
        packages: Vec::new(),
        sources: packages.iter().map(|name| Package::new(name)).collect(),
        keep,
        modules,
        agent: Some(agent),
        files: overlay.into_iter().map(|overlay| ("/".into(), overlay)).collect(),
    }
}

/// The stock modules with which the main Linux takes this from a sandbox.
fn modules_for(passed: Passed) -> &'static [&'static str] {
    match passed {
        Passed::Keyboard | Passed::Mouse => &["evdev", "uinput"],
        Passed::Network => &["tun"],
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
    if let Some(sandbox @ Sandbox { own_folder: Some(folder), .. }) = &vm.sandbox
        && sandbox.passes.contains(&Passed::Network)
        && !has_agent(sandbox)
    {
        let message = format!("the sandbox `{}` passes a network, and has no agent", sandbox.name);
        let help = "add a crate to its folder that calls `Host::forward_frames`";
        return Err(folder.at.error(message, help).into());
    }
    linux::join_cmdline(KERNEL_ARGUMENTS.into(), &vm.linux).map(drop)
}

/// Returns the kernel and the rest, with their files in `folder`.
pub(super) fn build(
    toolchain: &Toolchain,
    tee: &TeeSpec,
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
    files.extend(vm.linux.add.iter().map(|folder| ("/".to_owned(), folder.value.clone())));
    if let Some(own) = &vm.linux.initrd {
        let rootfs = Rootfs { own_initrd: Some(own.value.clone()), files, ..Rootfs::default() };
        toolchain.build_rootfs(&rootfs, path)?;
        return files::size(path);
    }
    let settings_file = path.with_extension("conf");
    files::write(&settings_file, vm.settings().to_string())?;
    let mut root = root_of(vm.sandbox.as_ref(), model);
    root.packages.extend(vm.linux.packages.iter().map(|package| Package::new(package)));
    root.modules.extend(vm.linux.modules.iter().map(|module| module.value.clone()));
    root.files.extend(files);
    root.files.push((Settings::OWN_FILE.into(), settings_file));
    toolchain.build_small_root(&root, path)
}

/// Adds to the main Linux's `rootfs` the daemon that runs the VMs among `tees`, if there are any.
pub(super) fn install(
    toolchain: &Toolchain,
    tees: &[TeeSpec],
    model: Model,
    folder: &Path,
    rootfs: &mut Rootfs,
) -> Result<()> {
    let vms: Vec<_> = tees.iter().filter_map(|tee| Some((&*tee.name, tee.linux_vm()?))).collect();
    for &(name, vm) in &vms {
        let file = folder.join("vms").join(name);
        files::write(&file, vm.settings().to_string())?;
        rootfs.files.push((format!("{}/{name}", Settings::FOLDER), file));
        if rootfs.has_lulls_init() {
            let modules = vm.settings().passes.into_iter().flat_map(modules_for);
            rootfs.modules.extend(modules.map(|&module| module.into()));
        }
    }
    if vms.is_empty() {
        return Ok(());
    }
    let daemon = toolchain.build_program("lull-vmd", rootfs, folder)?;
    rootfs.files.push((DAEMON_PATH.into(), daemon));
    if rootfs.has_lulls_init() {
        // A real board's drivers, which S60board loads, must first clock and power the VMs' devices.
        let name = if model.is_virtual() { "S40vms" } else { "S70vms" };
        rootfs.files.push((format!("/etc/init.d/{name}"), workspace::root().join(DAEMON_SCRIPT)));
    }
    Ok(())
}
