//! Builds an OP-TEE instance, its TAs and its clients, and adds its side of Linux.

#[cfg(test)]
mod abi_tests;
mod encryption;
mod key;
mod linux;
mod os;
mod packages;
mod settings;
mod signed;
mod source;
mod ta;

use std::path::{Path, PathBuf};

use lull_abi::MIB;
use lull_boards::Board;
use lull_manifest::{Optee, Size, TeeSpec};
use miette::{Result, WrapErr};

use crate::Toolchain;
use crate::build::clients::{self, Language};
use crate::build::cross::{Build, Target};
use crate::host::{files, process, workspace};
use encryption::EncryptionKey;
use key::Key;
pub use linux::install;
use os::Os;
pub use os::platform;
use packages::Packages;
pub use source::debian_source;
pub use ta::Ta;

/// The Debian suite that OP-TEE's source and Linux programs come from.
pub const SUITE: &str = "sid";

/// The package that relays between an instance and the vault.
pub const PLUGIN: &str = "lull-optee-plugin";
/// The package that keeps an instance's supplicant running.
pub const KEEPER: &str = "lull-teed";
/// The library that it preloads into that.
pub const SHIM: &str = "lull-teed-shim";
/// Where it goes in Linux.
pub(crate) const SHIM_PATH: &str = "/usr/lib/lull/teed-shim.so";

/// The core takes 2 MiB at boot, and TAs get the rest.
const LEAST_MEMORY: u64 = 4 * MIB;

/// One built instance.
#[derive(Clone, Debug)]
pub struct Instance {
    /// Its name in the manifest.
    pub name: String,
    /// The flat image of its core.
    pub image: PathBuf,
    /// The core's symbols.
    pub elf: PathBuf,
    /// What a TA's build calls `TA_DEV_KIT_DIR`.
    pub dev_kit: PathBuf,
    /// Its TAs.
    pub tas: Vec<Ta>,
    /// Those that are built into its core.
    pub early_tas: Vec<Ta>,
    /// The Linux programs and the supplicant's plug-ins that come with it.
    pub clients: Vec<PathBuf>,
    /// The supplicant's plug-in, if it has rollback protection.
    pub plugin: Option<PathBuf>,
    xtest_tas: Vec<PathBuf>,
    key: Key,
}

/// Refuses what can be refused before anything is fetched or built.
pub fn check(tee: &TeeSpec, optee: &Optee) -> Result<()> {
    if *tee.memory < LEAST_MEMORY {
        let message = format!("`{}` has {}, too little for OP-TEE", *tee.name, Size(*tee.memory));
        let help = format!("give it at least {}", Size(LEAST_MEMORY));
        return Err(tee.memory.at.error(message, help).into());
    }
    os::check(optee)?;
    optee.tas.iter().chain(&optee.early_tas).try_for_each(ta::check)?;
    optee.clients.iter().try_for_each(|path| Language::of(path, "client").map(drop))
}

/// Puts in the cache what takes longest of an instance with `memory` bytes of private memory.
pub(crate) fn prepare(
    toolchain: &Toolchain,
    optee: &Optee,
    board: &Board,
    memory: u64,
) -> Result<()> {
    // The user's own tree takes long to look through.
    if optee.source.is_none() && optee.early_tas.is_empty() {
        Os::new(toolchain, Some(optee))?.core(board, memory, &[])?;
    }
    Packages::get(toolchain).map(drop)
}

