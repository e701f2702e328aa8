//! Derives each VM's key from the device's secret, and its entropy from the firmware's.
//!
//! Users' stored data is encrypted under these keys, so [`vm_key`] must never change.

#![no_std]
#![forbid(unsafe_code)]

pub mod device_file;
pub mod otp;
pub mod sources;

use lull_ring::hkdf::{HKDF_SHA256, Salt};

/// A secret, a key or a seed.
pub type Secret = [u8; 32];

/// The published secret. A device has it only if its user asks for it by name.
pub const DEVELOPMENT_SECRET: Secret = *b"lull development device secret.\0";

/// The signer of a bundle that has no key of its own, and so the development key.
pub const UNSIGNED: [u8; 32] = [0; 32];

/// The key of the VM `name`, in bundles from `signer`, on the device with `device_secret`.
///
/// It depends on neither the VM's image nor its number, so an update keeps its data.
pub fn vm_key(device_secret: &Secret, signer: &[u8; 32], name: &str) -> Secret {
    derive(b"lull vm key v1", device_secret, &[signer, name.as_bytes()])
}

/// The secret that the VM `name` shares with the vault whose key is `vault_key`.
pub fn vault_link(vault_key: &Secret, name: &str) -> Secret {
    derive(b"lull vault link v1", vault_key, &[name.as_bytes()])
}

/// A public name for the keys of `signer`'s bundles on this device. A data partition records it.
pub fn data_owner(device_secret: &Secret, signer: &[u8; 32]) -> [u8; 32] {
    derive(b"lull data owner v1", device_secret, &[signer])
}

/// A seed for `user` that tells nothing about `entropy`, or about any other user's seed.
pub fn seed(entropy: &[u8], user: &str) -> Secret {
    derive(b"lull seed v1", entropy, &[user.as_bytes()])
}

fn derive(salt: &[u8], secret: &[u8], info: &[&[u8]]) -> Secret {
    let mut output = [0; 32];
    Salt::new(HKDF_SHA256, salt)
        .extract(secret)
        .expand(info, HKDF_SHA256)
        .and_then(|material| material.fill(&mut output))
        .expect("the output is as long as the hash");
    output
}
