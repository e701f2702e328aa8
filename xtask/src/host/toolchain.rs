//! The entry point to everything that the tool fetches and builds.

use std::path::PathBuf;
use std::process::Command;

use miette::Result;

use crate::host::cache::Cache;
use crate::host::debian::{Debian, Tools};
use crate::host::files;

/// The last two hold the option ROMs that network and display devices ask for.
const QEMU_PACKAGES: [&str; 3] = ["qemu-system-arm", "ipxe-qemu", "seabios"];

/// Provides compilers, QEMU, the kernel and root file systems, each fetched on first use.
#[derive(Clone, Debug)]
pub struct Toolchain {
    cache: Cache,
}

impl Toolchain {
    /// Opens the cache that the environment names, and tidies it.
    pub fn new() -> Result<Self> {
        let cache = Cache::locate()?;
        cache.sweep();
        Ok(Self { cache })
    }

    /// The cache.
    pub fn cache(&self) -> &Cache {
        &self.cache
    }

    /// Debian's archive.
    pub fn debian(&self) -> Debian<'_> {
        Debian::new(&self.cache)
    }

    /// `make`, and gcc and binutils under their `aarch64-linux-gnu-` names.
    pub fn c_tools(&self) -> Result<Tools> {
        let libc =
            if cfg!(target_arch = "aarch64") { "libc6-dev" } else { "libc6-dev-arm64-cross" };
        let packages = ["gcc-14-aarch64-linux-gnu", libc, "make"];
        self.debian().tools_with("gcc", &packages, |tools| {
            let wrapper = tools.program("aarch64-linux-gnu-gcc");
            files::write_script(&wrapper, include_str!("gcc.sh"))
        })
    }

    /// The C compiler for the Arm machine.
    pub fn c_compiler(&self) -> Result<PathBuf> {
        Ok(self.c_tools()?.program("aarch64-linux-gnu-gcc"))
    }

    /// A `qemu-system-aarch64` command with no arguments yet.
    pub fn qemu(&self) -> Result<Command> {
        Ok(qemu_of(&self.debian().tools("qemu", &QEMU_PACKAGES)?))
    }

    /// A QEMU that has newer cores than that one, for [`qemu_of`].
    pub fn newest_qemu(&self) -> Result<Tools> {
        self.debian().newer_tools("qemu-next", &QEMU_PACKAGES)
    }

    /// As [`Self::qemu`], able to open a window. Its libraries are a large download.
    pub fn qemu_with_window(&self) -> Result<Command> {
        let packages = [&QEMU_PACKAGES[..], &["qemu-system-gui"]].concat();
        let tools = self.debian().tools("qemu-gui", &packages)?;
        let libraries = tools.root().join(format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH));
        let mut qemu = qemu_of(&tools);
        // Both of these would be looked for on the host.
        qemu.env("QEMU_MODULE_DIR", libraries.join("qemu"));
        qemu.env("LD_LIBRARY_PATH", libraries.join("pulseaudio"));
        Ok(qemu)
    }
}

/// The QEMU in `tools`, which would otherwise look for its key maps and option ROMs on the host.
pub fn qemu_of(tools: &Tools) -> Command {
    let mut qemu = tools.command("qemu-system-aarch64");
    for folder in ["usr/share/qemu", "usr/share/seabios"] {
        qemu.arg("-L").arg(tools.root().join(folder));
    }
    qemu
}
