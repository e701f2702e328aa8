//! The counter that guards an OP-TEE's secure storage. docs/internals/counters.md has the messages.
//!
//! Linux carries them, and can drop, delay or repeat any. tee-vms/optee/plat-lull/counter.c is the
//! other end.
//!
//! # Messages
//!
//! | Message | Bytes |
//! |---|---|
//! | Question | `O`, the format (1), the instance's VM number, 5 zeros, a stamp (8), a nonce (16), then the MAC of those |
//! | Answer | The stamp that the vault holds (8), then the MAC of the question without its MAC and that stamp |
//!
//! A stamp has the version of the storage's index in its upper half, and a part of that index's tag
//! in its lower. The vault takes one with a higher version. Without the tag, Linux could drop a
//! raise, put back the index before, and collect two of one version.

use crate::ledger::Ledger;
use crate::secret::{Secret, derive};
use alloc::vec::Vec;
use lull_abi::{BootInfo, VmId};
use lull_counters::{Class, Flash};
use lull_ring::hmac::{self, HMAC_SHA256, Key};
use lull_vault_protocol::Refusal;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, little_endian::U64};

/// The first byte of these requests, and of no other.
pub const TAG: u8 = b'O';
const FORMAT: u8 = 1;

#[derive(FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
struct Question {
    tag: u8,
    format: u8,
    instance: u8,
    zeros: [u8; 5],
    /// The storage's version in the upper half, and a part of its index's tag in the lower.
    stamp: U64,
    nonce: [u8; 16],
}

/// Takes the request's stamp if its version is newer, and replies with the stamp that is held.
pub fn answer<F: Flash>(
    boot: &BootInfo,
    ledger: &mut Ledger<F>,
    request: &[u8],
) -> Result<Vec<u8>, Refusal> {
    let (question, mac) = Question::ref_from_prefix(request).map_err(|_| Refusal::Malformed)?;
    if question.format != FORMAT {
        return Err(Refusal::Version);
    }
    let instance = VmId::new(question.instance.into()).filter(|&vm| boot.optees.contains(vm));
    let name = instance.and_then(|vm| boot.names[vm.index()].get()).ok_or(Refusal::NoSuchVm)?;
    let link = Key::new(HMAC_SHA256, &*Secret::new(lull_keys::vault_link(&boot.key, name)));
    hmac::verify(&link, question.as_bytes(), mac).map_err(|_| Refusal::NotForCaller)?;

    // Stored counters depend on the empty part.
    let id = derive(&boot.key, "optee storage", &[name.as_bytes(), &[]]);
    let (mut held, offered) = (ledger.read(Class::Optee, &id)?, question.stamp.get());
    if offered >> 32 > held >> 32 {
        ledger.raise(Class::Optee, &id, offered)?;
        held = offered;
    }
    let held = held.to_le_bytes();
    let mac = hmac::sign(&link, &[question.as_bytes(), &held].concat());
    Ok([&held, mac.as_ref()].concat())
}
