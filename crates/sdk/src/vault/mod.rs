//! The vault's services, which are the same for a TEE and a PAL.
//!
//! The manifest must have a TEE with `builtin = "vault"`, and list this one among its `callers`.
//! [`Error::refusal`] tells the vault's refusals apart.

mod guarded;
mod random;
pub mod shelf;

pub use guarded::Guarded;
#[doc(hidden)]
pub use lull_vault_protocol::registration;
pub use lull_vault_protocol::{
    Digest, Entropy, MAX_LABEL, MAX_SEALED_DATA, PCR_COUNT, PcrPolicy, Pcrs, Refusal, SEAL_OVERHEAD,
};
pub use random::random;

use crate::service::Service;
use crate::{Error, boot_info};
use alloc::{format, vec::Vec};
use lull_abi::VmId;
use lull_vault_protocol::{Request, Serial};

/// Encrypts `data` so that only this TEE or PAL can [`unseal`] it, on this device, under `label`.
///
/// The label says what the data is for, so that Linux cannot pass one item off as another.
/// It can still hand back an older copy, unless you use [`Guarded`].
pub fn seal(label: &str, data: &[u8]) -> Result<Vec<u8>, Error> {
    seal_to(label, PcrPolicy::ANY, data)
}

/// As [`seal`], but the data opens only while the PCRs meet `policy`.
pub fn seal_to(label: &str, policy: PcrPolicy, data: &[u8]) -> Result<Vec<u8>, Error> {
    ask(&Request::Seal { label, policy, replaces: None, data })
}

/// The data that [`seal`] or [`seal_to`] was given.
pub fn unseal(label: &str, sealed: &[u8]) -> Result<Vec<u8>, Error> {
    open(label, false, sealed).map(|(_, data)| data)
}

/// The values of the PCRs. They start as zeros, but a PAL's PCR 0 is extended with its image.
pub fn pcrs() -> Result<Pcrs, Error> {
    ask_for_array::<{ size_of::<Pcrs>() }>(&Request::ReadPcrs).map(|all| zerocopy::transmute!(all))
}

/// Sets PCR `index` to SHA-256(its value, SHA-256(`data`)), and returns that.
pub fn extend(index: usize, data: &[u8]) -> Result<Digest, Error> {
    ask_for_array(&Request::Extend { index: index.try_into().unwrap_or(u8::MAX), data })
}

/// A signed token about this TEE or PAL, with a verifier's `nonce` and any `data` of its own.
pub fn token(nonce: &[u8], data: Option<&[u8]>) -> Result<Vec<u8>, Error> {
    ask(&Request::Token { nonce, data, with_pcrs: false })
}

/// A [`token`] that also holds the PCRs.
pub fn quote(nonce: &[u8], data: Option<&[u8]>) -> Result<Vec<u8>, Error> {
    ask(&Request::Token { nonce, data, with_pcrs: true })
}

/// The Ed25519 key that verifies this device's tokens.
pub fn public_key() -> Result<[u8; 32], Error> {
    ask_for_array(&Request::PublicKey)
}

/// The monotonic counter of this TEE or PAL. It starts at 0, and outlasts reboots.
pub fn counter() -> Result<u64, Error> {
    ask_for_array(&Request::ReadCounter).map(u64::from_le_bytes)
}

/// Adds one to the [`counter`], and returns the new value once it is in flash.
pub fn increment() -> Result<u64, Error> {
    ask_for_array(&Request::IncrementCounter).map(u64::from_le_bytes)
}

/// Raises the monotonic counter called `label` to `value`, unless it is higher, and returns what it
/// then holds. A `value` of 0 only reads it. A PAL can raise 64 such counters, ever, and a TEE 128.
pub fn raise(label: &str, value: u64) -> Result<u64, Error> {
    ask_for_array(&Request::Raise { label, value }).map(u64::from_le_bytes)
}

/// The SHA-256 of the PAL in `slot`, for a service that has a request from it.
pub fn pal_in(slot: VmId) -> Result<Digest, Error> {
    ask_for_array(&Request::Identify { slot: slot.number() as u8 })
}

fn open(label: &str, is_guarded: bool, sealed: &[u8]) -> Result<(Serial, Vec<u8>), Error> {
    let mut reply = ask(&Request::Unseal { label, is_guarded, sealed })?;
    let serial = Serial::from_le_bytes(*reply.first_chunk().ok_or_else(impossible_reply)?);
    reply.drain(..size_of::<Serial>());
    Ok((serial, reply))
}

fn ask_for_array<const N: usize>(request: &Request) -> Result<[u8; N], Error> {
    ask(request)?.try_into().map_err(|_| impossible_reply())
}

pub(crate) fn ask(request: &Request) -> Result<Vec<u8>, Error> {
    let vault = Service::numbered(boot_info().vault).ok_or_else(out_of_reach)?;
    request.check()?;
    let request = request.encode();
    let reply = vault.call(&request);
    // The vault wipes a request, unless it is stopped first.
    match &reply {
        Ok(reply) => vault.wipe(0, reply.len()),
        Err(_) => vault.wipe(request.len(), 0),
    }
    reply
}

fn out_of_reach() -> Error {
    let name = crate::name();
    let message = match boot_info().vault {
        0 => "the system has no vault; add a TEE with `builtin = \"vault\"` to the manifest".into(),
        _ => format!("the manifest does not let `{name}` call the vault; add it to its `callers`"),
    };
    Error::with_code(Error::DENIED, message)
}

fn impossible_reply() -> Error {
    Error::with_code(Error::SERVICE_FAILED, "the vault's reply has the wrong length")
}
