//! What the keystore and its callers say to each other: a version byte, then a value in `postcard`'s encoding.
//!
//! The keystore stores nothing. It hands out a key's file, and each later request brings that back.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

use alloc::vec::Vec;
use lull_service::wire;
use serde::{Deserialize, Serialize};

const VERSION: u8 = 1;

/// The longest name of a key.
pub const MAX_NAME: usize = 64;
/// No key's file is larger.
pub const MAX_FILE: usize = 2048;
/// The longest message that can be signed: a request, less room for the key.
pub const MAX_SIGNED: usize = lull_abi::MAX_MESSAGE - 4096;
/// The error code that puts the blame on one key's file. Other keys may still work.
pub const UNUSABLE_KEY: u32 = 2;
/// How many keys one request can ask about.
pub const MAX_DESCRIBED: usize = 480;
/// How many keys with a PIN a device can have at once.
pub const PIN_PLACES: u8 = 64;
/// What [`is_name`] checks.
pub const NAME_RULE: &str =
    "a key's name is a letter or digit, then up to 63 letters, digits or any of . _ - @";

/// A type of key.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Algorithm {
    /// Ed25519.
    Ed25519,
    /// ECDSA on NIST's curve P-256, with SHA-256.
    P256,
}

/// What the user must do, on the trusted console, for each signature.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Approval {
    /// Nothing.
    None,
    /// Approve it.
    Confirm,
    /// Enter the key's PIN.
    Pin,
}

/// The public half of a key.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum PublicKey {
    /// The compressed point.
    Ed25519([u8; 32]),
    /// The point's coordinates, big-endian.
    P256 {
        /// Its x coordinate.
        x: [u8; 32],
        /// Its y coordinate.
        y: [u8; 32],
    },
}

/// A key as its owner keeps it.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Stored<'a> {
    /// The name that it was created under.
    pub name: &'a str,
    /// [`Created::file`].
    pub file: &'a [u8],
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Never {}

/// What a caller can ask.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Request<'a> {
    /// No request has the number 0.
    #[doc(hidden)]
    Unused(Never),
    /// The reply is the [`PublicKey`].
    Public(Stored<'a>),
    /// Signs this message. The reply is a [`Signature`].
    Sign(Stored<'a>, &'a [u8]),
    /// The reply is a `Vec<u8>`: a token for this nonce, whose data is [`Approval::attested`].
    Attest(Stored<'a>, &'a [u8]),
    /// The reply is a [`Description`].
    Describe(Stored<'a>),
    /// Makes a key of this name. The reply is [`Created`].
    CreateWith(&'a str, Algorithm, Approval),
    /// Ends a key with a PIN and every copy of it, and frees its place. It does nothing to another
    /// key. The reply is `()`.
    Revoke(Stored<'a>),
    /// The reply is a `u64` in which bit n says that the key has place n of [`PIN_PLACES`].
    Locate(Stored<'a>),
    /// Revokes the keys in all places but these, if the user approves. The reply is a `u8`: how many.
    Prune(u64),
    /// As `Describe`, for an encoded `Vec<Stored>` of up to [`MAX_DESCRIBED`]. The reply is a
    /// `Vec<Result<Description, String>>`, in which each error says why that key is unusable.
    DescribeAll(&'a [u8]),
    /// Another request, encoded, after some random bytes. The keystore does not wait for the user:
    /// it refuses with the console's `Pending`, and the SHA-256 of this request is the ticket.
    Deferring([u8; 16], &'a [u8]),
}

/// All that a key's owner may know about it.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Description {
    /// Its public half.
    pub public: PublicKey,
    /// What each signature takes.
    pub approval: Approval,
    /// How many more wrong PINs in a row would block it for good, if it has a PIN.
    pub tries_left: Option<u8>,
}

/// A new key.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Created {
    /// The key, sealed.
    pub file: Vec<u8>,
    /// Its public half.
    pub public: PublicKey,
    /// The system's [`BootInfo::flags`](lull_abi::BootInfo::flags), some of which weaken the key.
    pub flags: u32,
}

/// Both algorithms' signatures are a pair of 32-byte values.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Signature {
    /// What made it.
    pub algorithm: Algorithm,
    /// Ed25519's point R, or ECDSA's r, big-endian.
    pub r: [u8; 32],
    /// Ed25519's scalar S, or ECDSA's s, big-endian.
    pub s: [u8; 32],
}

/// A request or a reply as bytes.
pub fn encode(message: &impl Serialize) -> Vec<u8> {
    wire::encode(&(VERSION, message))
}

/// Reads a request or a reply that fills `bytes`.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    wire::decode(bytes.strip_prefix(&[VERSION])?).ok()
}

/// Reads the start of one, such as the length of a list.
pub fn decode_start<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    wire::take(&mut bytes.strip_prefix(&[VERSION])?).ok()
}

/// Whether a key can be called `text`. Such a name is safe in a path and on a terminal.
pub fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-@".contains(&byte))
}

