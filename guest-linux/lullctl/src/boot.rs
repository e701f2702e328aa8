//! What the loader has written about this boot into the device tree.

use std::fs;
use std::path::{Path, PathBuf};

use lull_bundle::{Digest, PublicKey, Rank};
use lull_client::Error;

use crate::Failure;

const HYPERVISOR: &str = "/proc/device-tree/hypervisor";

/// The bundle that is running.
#[derive(Clone, Debug)]
pub struct Boot {
    pub id: Digest,
    pub signer: PublicKey,
    pub board: String,
    pub rank: Rank,
    /// What the counters held as it started.
    pub confirmed: Option<Rank>,
    /// If it started as a trial, how many seconds that may take.
    pub trial: Option<u32>,
    /// The vault's name, if Linux may call it.
    pub vault: Option<String>,
}

impl Boot {
    pub fn read() -> Result<Self, Failure> {
        let node = &Path::new(HYPERVISOR).join("boot");
        let rank = |name| Some(Rank::of_counter(u64::from_be_bytes(array(node, name)?)));
        let vault = callable_tees().find(|tee| tee.join("lull,vault").exists());
        let read = || {
            Some(Self {
                id: array(node, "bundle")?,
                signer: array(node, "signer")?,
                board: text(node, "board")?,
                rank: rank("rank")?,
                confirmed: rank("confirmed"),
                trial: array(node, "trial").map(u32::from_be_bytes),
                vault: vault.and_then(|vault| text(&vault, "label")),
            })
        };
        read().ok_or(Error::NotOnLull.into())
    }
}

/// The nodes of the TEEs to which Linux has a window.
fn callable_tees() -> impl Iterator<Item = PathBuf> {
    let nodes = fs::read_dir(HYPERVISOR).into_iter().flatten().flatten();
    nodes.map(|node| node.path()).filter(|node| node.join("reg").exists())
}

fn array<const SIZE: usize>(node: &Path, name: &str) -> Option<[u8; SIZE]> {
    fs::read(node.join(name)).ok()?.try_into().ok()
}

fn text(node: &Path, name: &str) -> Option<String> {
    Some(fs::read_to_string(node.join(name)).ok()?.trim_end_matches('\0').into())
}
