//! Finds what `dist` has put beside the tool.

use std::path::{Path, PathBuf};

use lull_boards::Board;
use lull_manifest::Manifest;

use crate::boards::Model;
use crate::system;

pub(super) const PROGRAMS: &str = "programs";
pub(super) const SYSTEMS: &str = "systems";
/// A system's bundle, in its folder.
pub const BUNDLE: &str = "lull.img";

/// The ELF file of one of Lull's own packages.
pub fn program(package: &str) -> Option<PathBuf> {
    beside_the_tool(&Path::new(PROGRAMS).join(package))
}

/// The folder with the bundle and each TEE's ELF file, if `manifest` is the usual one for `board`.
pub fn system(manifest: &Manifest, board: &Board) -> Option<PathBuf> {
    let name = Model::of(board).usual_system();
    let is_usual = manifest.path == system::shipped().join(name).with_extension("toml");
    beside_the_tool(&Path::new(SYSTEMS).join(name)).filter(|_| is_usual)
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
    let folder = std::env::current_exe().ok()?.with_file_name(super::PREBUILT);
    Some(folder.join(path)).filter(|path| path.exists())
}