/// Builds the instance `tee`. Files that a later build could replace are copied into `scratch`.
pub fn build(
    toolchain: &Toolchain,
    tee: &TeeSpec,
    optee: &Optee,
    board: &Board,
    scratch: &Path,
) -> Result<Instance> {
    check(tee, optee)?;
    let scratch = scratch.join(format!("optee-{}", *tee.name));
    let os = Os::new(toolchain, Some(optee))?;
    let key = Key::new(optee.ta_signing_key.as_ref(), &os.source)?;
    let in_tee = || {
        let release = source::RELEASE;
        format!(
            "cannot build `{}` ({}). Lull's port is written for OP-TEE {release}, and `source` can \
             name a checkout of that",
            *tee.name, tee.name.at
        )
    };
    let encryption =
        optee.ta_encryption_key.as_ref().map(|choice| EncryptionKey::new(choice, &os.source));
    let encryption = encryption.transpose()?;
    let kit = os.kit().wrap_err_with(in_tee)?;
    let builder = ta::Builder {
        os: &os,
        kit: &kit,
        key: &key,
        encryption: encryption.as_ref(),
        memory: [*tee.memory, *optee.shared_memory],
        scratch: &scratch,
    };
    let [tas, early_tas] = builder.all(&optee.tas, &optee.early_tas)?;
    let mut early = Vec::new();
    for ta in &early_tas {
        early.extend(builder.image(ta)?.map(|image| (ta.uuid, image)));
    }
    let core = os.core(board, *tee.memory, &early).wrap_err_with(in_tee)?;
    let (mut flat, image) = (files::read(&core.image)?, scratch.join("tee-raw.bin"));
    settings::write(&mut flat, &key, encryption.as_ref(), optee.guards_rollback())?;
    files::write(&image, flat)?;

    let mut clients = Vec::new();
    for folder in &optee.clients {
        let teec = Packages::get(toolchain)?.export;
        let programs = clients::build(toolchain, folder, Some(&teec), &scratch);
        clients
            .extend(programs.wrap_err_with(|| format!("cannot build a client ({})", folder.at))?);
    }
    let plugin =
        optee.guards_rollback().then(|| build_library(toolchain, PLUGIN, &scratch)).transpose()?;
    let (name, dev_kit) = (tee.name.value.clone(), kit.dev_kit);
    let (elf, xtest_tas) = (core.elf, Vec::new());
    Ok(Instance { name, image, elf, dev_kit, tas, early_tas, clients, plugin, xtest_tas, key })
}

/// Gives an instance that was built elsewhere the user's own key. `image` is its core, and `tas` a
/// tree of its signed files, which are signed again into the tree `out`.
pub fn adopt(image: &mut [u8], optee: &Optee, tas: &Path, out: &Path) -> Result<()> {
    let key = Key::users_own()?;
    settings::write(image, &key, None, optee.guards_rollback())?;
    ta::adopt_all(tas, &key, out).map(drop)
}

/// Builds one of Lull's own libraries for the supplicant.
pub(crate) fn build_library(
    toolchain: &Toolchain,
    package: &str,
    scratch: &Path,
) -> Result<PathBuf> {
    let copy = scratch.join(package);
    files::copy(&toolchain.build(&Build::package(package, Target::Linux))?, &copy).map(|()| copy)
}

/// `make` in Debian's source with no platform chosen, and that source's folder.
pub(crate) fn upstream_make(toolchain: &Toolchain) -> Result<(std::process::Command, PathBuf)> {
    let os = Os::new(toolchain, None)?;
    Ok((os.make(&os.source), os.source))
}

/// Checks the examples, which are a workspace of their own, with rustfmt and Clippy.
pub fn lint_examples(toolchain: &Toolchain) -> Result<bool> {
    let examples = workspace::root().join("tee-vms/optee/examples");
    let mut rustfmt = workspace::cargo();
    rustfmt.args(["fmt", "--all", "--check", "--manifest-path"]).arg(examples.join("Cargo.toml"));
    let is_formatted = process::run_visibly(&mut rustfmt)?;

    let build = Build::folder(&examples, Target::Linux)
        .env("TA_DEV_KIT_DIR", Os::new(toolchain, None)?.kit()?.dev_kit)
        .env("OPTEE_CLIENT_EXPORT", Packages::get(toolchain)?.export);
    Ok(toolchain.clippy(&build)? && is_formatted)
}
