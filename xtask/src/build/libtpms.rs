//! Debian's libtpms and OpenSSL, as the TPM's TEE links them.

use std::fmt::Write;
use std::path::Path;

use miette::Result;

use crate::Toolchain;
use crate::host::cache::Recipe;
use crate::host::debian::{Dependencies, GUEST_ARCH, SUITE};
use crate::host::{files, process};

/// The package of the TEE.
pub const TEE: &str = "tpm";

const OBJECT: &str = "libraries.o";
const STOPS: &str = "stops.o";
const SCRIPT: &str = "stops.ld";
/// What the TEE calls, or leads to all of that.
const ROOTS: [&str; 2] = ["TPMLIB_MainInit", "OPENSSL_init_crypto"];

/// What the linker needs beside the TEE's own code.
pub fn link_arguments(toolchain: &Toolchain) -> Result<Vec<String>> {
    let names = ["libtpms-dev", "libssl-dev"];
    let packages = toolchain.debian().unpacked(SUITE, GUEST_ARCH, &names, Dependencies::Omitted)?;
    let recipe = Recipe::new("libtpms", 1).with_path(&packages).with(ROOTS.join(" "));
    let entry = toolchain.cache().entry(&recipe, "Preparing libtpms", |entry| {
        prepare(toolchain, &packages.join("usr/lib/aarch64-linux-gnu"), entry)
    })?;
    let argument = |name| format!("-Clink-arg={}", entry.join(name).display());
    Ok([OBJECT, STOPS, SCRIPT].map(argument).into())
}

fn prepare(toolchain: &Toolchain, libraries: &Path, entry: &Path) -> Result<()> {
    let tools = toolchain.c_tools()?;
    let tool = |name| {
        let mut command = tools.command(&format!("aarch64-linux-gnu-{name}"));
        command.current_dir(entry);
        command
    };
    let mut link = tool("gcc");
    link.args(["-r", "-nostdlib", "-o", OBJECT]).args(ROOTS.map(|root| format!("-Wl,-u,{root}")));
    link.args(["libtpms.a", "libcrypto.a"].map(|name| libraries.join(name)));
    process::run(link.arg("-lgcc"))?;
    // A TEE runs no constructors. It calls OpenSSL's itself, and libgcc's only allows newer atomics.
    process::run(tool("objcopy").args(["--remove-section=.init_array*", OBJECT]))?;

    let undefined = process::run(tool("nm").args(["--undefined-only", "-j", OBJECT]))?;
    let (mut code, mut script) = (String::new(), String::new());
    for name in undefined.lines() {
        let _ = write!(
            code,
            ".section .text.lacks.{name}, \"ax\"\n.balign 8\n.global lacks.{name}\nlacks.{name}:\n\
             adr x0, 1f\nb lull_lacks\n1: .asciz \"{name}\"\n"
        );
        // This counts only where nothing else defines the name.
        let _ = writeln!(script, "PROVIDE({name} = lacks.{name});");
    }
    files::write(&entry.join(SCRIPT), script)?;
    files::write(&entry.join("stops.s"), code)?;
    process::run(tool("as").args(["stops.s", "-o", STOPS])).map(drop)
}
