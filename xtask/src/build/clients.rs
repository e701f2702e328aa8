//! Builds users' Linux programs, and their plug-ins for OP-TEE's supplicant.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use elf::abi::ELFMAGIC;
use lull_manifest::Located;
use miette::{Result, bail};

use crate::Toolchain;
use crate::build::cross::{Build, Target};
use crate::host::files::FileContext;
use crate::host::{files, process, progress, workspace};

const PLUGIN: &str = "plugin";
/// Where a C program finds `lull.h`, and the header that this includes.
const HEADERS: [&str; 2] = ["guest-linux/include", "guest-linux/module/uapi"];

/// How a folder of source is built.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Language {
    Rust,
    C,
}

impl Language {
    pub fn of(folder: &Located<PathBuf>, what: &str) -> Result<Self> {
        if folder.join("Cargo.toml").is_file() {
            Ok(Self::Rust)
        } else if folder.join("Makefile").is_file() {
            Ok(Self::C)
        } else {
            let message =
                format!("the {what} `{}` has no Cargo.toml or Makefile", folder.display());
            Err(folder.at.error(message, "name the folder that holds one of them").into())
        }
    }
}

/// Whether one of the files from [`build`] is for the supplicant to load.
pub(crate) fn is_plugin(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == PLUGIN)
}

/// The programs and plug-ins that `folder` builds, as files below `scratch`.
/// `teec` is the tree with OP-TEE's client library, for a program that needs it.
pub(crate) fn build(
    toolchain: &Toolchain,
    folder: &Located<PathBuf>,
    teec: Option<&Path>,
    scratch: &Path,
) -> Result<Vec<PathBuf>> {
    let install = |program: &Path| {
        let name = files::name(program);
        // Cargo chooses a library's name.
        let library = name.strip_prefix("lib").and_then(|name| name.strip_suffix(".so"));
        let is_rust = folder.join("Cargo.toml").is_file();
        let name =
            library.filter(|_| is_rust).map_or(name.clone(), |name| format!("{name}.{PLUGIN}"));
        let copy = scratch.join("bin").join(name);
        files::copy(program, &copy).map(|()| copy)
    };
    match Language::of(folder, "client")? {
        Language::Rust => {
            let mut build = Build::folder(folder, Target::Linux);
            if let Some(teec) = teec {
                build = build.env("OPTEE_CLIENT_EXPORT", teec);
            }
            Ok(vec![install(&toolchain.build(&build)?)?])
        }
        Language::C => {
            let copy = toolchain.cache().run_folder()?;
            make(toolchain, folder, teec, copy.path())?.iter().map(|p| install(p)).collect()
        }
    }
}

/// Runs make in a copy of `folder`, since a client's Makefile builds in place.
fn make(
    toolchain: &Toolchain,
    folder: &Path,
    teec: Option<&Path>,
    copy: &Path,
) -> Result<Vec<PathBuf>> {
    let _step = progress::step(format!("Building {}", files::name(folder)));
    let inside = copy.join("client");
    for entry in files::walk(folder)? {
        let path = entry.path();
        // Objects and programs of an earlier build may be for another machine.
        if path.is_file() && !is_elf(path) {
            files::copy(path, &inside.join(path.strip_prefix(folder).unwrap_or(path)))?;
        }
    }
    // Clients include their TA's header from a folder beside their own.
    for sibling in folder.parent().map(files::list).unwrap_or_default() {
        let link = copy.join(files::name(&sibling));
        if sibling.is_dir() && link.symlink_metadata().is_err() {
            files::symlink(&sibling, &link)?;
        }
    }
    let headers = HEADERS.map(|folder| workspace::root().join(folder));
    process::run(
        toolchain
            .c_tools()?
            .command("make")
            .current_dir(&inside)
            .args(["--silent", "CROSS_COMPILE=aarch64-linux-gnu-", "CC=aarch64-linux-gnu-gcc"])
            .args(teec.map(|teec| format!("TEEC_EXPORT={}", teec.join("usr").display())))
            .env("CPATH", std::env::join_paths(headers).cannot("name", workspace::root())?)
            .env_remove("CFLAGS")
            .env_remove("LDFLAGS")
            .env_remove("MAKEFLAGS"),
    )?;
    let is_executable =
        |path: &Path| path.metadata().is_ok_and(|m| m.permissions().mode() & 0o100 != 0);
    let mut programs = files::list(&inside);
    programs.retain(|path| is_elf(path) && (is_executable(path) || is_plugin(path)));
    if programs.is_empty() {
        bail!(
            help = "have the Makefile's first target put its programs beside the Makefile",
            "make in {folder:?} built no program"
        );
    }
    Ok(programs)
}

fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == ELFMAGIC
}
