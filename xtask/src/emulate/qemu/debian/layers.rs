//! Installs Lull's packages in Debian as a user would, and keeps the results in the cache.
//!
//! Each layer is an overlay on the last: Debian alone, the module, and the other two packages. So
//! DKMS, which is slow here, runs only when the module's source changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use miette::Result;

use super::disk::Disk;
use super::{DISK, Machine, PATIENCE, base, share, steps};
use crate::Toolchain;
use crate::build::packages::{Packages, source};
use crate::build::system::BuiltSystem;
use crate::emulate::qemu::{Guest, Options, virt};
use crate::emulate::state;
use crate::host::cache::Recipe;
use crate::host::debian::{Dependencies, GUEST_ARCH, SUITE, VERSIONS};
use crate::host::files;

/// The firmware's part of the flash, which holds the boot order.
const VARIABLES: &str = "variables";
/// Installs what [`Installer::run`] was given. QEMU gives each machine its own secret, so none stays here.
pub const INSTALL: &str = "DEBIAN_FRONTEND=noninteractive apt-get install --yes --reinstall \
    --allow-downgrades /run/lull-host/debs/*.deb && rm -f /boot/efi/device.bin";

/// Boots Debian without Lull, to change it.
pub struct Installer<'a> {
    pub toolchain: &'a Toolchain,
    pub system: &'a Arc<BuiltSystem>,
}

/// The machine in a layer's cache entry, which is only to be read.
pub fn open(entry: &Path) -> Result<Machine> {
    let variables = files::read(&entry.join(VARIABLES))?;
    Ok(Machine { disk: Disk::layered(entry.join(DISK)), variables })
}

impl Installer<'_> {
    /// The layer that has the module.
    pub fn with_module(&self, packages: &Packages) -> Result<PathBuf> {
        let label = "Building Lull's module in Debian, with DKMS";
        self.layer(&self.alone()?, label, &[&packages.module], &[])
    }

    /// Only a Debian that UEFI has started can make its own boot entry.
    fn alone(&self) -> Result<PathBuf> {
        let base = base::provide(self.toolchain)?;
        let recipe = Recipe::new("debian-alone", 1).with_path(&base);
        let recipe = recipe.with_contents(&source("disk/qemu"))?;
        self.toolchain.cache().entry(&recipe, "Making Debian boot", |entry| {
            let disk = Disk::raw(base.join(DISK)).overlay(self.toolchain, entry.join(DISK))?;
            base::run_inside(&disk, "qemu/configure")?;
            let machine = Machine { disk, variables: Vec::new() };
            files::write(&entry.join(VARIABLES), self.run(&machine, "grub-install", |_| Ok(()))?)
        })
    }

    /// The layer that adds `debs` to `below`, with the Debian packages that they need.
    pub fn layer(
        &self,
        below: &Path,
        label: &str,
        debs: &[&Path],
        needs: &[String],
    ) -> Result<PathBuf> {
        // The cache keeps a few of each kind, so the module's are not pushed out by the others.
        let kind = format!("debian-with-{}", debs.len());
        let mut recipe = Recipe::new(&kind, 1).with_path(below);
        for deb in debs {
            recipe = recipe.with(files::read(deb)?);
        }
        self.toolchain.cache().entry(&recipe, label, |entry| {
            let machine = open(below)?.overlay(self.toolchain, entry)?;
            let variables =
                self.run(&machine, INSTALL, |to| offer(self.toolchain, debs, needs, to))?;
            files::write(&entry.join(VARIABLES), variables)
        })
    }

    /// Boots `machine` and runs `command`, once `fill` has filled `/run/lull-host`. Returns the
    /// firmware's variables after that.
    pub fn run(
        &self,
        machine: &Machine,
        command: &str,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<Vec<u8>> {
        let scratch = self.toolchain.cache().run_folder()?;
        let (shared, flash) = (scratch.path().join("shared"), scratch.path().join("flash.img"));
        share(self.toolchain, &shared, true, &[])?;
        fill(&shared)?;

        let qemu = virt::plain_uefi_machine(self.toolchain, machine, &shared, &flash)?;
        let mut linux = Guest::start_command(qemu, self.system.clone(), &Options::default())?;
        linux.wait_for_agent(PATIENCE)?;
        steps::run(&mut linux, &format!("{command} && fstrim /"))?;
        // The machine may stop before it answers.
        let _ = linux.run("systemctl poweroff", PATIENCE);
        linux.wait_for_exit(PATIENCE)?;
        state::firmware_part(&flash)
    }
}

/// Puts `debs` in `folder/debs`. A guest has no network, so those of `needs` and their dependencies
/// that Debian alone does not have go there too.
pub fn offer(toolchain: &Toolchain, debs: &[&Path], needs: &[String], folder: &Path) -> Result<()> {
    let folder = folder.join("debs");
    debs.iter().try_for_each(|deb| files::copy(deb, &folder.join(files::name(deb))))?;
    let present = files::read_text(&base::provide(toolchain)?.join(VERSIONS))?;
    let is_missing = |name: &str| present.lines().all(|line| line.split(' ').next() != Some(name));
    let names: Vec<_> = needs.iter().map(String::as_str).filter(|name| is_missing(name)).collect();
    if names.is_empty() {
        return Ok(());
    }
    let needed = toolchain.debian().download(SUITE, GUEST_ARCH, &names, Dependencies::Included)?;
    let mut missing = needed.iter().filter(|deb| is_missing(&deb.name));
    missing.try_for_each(|deb| base::uncompress(toolchain, deb, &folder))
}
