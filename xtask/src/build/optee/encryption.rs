//! The key of an instance's encrypted TAs, and their form: AES-256-GCM, as in `signed_hdr.h`.

use std::fmt;
use std::path::Path;

use lull_manifest::{KeyChoice, Located};
use lull_ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use miette::Result;
use sha2::{Digest, Sha256};
use zerocopy::little_endian::{U16, U32};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

const AES_GCM: u32 = 0x4000_0810;
const TAG_SIZE: usize = 16;
const LONGEST_FILE: u64 = 64 << 10;
/// Where OP-TEE's dev kit has the key that it uses when given none.
const PUBLISHED: (&str, &str) = ("ta/link.mk", "TA_ENC_KEY ?=");

/// What comes between a TA's identity and its encrypted image.
#[derive(FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub(super) struct Envelope {
    algorithm: U32,
    /// Whether the key is one device's, or that of a whole class.
    flags: U32,
    nonce_size: U16,
    tag_size: U16,
    nonce: [u8; NONCE_LEN],
    tag: [u8; TAG_SIZE],
}

#[derive(Clone)]
pub(super) struct EncryptionKey(pub [u8; 32]);

impl EncryptionKey {
    /// `source` is OP-TEE's.
    pub fn new(choice: &Located<KeyChoice>, source: &Path) -> Result<Self> {
        let read = |path: &Path| lull_text::read_text(path, LONGEST_FILE).ok();
        let digits = match &choice.value {
            KeyChoice::File(path) => read(path),
            KeyChoice::Development => read(&source.join(PUBLISHED.0)).and_then(|makefile| {
                Some(makefile.lines().find_map(|line| line.strip_prefix(PUBLISHED.1))?.into())
            }),
        };
        let digits = digits.unwrap_or_default();
        let key = crate::host::text::parse_hex(digits.trim().trim_matches('\'')).ok();
        Ok(key.and_then(|key| key.try_into().ok()).map(Self).ok_or_else(|| {
            choice.at.error(
                "the TA encryption key is not 64 hex digits",
                "put the value of TA_ENC_KEY in that file, or make one with `openssl rand -hex 32`",
            )
        })?)
    }

    /// The same `image` always gives the same bytes, so that Linux's measurement stays the same.
    pub fn encrypt(&self, image: &[u8]) -> (Envelope, Vec<u8>) {
        let digest =
            Sha256::new().chain_update(self.0).chain_update(Sha256::digest(image)).finalize();
        let nonce = *digest.first_chunk().expect("a digest is longer");
        let mut bytes = image.to_vec();
        let tag = self.cipher().seal_in_place_separate_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::empty(),
            &mut bytes,
        );
        let envelope = Envelope {
            algorithm: AES_GCM.into(),
            flags: 0.into(),
            nonce_size: (NONCE_LEN as u16).into(),
            tag_size: (TAG_SIZE as u16).into(),
            nonce,
            tag: tag
                .expect("a TA is short enough")
                .as_ref()
                .try_into()
                .expect("GCM's tag has 16 bytes"),
        };
        (envelope, bytes)
    }

    /// Fails for another key, or for bytes that have changed.
    pub fn decrypt(&self, envelope: &Envelope, bytes: &[u8]) -> Option<Vec<u8>> {
        let (nonce, mut sealed) =
            (Nonce::assume_unique_for_key(envelope.nonce), [bytes, &envelope.tag].concat());
        Some(self.cipher().open_in_place(nonce, Aad::empty(), &mut sealed).ok()?.to_vec())
    }

    fn cipher(&self) -> LessSafeKey {
        LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &self.0).expect("it has 32 bytes"))
    }
}

impl fmt::Debug for EncryptionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EncryptionKey").finish_non_exhaustive()
    }
}