/// The string at the start of `bytes`, as SSH encodes one, and what follows it.
pub fn split_ssh_string(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (size, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_be_bytes(*size) as usize)
}

impl Approval {
    /// The word for it.
    pub fn word(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Confirm => "confirm",
            Self::Pin => "pin",
        }
    }

    /// The data in the token of a key with this `der` form: that, then the word for any approval.
    pub fn attested(self, der: &[u8]) -> Vec<u8> {
        [der, if self == Self::None { b"" } else { self.word().as_bytes() }].concat()
    }
}

impl PublicKey {
    /// Its type.
    pub fn algorithm(&self) -> Algorithm {
        match self {
            Self::Ed25519(_) => Algorithm::Ed25519,
            Self::P256 { .. } => Algorithm::P256,
        }
    }

    /// The point as its standard writes it: for P-256, uncompressed.
    pub fn point(&self) -> Vec<u8> {
        const UNCOMPRESSED: &[u8] = &[4];
        match self {
            Self::Ed25519(point) => point.to_vec(),
            Self::P256 { x, y } => [UNCOMPRESSED, x, y].concat(),
        }
    }

    /// Its X.509 `SubjectPublicKeyInfo`, which is what a PEM file of a public key holds.
    pub fn to_der(&self) -> Vec<u8> {
        // All before the point depends on the algorithm alone: RFC 8410 and RFC 5480.
        let head: &[u8] = match self {
            Self::Ed25519(_) => b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00",
            Self::P256 { .. } => {
                b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\
                  \x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00"
            }
        };
        [head, &self.point()].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::vec;

    #[test]
    fn a_request_must_fill_its_message_and_have_this_version() {
        let request = Request::Sign(Stored { name: "a", file: b"file" }, b"hi");
        let bytes = b"\x01\x02\x01a\x04file\x02hi";
        assert_eq!(encode(&request), bytes);
        assert_eq!(decode(bytes), Some(request));
        assert_eq!(decode::<Request>(&[bytes, &b"!"[..]].concat()), None);
        assert_eq!(decode::<Request>(&[&[2], &bytes[1..]].concat()), None);
    }

    #[test]
    fn the_largest_request_fits() {
        let (name, file) = ("n".repeat(MAX_NAME), [0; MAX_FILE]);
        let message = vec![0; MAX_SIGNED];
        let request = Request::Sign(Stored { name: &name, file: &file }, &message);
        let keys = encode(&vec![Stored { name: &name, file: &file }; MAX_DESCRIBED]);
        for request in [request, Request::DescribeAll(&keys)] {
            let whole = encode(&Request::Deferring([0; 16], &encode(&request)));
            assert!(whole.len() <= lull_abi::MAX_MESSAGE);
        }
    }

    #[test]
    fn a_name_is_no_path_and_no_option() {
        for name in ["a", "Me@work.example", "2024_key-1", &"n".repeat(MAX_NAME)] {
            assert!(is_name(name), "{name}");
        }
        for name in ["", ".", "..", "a/b", "-a", "a b", "a\n", "é", &"n".repeat(MAX_NAME + 1)] {
            assert!(!is_name(name), "{name}");
        }
    }
}
