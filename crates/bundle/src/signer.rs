//! Ed25519 keys, and the identity that each stands for.

use crate::format::Signature;
use alloc::vec::Vec;
use core::fmt;
use lull_ring::digest::{SHA256, digest};
use lull_ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};

/// A SHA-256.
pub type Digest = [u8; 32];
/// An Ed25519 public key.
pub type PublicKey = [u8; 32];

/// The signer of a bundle that the development key signed. Any other key stands for itself.
pub const DEVELOPMENT_IDENTITY: PublicKey = [0; 32];

/// No table starts like this, so a statement's signature is never a bundle's.
const STATEMENT: &[u8] = b"lull statement\0";

const DEVELOPMENT_SEED: [u8; 32] = *b"lull development signing key....";
/// Written out, so that the loader needs no code that signs.
const DEVELOPMENT_PUBLIC_KEY: PublicKey = [
    0x32, 0xae, 0x40, 0x19, 0x1f, 0x72, 0xe1, 0x0c, 0x3c, 0x7e, 0x61, 0x66, 0x42, 0x90, 0x43, 0x34,
    0x38, 0x15, 0x7f, 0x1c, 0x9c, 0x07, 0x3e, 0x3b, 0x9b, 0x16, 0xf2, 0x35, 0x03, 0x83, 0x81, 0x02,
];

/// A key that signs bundles.
#[derive(Debug)]
pub struct SigningKey(Ed25519KeyPair);

impl SigningKey {
    /// The published key, which anyone can use.
    pub fn development() -> Self {
        Self::from_seed(&DEVELOPMENT_SEED)
    }

    /// The key whose private half is `seed`.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(Ed25519KeyPair::from_seed_unchecked(seed).expect("any 32 bytes are a key"))
    }

    /// Reads an Ed25519 key in PKCS#8's DER, with or without its public half.
    pub fn from_pkcs8(der: &[u8]) -> Option<Self> {
        Ed25519KeyPair::from_pkcs8_maybe_unchecked(der).ok().map(Self)
    }

    /// Its public half.
    pub fn public_key(&self) -> PublicKey {
        self.0.public_key().as_ref().try_into().expect("Ed25519 fixes the length")
    }

    /// What measurements and tokens call this signer.
    pub fn identity(&self) -> PublicKey {
        identity(self.public_key())
    }

    /// Signs a statement that is not a bundle, for [`has_vouched`].
    pub fn vouch(&self, statement: &[u8]) -> [u8; 64] {
        self.sign(&statement_to_sign(statement))
    }

    /// Signs a bundle's table, or what [`statement_to_sign`] returns.
    pub fn sign(&self, bytes: &[u8]) -> Signature {
        self.0.sign(bytes).as_ref().try_into().expect("Ed25519 fixes the length")
    }
}

pub(crate) fn has_signed(key: &PublicKey, table: &[u8], signature: &Signature) -> bool {
    UnparsedPublicKey::new(&ED25519, key).verify(table, signature).is_ok()
}

/// Whether `signer`, as a system's measurements name it, has vouched for `statement`.
pub fn has_vouched(signer: &PublicKey, statement: &[u8], signature: &[u8]) -> bool {
    let key = if *signer == DEVELOPMENT_IDENTITY { &DEVELOPMENT_PUBLIC_KEY } else { signer };
    let signed = statement_to_sign(statement);
    signature.try_into().is_ok_and(|signature| has_signed(key, &signed, signature))
}

/// What a key signs to vouch for `statement`. That starts with the length and the name of its kind.
pub fn statement_to_sign(statement: &[u8]) -> Vec<u8> {
    [STATEMENT, statement].concat()
}

/// What measurements and tokens call the signer `key`.
pub fn identity(key: PublicKey) -> PublicKey {
    if key == DEVELOPMENT_PUBLIC_KEY { DEVELOPMENT_IDENTITY } else { key }
}

/// The digest of `bytes`.
pub fn sha256(bytes: &[u8]) -> Digest {
    digest(&SHA256, bytes).as_ref().try_into().expect("SHA-256 fixes the length")
}

/// Shows a key or a digest.
pub struct Hex<'a>(pub &'a [u8; 32]);

impl fmt::Display for Hex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
