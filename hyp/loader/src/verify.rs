//! Checks and measures the bundle, the loader's own code and constants included.

use crate::console::say;
use crate::error::Error;
use crate::{memory, trial};
use alloc::borrow::Cow;
use lull_abi::{BootInfo, Region};
use lull_bundle::{Contents, DEVELOPMENT_IDENTITY, Hex, Label, Verified};
use zerocopy::FromBytes;

unsafe extern "C" {
    static relocations_start: u8;
    static relocations_end: u8;
}

/// An offset, a type and an addend.
type Relocation = [u64; 3];

pub fn bundle(loaded: &[u8]) -> Result<Verified<'_>, Error> {
    Ok(lull_bundle::verify_with(loaded, |part| lull_bundle::sha256(&as_in_the_file(part)))?)
}

/// Says who signed the bundle and who can sign its TAs. Returns what follows for [`BootInfo::flags`].
pub fn announce(label: &Label, contents: &Contents) -> u32 {
    let mut flags = announce_signer(label);
    if trial::is_running() {
        say!("this boot is a trial, and ends unless it is confirmed in {} s", label.trial.seconds);
    }
    if contents.has_published_ta_key() {
        say!("warning: OP-TEE trusts a published TA key, so anyone can sign its TAs");
        flags |= BootInfo::PUBLISHED_TA_KEY;
    }
    flags
}

fn announce_signer(Label { signer, rank, .. }: &Label) -> u32 {
    if *signer == DEVELOPMENT_IDENTITY {
        say!("warning: the bundle is signed with the development key, which anyone can use");
        return BootInfo::DEVELOPMENT_SIGNER;
    }
    say!("verified the bundle: {rank}, signer {}", Hex(signer));
    0
}

/// Undoes `relocate` of `entry.S` in a copy of `part`. The file has zeros where that wrote.
fn as_in_the_file(part: &[u8]) -> Cow<'_, [u8]> {
    let table =
        Region::between(&raw const relocations_start as u64, &raw const relocations_end as u64);
    // SAFETY: they are part of the loader, and nothing writes them.
    let table = <[Relocation]>::ref_from_bytes(unsafe { memory::bytes(table) });
    let start = part.as_ptr() as u64 - memory::code().start;
    let mut part = Cow::Borrowed(part);
    for &[offset, ..] in table.expect("the linker writes whole entries") {
        let Some(place) = offset.checked_sub(start).filter(|_| offset != 0) else { continue };
        let word = place as usize..place as usize + size_of::<u64>();
        if word.end <= part.len() {
            part.to_mut()[word].fill(0);
        }
    }
    part
}
