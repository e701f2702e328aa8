//! Entity Attestation Tokens (RFC 9711): a map of claims in a tagged COSE_Sign1, signed with Ed25519.
//!
//! A verifier calls [`Policy::judge`]. Or it calls [`verify`], and compares the claims itself.
//! Each set of claims has one encoding, and no other is read.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod certificate;
mod claims;
mod cose;
mod flags;
mod mismatch;
mod payload;
mod policy;
mod reference;

pub use certificate::Certificate;
pub use claims::{Asker, Claims, Kind, Standing, Subject, System};
pub use flags::{FLAGS, Flag};
pub use lull_bundle::Rank;
pub use mismatch::{Cause, Mismatch, describe_signer};
pub use policy::{Policy, Trust, Verdict};
pub use reference::{Reference, Vm};

use alloc::vec::Vec;
use core::ops::RangeInclusive;
use cose::Envelope;
use lull_ring::digest::{SHA256, digest};
use lull_ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use payload::Payload;

/// The `eat_profile` claim. The number at its end is the format's version.
pub const PROFILE: &str = "urn:uuid:7f1c52d6-3b0e-4a8d-9c64-e25a81b7d043#lull-2";
/// The sizes of nonce that RFC 9711 allows, in bytes.
pub const NONCE_SIZES: RangeInclusive<usize> = 8..=64;
/// The most bytes that a VM can bind into its token.
pub const MAX_DATA: usize = 1024;
/// No token is larger.
pub const MAX_TOKEN: usize = 2048;

/// A SHA-256 digest.
pub type Digest = [u8; 32];
/// A VM's platform configuration registers.
pub type Pcrs = [Digest; 8];
/// An Ed25519 public key.
pub type PublicKey = [u8; 32];
/// A semi-permanent entity ID, which changes with the device's owner: its type, then 32 bytes.
pub type Ueid = [u8; 33];

/// Why a token cannot be made, read or believed.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("a nonce has 8 to 64 bytes, and this one has {0}")]
    NonceSize(usize),
    #[error("a token holds at most {MAX_DATA} bytes of data, not {0}")]
    DataSize(usize),
    #[error("the VM's name is not a valid name")]
    Name,
    #[error("this is not a token: it is not a tagged COSE_Sign1")]
    NotAToken,
    #[error("the token is not signed with EdDSA alone")]
    Algorithm,
    #[error("the token has another profile than {PROFILE}")]
    Profile,
    #[error("the token is cut short or damaged at its {0}")]
    Damaged(&'static str),
    #[error("the token names another key: it is from another device, or another signer's system")]
    AnotherKey,
    #[error("the device's certificate is damaged, or has a format that this Lull does not know")]
    Certificate,
    #[error("the token's signature is wrong: it was changed or forged")]
    Signature,
}

/// The ID of whatever holds `key`.
pub fn ueid(key: &PublicKey) -> Ueid {
    /// The type for random numbers, which the hash of a key counts as.
    const RANDOM: u8 = 1;
    let mut ueid = [RANDOM; 33];
    ueid[1..].copy_from_slice(digest(&SHA256, key).as_ref());
    ueid
}

/// Makes a token that says nothing of updates.
pub fn sign(claims: &Claims, key: &Ed25519KeyPair) -> Result<Vec<u8>, Error> {
    sign_with(claims, Standing::default(), key)
}

/// Makes a token.
pub fn sign_with(
    claims: &Claims,
    standing: Standing,
    key: &Ed25519KeyPair,
) -> Result<Vec<u8>, Error> {
    claims.check()?;
    let public = key.public_key().as_ref().try_into().expect("an Ed25519 key has 32 bytes");
    let payload = &payload::write(&Payload { ueid: ueid(public), claims: *claims, standing });
    let signature = key.sign(&cose::signed_bytes(payload));
    Ok(Envelope { certificate: None, payload, signature: signature.as_ref() }.write())
}

/// `token` with its device's `certificate` in it.
pub fn attach(token: &[u8], certificate: &Certificate) -> Result<Vec<u8>, Error> {
    if Unverified::parse(token)?.ueid != ueid(&certificate.key) {
        return Err(Error::AnotherKey);
    }
    Ok(Envelope { certificate: Some(&certificate.to_bytes()), ..Envelope::read(token)? }.write())
}

/// The claims of a token that `key` has signed. The caller must still compare the nonce.
pub fn verify<'a>(token: &'a [u8], key: &PublicKey) -> Result<Claims<'a>, Error> {
    Unverified::parse(token)?.verify(key)
}

/// A well-formed token, which anyone may have written.
#[derive(Clone, Debug)]
pub struct Unverified<'a> {
    /// The key that it claims to be signed with.
    pub ueid: Ueid,
    /// What it claims.
    pub claims: Claims<'a>,
    /// What it claims of updates.
    pub standing: Standing,
    /// The certificate that came with it.
    pub certificate: Option<Certificate<'a>>,
    payload: &'a [u8],
    signature: &'a [u8],
}

impl<'a> Unverified<'a> {
    /// Reads a token without checking its signature.
    pub fn parse(token: &'a [u8]) -> Result<Self, Error> {
        let Envelope { certificate, payload, signature } = Envelope::read(token)?;
        let Payload { ueid, claims, standing } = payload::read(payload)?;
        let certificate = certificate.map(Certificate::parse).transpose()?;
        Ok(Self { ueid, claims, standing, certificate, payload, signature })
    }

    /// Checks that `key` has signed the token, and returns the claims that it signed.
    pub fn verify(&self, key: &PublicKey) -> Result<Claims<'a>, Error> {
        let Payload { ueid: named, claims, .. } = payload::read(self.payload)?;
        if named != ueid(key) {
            return Err(Error::AnotherKey);
        }
        UnparsedPublicKey::new(&ED25519, key)
            .verify(&cose::signed_bytes(self.payload), self.signature)
            .map_err(|_| Error::Signature)?;
        Ok(claims)
    }
}

type Encoder = minicbor::Encoder<Vec<u8>>;
type Encoded = Result<(), minicbor::encode::Error<core::convert::Infallible>>;

fn encode(write: impl FnOnce(&mut Encoder) -> Encoded) -> Vec<u8> {
    let mut encoder = Encoder::new(Vec::new());
    write(&mut encoder).expect("a vector takes any bytes");
    encoder.into_writer()
}
