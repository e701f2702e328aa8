//! What the loader has written about this boot into the device tree.

use std::fs;
use std::path::{Path, PathBuf};

use lull_abi::Region;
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

/// The machine that it runs on.
#[derive(Clone, Debug)]
pub struct Machine {
    /// The name of its board file, or `generic`.
    pub board_file: String,
    /// Its weaknesses and the bundle's, as a token has them.
    pub flags: u32,
    /// The devices that may do DMA around every SMMU.
    pub unconfined: Vec<String>,
    /// Those that Linux does not get.
    pub withheld: Vec<String>,
    /// The RAM that Linux must not reach.
    pub private_memory: Vec<Region>,
}

impl Machine {
    pub fn read() -> Result<Self, Failure> {
        let node = &Path::new(HYPERVISOR).join("boot");
        let names = |name| Some(text(node, name)?.split_terminator('\0').map(Into::into).collect());
        let read = || {
            let numbers = fs::read(node.join("private-memory")).ok()?;
            let numbers =
                Vec::from_iter(numbers.as_chunks().0.iter().map(|&it| u64::from_be_bytes(it)));
            let regions =
                numbers.as_chunks().0.iter().map(|&[start, size]| Region::new(start, size));
            Some(Self {
                board_file: text(node, "machine")?,
                flags: u32::from_be_bytes(array(node, "flags")?),
                unconfined: names("unconfined")?,
                withheld: names("withheld")?,
                private_memory: regions.collect(),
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
