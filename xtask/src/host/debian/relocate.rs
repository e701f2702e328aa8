//! Makes unpacked programs use the loader and libraries unpacked with them.
//!
//! This needs no root, namespace or environment variable, and survives one program starting another.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use elf::endian::AnyEndian;
use elf::{ElfStream, abi};
use miette::Result;

use crate::host::files::{self, FileContext};
use crate::host::process;

const IS_ARM: bool = cfg!(target_arch = "aarch64");
const MACHINE: u16 = if IS_ARM { abi::EM_AARCH64 } else { abi::EM_X86_64 };
const LOADER: &str = if IS_ARM {
    "usr/lib/aarch64-linux-gnu/ld-linux-aarch64.so.1"
} else {
    "usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"
};

pub(super) fn relocate(root: &Path) -> Result<()> {
    let loader = root.join(LOADER);
    let libraries = loader.parent().unwrap_or(root);
    let search_path = format!("{}:{}/usr/lib", libraries.display(), root.display());
    let patchelf = root.join("usr/bin/patchelf");
    let patch = |arguments: &[&str], program: &Path| {
        let mut command = Command::new(&loader);
        command.args(["--library-path", &search_path]);
        process::run(command.arg(&patchelf).args(arguments).arg(program))
    };

    for entry in files::walk(root)? {
        let path = entry.path();
        if entry.path_is_symlink() {
            keep_link_inside(root, path)?;
        } else if entry.file_type().is_file() && path != patchelf && is_host_program(path) {
            // Unlike DT_RUNPATH, DT_RPATH also serves the program's libraries and plug-ins.
            patch(&["--force-rpath", "--set-rpath", &search_path], path)?;
            patch(&["--set-interpreter", &loader.to_string_lossy()], path)?;
        }
    }
    // The C library's linker scripts name files through this link.
    if !root.join("lib").exists() {
        files::symlink("usr/lib", &root.join("lib"))?;
    }
    Ok(())
}

fn keep_link_inside(root: &Path, link: &Path) -> Result<()> {
    let target = fs::read_link(link).cannot("read the link", link)?;
    if let Ok(inside) = target.strip_prefix("/") {
        fs::remove_file(link).cannot("replace", link)?;
        files::symlink(root.join(inside), link)?;
    }
    Ok(())
}

fn is_host_program(path: &Path) -> bool {
    let file = File::open(path).ok();
    let elf = file.and_then(|file| ElfStream::<AnyEndian, _>::open_stream(file).ok());
    // Some libraries, the C library among them, can be run too.
    let is_library = files::name(path).contains(".so");
    elf.is_some_and(|elf| {
        let has_loader = elf.segments().iter().any(|s| s.p_type == abi::PT_INTERP);
        elf.ehdr.e_machine == MACHINE && has_loader && !is_library
    })
}
