//! Tells whose data a folder holds, when no file in it names a signer.
//!
//! It goes by the keystore's files and OP-TEE's counters, whose owners' names are known.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufReader, ErrorKind, Read};
use std::path::Path;

use lull_bundle::{PublicKey, Role};
use lull_manifest::{Manifest, TeeSpec};
use miette::Result;

use super::{State, disk, flash};
use crate::build::vault::DeviceVault;
use crate::host::files::FileContext;

/// What comes before the sealed data in a key file of version 1.
const KEY_FILE: &[u8] = b"LULLKEY\x01";

/// What a folder shows of one signer.
#[derive(Debug, Eq, PartialEq)]
pub(super) enum Traces {
    /// Some of its data is that signer's.
    Own,
    /// It has data, and none is that signer's.
    OnlyOthers,
    /// It has no data that tells.
    None,
}

pub(super) fn of(state: &State, signer: &PublicKey, manifest: &Manifest) -> Result<Traces> {
    let keys = sealed_keys(&state.folder.file(disk::NAME))?;
    let has_counters = flash::guards_secure_storage(&state.folder)?;
    // Another system may have booted here before, with the names that the shipped ones use.
    let names = |usual, is_wanted: fn(&TeeSpec) -> bool| {
        let own = manifest.tees.iter().filter(move |tee| is_wanted(tee));
        own.map(|tee| tee.name.as_str()).chain([usual]).collect::<BTreeSet<_>>()
    };
    let secret = state.secret()?.bytes;
    for vault in names("vault", |tee| tee.role() == Role::Vault) {
        let vault = DeviceVault::new(&secret, signer, vault);
        for name in names("keystore", |_| true) {
            let start = vault.start_of_sealed_data(name)?;
            if keys.iter().any(|sealed| sealed.starts_with(&start)) {
                return Ok(Traces::Own);
            }
        }
        for name in names("optee", |tee| tee.optee().is_some()) {
            if has_counters && vault.counts_storage_of(name, flash::counters(&state.folder)?)? {
                return Ok(Traces::Own);
            }
        }
    }
    Ok(if keys.is_empty() && !has_counters { Traces::None } else { Traces::OnlyOthers })
}

/// The start of the sealed data in each key file. A file starts at a block, in the journal too.
fn sealed_keys(disk: &Path) -> Result<BTreeSet<[u8; 32]>> {
    let mut input = BufReader::with_capacity(1 << 20, File::open(disk).cannot("read", disk)?);
    let (mut block, mut found) = ([0; crate::build::ext4::BLOCK_SIZE], BTreeSet::new());
    loop {
        match input.read_exact(&mut block) {
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => return Ok(found),
            outcome => outcome.cannot("read", disk)?,
        }
        found.extend(block.strip_prefix(KEY_FILE).and_then(<[u8]>::first_chunk));
    }
}
