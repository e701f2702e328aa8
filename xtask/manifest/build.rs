//! Lists the sandboxes that come with Lull: every folder in `tee-vms/sandboxes`.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let setting = |name| PathBuf::from(env::var_os(name).expect("Cargo sets it"));
    let folder = setting("CARGO_MANIFEST_DIR").join("../../tee-vms/sandboxes");
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, file) = (entry.file_name(), entry.path().join("sandbox.toml"));
        if file.is_file() {
            entries.push(format!("({name:?}, include_str!({file:?})),"));
        }
    }
    entries.sort();
    fs::write(setting("OUT_DIR").join("sandboxes.rs"), format!("&[{}]", entries.concat()))
}
