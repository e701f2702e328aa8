//! Valid inputs to start from, made of the repository's manifests and fixtures.

#[path = "../../../hyp/devicetree/tests/common/mod.rs"]
mod trees;

use std::fs;
use std::path::Path;

use crate::{bundle, manifest, token};

const MANIFEST_FOLDERS: [&str; 3] =
    ["hyp/systems", "tests/systems", "xtask/manifest/tests/fixtures"];

/// Each seed, after the name of its target. The other targets take any bytes.
pub fn all() -> Vec<(&'static str, Vec<u8>)> {
    let trees =
        [trees::virt_gic_v2(), trees::virt_gic_v3(), trees::two_clusters(), trees::spin_table()];
    let mut seeds = Vec::from(trees.map(|tree| ("devicetree", tree.flatten())));
    seeds.push(("token", token::seed()));
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for entry in MANIFEST_FOLDERS.iter().flat_map(|folder| fs::read_dir(root.join(folder)).unwrap())
    {
        // A folder among them holds no seed.
        let Ok(text) = fs::read(entry.unwrap().path()) else { continue };
        seeds.extend(manifest::parse(&text).map(|manifest| ("bundle", bundle::seed(&manifest))));
        seeds.push(("manifest", text));
    }
    seeds
}

#[test]
fn every_seed_passes_every_target() {
    use crate::{calls, channel, devicetree, tees, token, vault};
    for (_, seed) in all() {
        for check in [
            bundle::check,
            calls::check,
            channel::check,
            devicetree::check,
            manifest::check,
            tees::check,
            token::check,
            vault::check,
        ] {
            check(&seed);
        }
    }
}
