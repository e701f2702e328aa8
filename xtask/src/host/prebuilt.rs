//! Finds what `dist` has put beside the tool.

use std::path::{Path, PathBuf};

/// The folder beside the tool that holds all that was built for the Arm machine.
pub(crate) const PREBUILT: &str = "lull-prebuilt";
pub(crate) const PROGRAMS: &str = "programs";
pub(crate) const SYSTEMS: &str = "systems";
pub(crate) const MANUAL: &str = "manual";
/// A system's bundle, in its folder.
pub const BUNDLE: &str = "lull.img";

/// The ELF file of one of Lull's own packages.
pub fn program(package: &str) -> Option<PathBuf> {
    beside_the_tool(&Path::new(PROGRAMS).join(package))
}

/// The folder with the manual pages and completions of `lullctl`, laid out as `/usr/share`.
pub fn manual() -> Option<PathBuf> {
    beside_the_tool(MANUAL.as_ref())
}

/// The folder with the bundle and each TEE's ELF file of the system called `name`.
pub fn system(name: &str) -> Option<PathBuf> {
    beside_the_tool(&Path::new(SYSTEMS).join(name))
}

/// The name of a TEE's ELF file in its system's folder.
pub fn symbols_of(tee: &str) -> String {
    format!("{tee}.elf")
}

/// The tree of an OP-TEE's signed files in its system's folder, laid out as in Linux.
pub fn tas_of(tee: &str) -> String {
    format!("{tee}.tas")
}

fn beside_the_tool(path: &Path) -> Option<PathBuf> {
    let folder = std::env::current_exe().ok()?.with_file_name(PREBUILT);
    Some(folder.join(path)).filter(|path| path.exists())
}
