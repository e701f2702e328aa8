//! Checks that the files a manifest names are there.

use crate::boot::KeyChoice;
use crate::error::{Error, Located};
use crate::linux::{Linux, Module};
use crate::manifest::Manifest;
use crate::sandbox;
use crate::tee::Program;
use std::fs::{self, File};
use std::path::PathBuf;

/// What a path must lead to.
#[derive(Clone, Copy)]
enum Wanted {
    File,
    Folder,
    FolderWith(&'static str),
    FileOrFolder,
    /// A folder that stands for `/`.
    Tree,
}

pub(crate) fn check(manifest: &Manifest) -> Result<(), Error> {
    check_linux(&manifest.linux)?;
    if let Some(secure_boot) = &manifest.boot.secure_boot {
        check_one(&secure_boot.key, "Secure Boot key", Wanted::File)?;
        check_one(&secure_boot.certificate, "Secure Boot certificate", Wanted::File)?;
    }
    manifest.tees.iter().try_for_each(|tee| match &tee.program {
        Program::Crate(folder) => check_one(folder, "crate", Wanted::FolderWith("Cargo.toml")),
        Program::Image(file) => check_one(file, "image", Wanted::File),
        Program::Builtin(_) => Ok(()),
        Program::Optee(optee) => {
            check_each(&optee.source, "OP-TEE source", Wanted::FolderWith("Makefile"))?;
            check_key(&optee.ta_signing_key, "TA signing key")?;
            check_key(&optee.ta_encryption_key, "TA encryption key")?;
            check_each(optee.tas.iter().chain(&optee.early_tas), "TA", Wanted::FileOrFolder)?;
            check_each(&optee.clients, "client", Wanted::Folder)
        }
        Program::Linux(vm) => {
            check_linux(&vm.linux)?;
            let folder = vm.sandbox.iter().flat_map(|sandbox| &sandbox.own_folder);
            check_each(folder, "sandbox", Wanted::FolderWith(sandbox::FILE))
        }
    })
}

fn check_key(key: &Option<Located<KeyChoice>>, what: &str) -> Result<(), Error> {
    match key.clone() {
        Some(Located { value: KeyChoice::File(value), at }) => {
            check_one(&Located { value, at }, what, Wanted::File)
        }
        _ => Ok(()),
    }
}

fn check_linux(linux: &Linux) -> Result<(), Error> {
    check_each(&linux.kernel, "kernel", Wanted::File)?;
    check_each(&linux.build_dir, "kernel build tree", Wanted::FolderWith("Module.symvers"))?;
    if let Module::File(file) = &linux.module {
        check_one(file, "module", Wanted::File)?;
    }
    check_each(&linux.add, "addition", Wanted::Tree)?;
    check_each(&linux.start, "start script", Wanted::File)?;
    check_each(&linux.clients, "client", Wanted::Folder)?;
    check_each(&linux.initrd, "initrd", Wanted::File)
}

fn check_each<'a>(
    paths: impl IntoIterator<Item = &'a Located<PathBuf>>,
    what: &str,
    wanted: Wanted,
) -> Result<(), Error> {
    paths.into_iter().try_for_each(|path| check_one(path, what, wanted))
}

fn check_one(path: &Located<PathBuf>, what: &str, wanted: Wanted) -> Result<(), Error> {
    let refuse = |problem: &str, help: &str| {
        path.at.error(format!("the {what} `{}` {problem}", path.display()), help)
    };
    let unreadable = |cause: std::io::Error| match cause.kind() {
        std::io::ErrorKind::NotFound => refuse(
            "does not exist",
            "paths start at the manifest's folder and use `/`; `~` and `$NAME` are not expanded",
        ),
        _ => refuse(&format!("cannot be read: {cause}"), "check the path and its permissions"),
    };
    let found = fs::metadata(&path.value).map_err(unreadable)?;
    match wanted {
        Wanted::File | Wanted::FileOrFolder if found.is_file() => {
            File::open(&path.value).map(drop).map_err(unreadable)
        }
        Wanted::Folder | Wanted::Tree | Wanted::FileOrFolder if found.is_dir() => Ok(()),
        Wanted::FolderWith(file) if path.join(file).is_file() => Ok(()),
        Wanted::FolderWith(file) => Err(refuse(
            &format!("is not a folder with a {file}"),
            &format!("name the folder that holds {file}"),
        )),
        Wanted::Tree => {
            Err(refuse("is not a folder", "name a folder that stands for that Linux's `/`"))
        }
        Wanted::Folder => Err(refuse("is not a folder", "name the folder of its source")),
        Wanted::File | Wanted::FileOrFolder => Err(refuse("is not a file", "name the file itself")),
    }
}
