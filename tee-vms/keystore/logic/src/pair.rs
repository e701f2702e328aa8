//! Key pairs of either algorithm.

use crate::{Error, Unusable};
use alloc::vec::Vec;
use lull_keystore_protocol::{Algorithm, PublicKey, Signature};
use lull_ring::rand::{self, SecureRandom};
use lull_ring::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING as ECDSA, EcdsaKeyPair, Ed25519KeyPair, KeyPair,
};

pub enum Pair {
    Ed25519(Ed25519KeyPair),
    P256(EcdsaKeyPair),
}

/// A new secret: Ed25519's seed, or for P-256 a PKCS #8 document.
pub fn generate(algorithm: Algorithm, random: &dyn SecureRandom) -> Result<Vec<u8>, Error> {
    let secret = match algorithm {
        Algorithm::Ed25519 => rand::generate::<[u8; 32]>(random).map(|seed| seed.expose().into()),
        Algorithm::P256 => {
            EcdsaKeyPair::generate_pkcs8(&ECDSA, random).map(|document| document.as_ref().into())
        }
    };
    secret.map_err(|_| Error::Random)
}

impl Pair {
    pub fn new(
        algorithm: Algorithm,
        secret: &[u8],
        random: &dyn SecureRandom,
    ) -> Result<Self, Error> {
        match algorithm {
            Algorithm::Ed25519 => Ed25519KeyPair::from_seed_unchecked(secret)
                .map(Self::Ed25519)
                .map_err(|_| Unusable::Damaged.into()),
            // `ring` wrote the document and the vault vouches for it, which leaves one way to fail.
            Algorithm::P256 => EcdsaKeyPair::from_pkcs8(&ECDSA, secret, random)
                .map(Self::P256)
                .map_err(|_| Error::Random),
        }
    }

    pub fn public(&self) -> PublicKey {
        match self {
            Self::Ed25519(pair) => {
                PublicKey::Ed25519(pair.public_key().as_ref().try_into().expect("32 bytes"))
            }
            Self::P256(pair) => {
                let [x, y] = halves(&pair.public_key().as_ref()[1..]);
                PublicKey::P256 { x, y }
            }
        }
    }

    pub fn sign(&self, message: &[u8], random: &dyn SecureRandom) -> Result<Signature, Error> {
        let (algorithm, signature) = match self {
            Self::Ed25519(pair) => (Algorithm::Ed25519, pair.sign(message)),
            Self::P256(pair) => {
                (Algorithm::P256, pair.sign(random, message).map_err(|_| Error::Random)?)
            }
        };
        let [r, s] = halves(signature.as_ref());
        Ok(Signature { algorithm, r, s })
    }
}

fn halves(bytes: &[u8]) -> [[u8; 32]; 2] {
    bytes.as_chunks().0.try_into().expect("points and signatures have 64 bytes")
}
