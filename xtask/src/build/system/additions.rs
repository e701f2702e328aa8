//! The user's own files, programs and start scripts in the main Linux.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use elf::abi::ELFMAGIC;
use lull_manifest::{Linux, Located};
use miette::Result;

use crate::Toolchain;
use crate::build::clients;
use crate::build::rootfs::Rootfs;
use crate::host::files::{self, FileContext};

/// Adds what `add`, `clients` and `start` name to `rootfs`, with its files below `scratch`.
pub(super) fn install(
    toolchain: &Toolchain,
    linux: &Linux,
    scratch: &Path,
    rootfs: &mut Rootfs,
) -> Result<()> {
    // A fault in a script must not wait for the clients to be built.
    for (number, script) in linux.start.iter().enumerate() {
        let copy = scratch.join(format!("start/S90-{number:03}-{}", files::name(script)));
        files::write(&copy, runnable(script)?)?;
        fs::set_permissions(&copy, fs::Permissions::from_mode(0o755)).cannot("write", &copy)?;
        let folder = if rootfs.is_packaged { "/usr/lib/lull/start" } else { "/etc/init.d" };
        rootfs.files.push((format!("{folder}/{}", files::name(&copy)), copy));
    }
    for (number, folder) in linux.clients.iter().enumerate() {
        let scratch = scratch.join(format!("client-{number}"));
        for program in clients::build(toolchain, folder, None, &scratch)? {
            let path = format!("/usr/bin/{}", files::name(&program));
            if rootfs.files.iter().any(|(taken, _)| *taken == path) {
                let message = format!("this client builds `{path}`, which the system has already");
                return Err(folder.at.error(message, "give the program another name").into());
            }
            rootfs.files.push((path, program));
        }
    }
    rootfs.files.extend(linux.add.iter().map(|folder| ("/".into(), folder.value.clone())));
    Ok(())
}

/// A program as it is, or a script without what Linux would take for part of its first line.
fn runnable(file: &Located<PathBuf>) -> Result<Vec<u8>> {
    let bytes = files::read(file)?;
    if bytes.starts_with(&ELFMAGIC) {
        return Ok(bytes);
    }
    let script = lull_text::decode(&bytes);
    if script.is_damaged || !script.text.starts_with("#!") {
        let message = format!("`{}` is neither a program nor a script in UTF-8", file.display());
        return Err(file.at.error(message, "start a script with the line `#!/bin/sh`").into());
    }
    Ok(script.text.replace("\r\n", "\n").into())
}
