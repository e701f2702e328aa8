//! Debian on a disk, with Lull's packages installed.

mod base;
mod disk;
mod layers;
mod steps;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lull_abi::Region;
use lull_manifest::Manifest;
use miette::Result;

use crate::Toolchain;
use crate::build::cross::{Build, Target};
use crate::build::image::Partitions;
use crate::build::packages::{self, Packages};
use crate::build::signing::Signer;
use crate::build::system::{self, BuiltSystem};
use crate::emulate::state::State;
use crate::host::{files, progress};
pub use base::uncompress;
use disk::Disk;
pub use layers::offer;
use layers::{INSTALL, Installer};

const DISK: &str = "debian.img";
/// The slowest step takes a tenth of this on two idle cores.
const PATIENCE: Duration = Duration::from_secs(3 * 3600);

/// A Debian that is ready to boot.
pub struct Machine {
    /// The disk.
    pub disk: Disk,
    /// What the flash must start with.
    pub variables: Vec<u8>,
}

impl Machine {
    /// The same machine, whose changes go into `folder`.
    fn overlay(self, toolchain: &Toolchain, folder: &Path) -> Result<Self> {
        Ok(Self { disk: self.disk.overlay(toolchain, folder.join(DISK))?, ..self })
    }
}

/// What to install.
pub struct Order<'a> {
    /// The system.
    pub manifest: &'a Manifest,
    /// How to build it.
    pub options: &'a system::Options,
    /// Signs its `lull.efi`.
    pub key: &'a Signer,
}

impl Order<'_> {
    /// Builds the packages, and a Debian that has them. Without a `state`, what it writes goes with
    /// the returned system.
    pub fn for_qemu(
        &self,
        toolchain: &Toolchain,
        state: Option<&State>,
    ) -> Result<(BuiltSystem, Machine)> {
        let needs = packages::dependencies(self.manifest);
        self.with_packages(toolchain, |installer, packages| {
            let with_module = installer.with_module(packages)?;
            let label = "Installing Lull's packages in Debian";
            let complete = installer.layer(
                &with_module,
                label,
                &[&packages.tools, &packages.system],
                &needs,
            )?;
            let new = layers::open(&complete)?;
            let Some(state) = state else {
                return new.overlay(toolchain, installer.system.folder());
            };

            let stamp = [&with_module, &complete].map(|layer| files::name(layer)).join("\n");
            let whole = Region::between(0, base::ROOT.end());
            let (file, had) =
                state.own_root(&stamp, |copy| new.disk.copy(toolchain, whole, copy))?;
            let machine = Machine { disk: Disk::raw(file), ..new };
            if had != stamp {
                let _step = progress::step("Upgrading the device's packages");
                let has_module = had.lines().next() == stamp.lines().next();
                let debs =
                    [&packages.module, &packages.tools, &packages.system].map(PathBuf::as_path);
                let debs = &debs[usize::from(has_module)..];
                installer.run(&machine, INSTALL, |to| offer(toolchain, debs, &needs, to))?;
                state.note_installed(&stamp)?;
            }
            Ok(machine)
        })
    }

    /// The same for a board's card. `login` are the files of the root that say who may log in.
    pub fn for_board(
        &self,
        toolchain: &Toolchain,
        login: &[(String, PathBuf)],
    ) -> Result<(BuiltSystem, Partitions)> {
        self.with_packages(toolchain, |installer, packages| {
            let folder = installer.system.folder();
            let machine =
                layers::open(&installer.with_module(packages)?)?.overlay(toolchain, folder)?;
            let _step = progress::step("Installing Lull's packages for the board");
            installer.run(
                &machine,
                &format!("{INSTALL} && /run/lull-host/board/configure"),
                |to| {
                    files::copy_tree(&packages::source("disk/board"), &to.join("board"))?;
                    for (path, file) in login {
                        files::copy(file, &to.join(format!("board/login{path}")))?;
                    }
                    let needs = packages::dependencies(self.manifest);
                    offer(toolchain, &[&packages.tools, &packages.system], &needs, to)
                },
            )?;
            let partitions =
                Partitions { boot: folder.join("boot.img"), root: folder.join("root.img") };
            machine.disk.copy(toolchain, base::BOOT, &partitions.boot)?;
            machine.disk.copy(toolchain, base::ROOT, &partitions.root).map(|()| partitions)
        })
    }

    fn with_packages<T>(
        &self,
        toolchain: &Toolchain,
        install: impl FnOnce(&Installer, &Packages) -> Result<T>,
    ) -> Result<(BuiltSystem, T)> {
        let (Self { manifest, options, key }, folder) = (self, toolchain.cache().run_folder()?);
        let (made, system) =
            packages::build(toolchain, manifest, options, key, packages::VERSION, folder.path())?;
        let system = Arc::new(system);
        let installed = install(&Installer { toolchain, system: &system }, &made)?;
        Ok((Arc::into_inner(system).expect("the installing machines are gone"), installed))
    }
}

/// Fills the `folder` that Debian's console takes from the host: the agent, and the folders of `--add`.
pub fn share(toolchain: &Toolchain, folder: &Path, agent: bool, added: &[PathBuf]) -> Result<()> {
    files::create_folder(&folder.join("host"))?;
    added.iter().try_for_each(|added| files::copy_tree(added, &folder.join("host")))?;
    if agent {
        let program = toolchain.build(&Build::package("lull-agent", Target::Linux))?;
        files::copy(&program, &folder.join("agent"))?;
    }
    Ok(())
}
