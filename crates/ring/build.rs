//! Assembles ring's own AArch64 files when the target has no operating system.

use std::path::PathBuf;
use std::{env, fs};

const FOLDER: &str = "ring-0.17.14";
const OVERRIDE: &str = "LULL_RING_SOURCE";
/// The routines that use the cryptography instructions. `src/choice.rs` takes their names.
const ACCELERATED: [&str; 7] = [
    "aes_gcm_dec_kernel",
    "aes_gcm_enc_kernel",
    "aes_hw_ctr32_encrypt_blocks",
    "aes_hw_set_encrypt_key",
    "gcm_gmult_clmul",
    "gcm_init_clmul",
    "sha256_block_data_order_hw",
];

fn main() {
    println!("cargo::rerun-if-env-changed={OVERRIDE}");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("none") {
        return;
    }
    let Some(source) = find_source() else {
        println!(
            "cargo::error={FOLDER} is not in Cargo's registry folder; set {OVERRIDE} to its folder"
        );
        return;
    };
    let generated = source.join("pregenerated");
    let files = fs::read_dir(&generated)
        .expect("ring ships this folder")
        .flatten()
        .map(|entry| entry.path());
    let mut assembly: Vec<_> =
        files.filter(|path| path.to_string_lossy().ends_with("-linux64.S")).collect();
    assembly.sort();
    let mut build = cc::Build::new();
    for name in ACCELERATED {
        build.define(&format!("ring_core_0_17_14__{name}"), format!("lull_{name}").as_str());
    }
    build
        .files(assembly)
        .include(source.join("include"))
        .include(generated)
        .compile("ring_assembly");
}

/// Cargo does not tell a build script where a dependency's source is.
fn find_source() -> Option<PathBuf> {
    if let Some(folder) = env::var_os(OVERRIDE) {
        return Some(folder.into());
    }
    let cargo_home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")))?;
    let registries = fs::read_dir(cargo_home.join("registry/src")).ok()?;
    registries.flatten().map(|registry| registry.path().join(FOLDER)).find(|folder| folder.is_dir())
}
