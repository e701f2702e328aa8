//! Provides each TEE's image.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lull_manifest::{Location, Program as Source, TeeSpec};
use miette::{Result, WrapErr};

use super::vms;
use crate::Toolchain;
use crate::build::boards::Model;
use crate::build::cross::{Build, Target};
use crate::build::optee;
use crate::build::program::{self, Program};
use crate::build::rootfs::Rootfs;
use crate::host::{files, progress};

/// A TEE's program.
#[derive(Debug)]
pub struct TeeImage {
    /// What is loaded at the start of its memory, or an isolated Linux's kernel.
    pub flat: Vec<u8>,
    /// Its symbols. An isolated Linux has none.
    pub elf: Option<PathBuf>,
    /// All that was built for it, if it is an OP-TEE.
    pub optee: Option<optee::Instance>,
    /// The rest of it, if it is an isolated Linux.
    pub linux: Option<vms::Boot>,
}

impl TeeImage {
    /// The bundle's entry for `tee`, whose image this is.
    pub fn entry<'a>(&'a self, tee: &'a TeeSpec) -> lull_bundle::TeeEntry<'a> {
        let mut entry = tee.with_image(&self.flat);
        if let (Some(linux), Some(boot)) = (&mut entry.linux, &self.linux) {
            (linux.initrd, linux.cmdline) = (&boot.initrd, &boot.cmdline);
        }
        entry
    }
}

/// Finds what needs no build to be found, such as a fault in a prebuilt image.
pub fn check(tees: &[TeeSpec]) -> Result<()> {
    for tee in tees {
        if let Source::Image(file) = &tee.program {
            native_image(tee, file, &file.at)?;
        } else if let Some(settings) = tee.optee() {
            optee::check(tee, settings)?;
        } else if let Some(vm) = tee.linux_vm() {
            vms::check(vm)?;
        }
    }
    Ok(())
}

/// Returns an image for each of `tees`, and adds to `rootfs` what they need in Linux. Each is a stage.
pub fn build(
    toolchain: &Toolchain,
    tees: &[TeeSpec],
    model: Model,
    folder: &Path,
    rootfs: &mut Rootfs,
) -> Result<Vec<TeeImage>> {
    let mut crates = Crates { toolchain, folder, built: BTreeMap::new() };
    let image = |tee: &TeeSpec| match &tee.program {
        Source::Image(file) => native_image(tee, file, &file.at),
        Source::Crate(source) => {
            let key = source.canonicalize().unwrap_or_else(|_| source.value.clone());
            let build = Build::folder(&key, Target::BareMetal);
            crates.image(tee, key, &build, &source.at)
        }
        Source::Builtin(name) => {
            let build = Build::package(name, Target::BareMetal);
            crates.image(tee, name.value.into(), &build, &name.at)
        }
        Source::Optee(settings) => {
            let instance = optee::build(toolchain, tee, settings, model.board(), folder)?;
            let (flat, elf) = (files::read(&instance.image)?, Some(instance.elf.clone()));
            Ok(TeeImage { flat, elf, optee: Some(instance), linux: None })
        }
        Source::Linux(vm) => {
            let (flat, boot) = vms::build(toolchain, tee, vm, model, folder)?;
            Ok(TeeImage { flat, elf: None, optee: None, linux: Some(boot) })
        }
    };
    let mut images =
        tees.iter().inspect(|_| progress::next_stage()).map(image).collect::<Result<Vec<_>>>()?;
    let mut instances: Vec<_> = images.iter_mut().filter_map(|it| it.optee.as_mut()).collect();
    optee::install(toolchain, &mut instances, rootfs, folder)?;
    Ok(images)
}

/// Builds each crate once, however many TEEs run it.
struct Crates<'a> {
    toolchain: &'a Toolchain,
    folder: &'a Path,
    built: BTreeMap<PathBuf, PathBuf>,
}

impl Crates<'_> {
    fn image(
        &mut self,
        tee: &TeeSpec,
        key: PathBuf,
        build: &Build,
        at: &Location,
    ) -> Result<TeeImage> {
        if !self.built.contains_key(&key) {
            let output = self.toolchain.build(build);
            let output = output.wrap_err_with(|| format!("cannot build `{}` ({at})", *tee.name))?;
            // A later build may replace Cargo's file while this system still runs.
            let copy = self.folder.join(format!("tee-{}.elf", *tee.name));
            files::copy(&output, &copy)?;
            self.built.insert(key.clone(), copy);
        }
        native_image(tee, &self.built[&key], at)
    }
}

/// Checks that the ELF file `elf` can run in `tee`, and flattens it.
pub(super) fn native_image(tee: &TeeSpec, elf: &Path, at: &Location) -> Result<TeeImage> {
    let refuse = |problem: String| {
        at.error(
            format!("the image of `{}` {problem}", *tee.name),
            "build it with lull-sdk for aarch64-unknown-none; `cargo xtask new-tee` makes such a crate",
        )
    };
    let bytes = program::read(elf).map_err(refuse)?;
    let program = Program::parse(&bytes).map_err(refuse)?;
    program.check_is_tee().map_err(refuse)?;
    tee.check_image_size(program.size)?;
    let flat = program.flatten().map_err(refuse)?;
    Ok(TeeImage { flat, elf: Some(elf.to_owned()), optee: None, linux: None })
}
