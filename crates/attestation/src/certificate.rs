//! An owner's word that a key is that of one of its devices.

use crate::{Error, PublicKey};
use alloc::vec::Vec;
use lull_bundle::{Signature, has_vouched};

/// A device's certificate. It is public, and proves nothing without a token that its key has signed.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Certificate<'a> {
    /// The key that signs the device's tokens.
    pub key: PublicKey,
    /// What the owner calls the device, such as its serial number.
    pub name: &'a str,
    /// The owner has vouched for [`Self::statement`] with this.
    pub signature: Signature,
}

impl<'a> Certificate<'a> {
    /// The label of its PEM block.
    pub const LABEL: &'static str = "LULL DEVICE CERTIFICATE";
    const VERSION: u8 = 1;

    /// Whether a device can be called so: 1 to 64 letters, digits and `. _ - : @`.
    pub fn is_name(name: &str) -> bool {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-:@".contains(c);
        (1..=64).contains(&name.len()) && name.chars().all(is_plain)
    }

    /// What the owner vouches for.
    pub fn statement(key: &PublicKey, name: &str) -> Vec<u8> {
        [&b"\x08device 1"[..], key, name.as_bytes()].concat()
    }

    /// Whether `owner`, as a token names its signer, has made it.
    pub fn is_from(&self, owner: &PublicKey) -> bool {
        has_vouched(owner, &Self::statement(&self.key, self.name), &self.signature)
    }

    /// A byte for the version, the key, the signature and the name.
    pub fn to_bytes(&self) -> Vec<u8> {
        [&[Self::VERSION][..], &self.key, &self.signature, self.name.as_bytes()].concat()
    }

    /// Reads one, without checking who made it.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let read = || {
            let (&key, rest) = bytes.strip_prefix(&[Self::VERSION])?.split_first_chunk()?;
            let (&signature, name) = rest.split_first_chunk()?;
            let name = str::from_utf8(name).ok().filter(|name| Self::is_name(name))?;
            Some(Self { key, name, signature })
        };
        read().ok_or(Error::Certificate)
    }
}
