//! The file that the main Linux keeps for this VM. docs/guides/sandboxes.md gives its layout.
//!
//! # Layout
//!
//! | Bytes | Hold |
//! |---|---|
//! | 8 | `LULLDATA` |
//! | 4 | The version, 2. Numbers are little-endian |
//! | 4 | The CRC-32 of all that follows, which tells damage from another key |
//! | 12 | A random nonce |
//! | The rest | The data under ChaCha20-Poly1305, which also covers the file's first 12 bytes. The key is HKDF-SHA256 of the VM's, salted with `lull sandbox data v2` |
//!
//! Version 1 has the plain data after the CRC. The agent encrypts such a file as it starts, and the
//! daemon then overwrites the old file's blocks with zeros.

use lull_ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce};
use lull_ring::hkdf::{HKDF_SHA256, Salt};
use lull_sandbox_protocol::stored::{MAGIC, PLAIN, SEALED, header};

/// Why stored data cannot be used. Each message continues "the stored data ...".
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Unopened {
    /// It has this version, which is not known here.
    #[error("has format {0}, from a newer release; boot that release")]
    Newer(u32),
    /// It is whole, and this VM's key did not make it.
    #[error(
        "is not under this VM's key; boot with the device, signing key and VM name that stored it"
    )]
    Foreign,
    /// It is cut short or changed.
    #[error("is damaged; put back a copy and restart the VM")]
    Damaged,
    /// It could not be got at, for this reason.
    #[error("cannot be read: {0}; correct that and restart the VM")]
    Unreadable(String),
    /// It is no longer what this generation read or wrote.
    #[error("has changed since the VM read it; restart the VM to read it again")]
    Changed,
}

/// Makes and opens one VM's files.
pub struct Cipher(LessSafeKey);

impl Cipher {
    /// Stored data depends on this derivation, so it must never change.
    pub fn new(vm_key: &[u8; 32]) -> Self {
        let secret = Salt::new(HKDF_SHA256, b"lull sandbox data v2").extract(vm_key);
        let key = secret.expand(&[], &CHACHA20_POLY1305).expect("a key is as long as the hash");
        Self(LessSafeKey::new(key.into()))
    }

    /// The file that holds `data`. `nonce` must be random.
    pub fn seal(&self, data: &[u8], nonce: [u8; NONCE_LEN]) -> Vec<u8> {
        let (header, mut body) = (header(SEALED), data.to_vec());
        let once = Nonce::assume_unique_for_key(nonce);
        let sealed = self.0.seal_in_place_append_tag(once, Aad::from(&header), &mut body);
        sealed.expect("the cipher takes 256 GiB");
        body.splice(..0, nonce);
        [&header[..], &crc32fast::hash(&body).to_le_bytes(), &body].concat()
    }

    /// The data in a file of either version. An empty file stands for none.
    pub fn open(&self, file: &[u8]) -> Result<Vec<u8>, Unopened> {
        if file.is_empty() {
            return Ok(Vec::new());
        }
        let versioned = file.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk);
        let (version, rest) = versioned.ok_or(Unopened::Damaged)?;
        // The checksum only tells damage from another key.
        let body = rest.split_first_chunk().and_then(|(sum, body)| {
            (u32::from_le_bytes(*sum) == crc32fast::hash(body)).then_some(body)
        });
        match (u32::from_le_bytes(*version), body) {
            (PLAIN, Some(data)) => Ok(data.into()),
            (SEALED, Some(body)) => self.decrypt(body).ok_or(Unopened::Foreign),
            (..=SEALED, _) => Err(Unopened::Damaged),
            (newer, _) => Err(Unopened::Newer(newer)),
        }
    }

    fn decrypt(&self, body: &[u8]) -> Option<Vec<u8>> {
        let (nonce, sealed) = body.split_first_chunk()?;
        let (nonce, mut sealed) = (Nonce::assume_unique_for_key(*nonce), sealed.to_vec());
        Some(self.0.open_in_place(nonce, Aad::from(header(SEALED)), &mut sealed).ok()?.into())
    }
}

#[cfg(test)]
pub mod tests {
    use lull_sandbox_protocol::control::{MAX_FILE, MAX_STORED};

    use super::*;

    pub const KEY: [u8; 32] = [7; 32];
    /// Each holds `a network`.
    pub const VERSION_1: &[u8] = b"LULLDATA\x01\0\0\0\xdd\xbb\x8f\xa9a network";
    const VERSION_2: &[u8] = include_bytes!("../fixtures/data-2");

    #[test]
    fn both_versions_are_read_and_version_2_keeps_its_bytes() {
        let cipher = Cipher::new(&KEY);
        for file in [VERSION_1, VERSION_2] {
            assert_eq!(cipher.open(file).unwrap(), b"a network");
        }
        assert_eq!(cipher.seal(b"a network", [9; 12]), VERSION_2);
        assert!(cipher.seal(&[0; MAX_STORED], [9; 12]).len() <= MAX_FILE);
    }

    #[test]
    fn each_cause_is_told_from_the_others() {
        let cipher = Cipher::new(&KEY);
        assert_eq!(Cipher::new(&[8; 32]).open(VERSION_2), Err(Unopened::Foreign));
        assert_eq!(cipher.open(b"LULLDATA\x03\0\0\0"), Err(Unopened::Newer(3)));
        for file in [VERSION_1, VERSION_2] {
            for length in 1..file.len() {
                assert_eq!(cipher.open(&file[..length]), Err(Unopened::Damaged), "{length}");
            }
        }
    }

    #[test]
    fn no_changed_bit_passes_even_with_its_checksum_put_right() {
        let cipher = Cipher::new(&KEY);
        for bit in 0..VERSION_2.len() * 8 {
            let mut file = VERSION_2.to_vec();
            file[bit / 8] ^= 1 << (bit % 8);
            assert!(cipher.open(&file).is_err(), "{bit}");
            let sum = crc32fast::hash(&file[16..]);
            file[12..16].copy_from_slice(&sum.to_le_bytes());
            assert!(file == VERSION_2 || cipher.open(&file).is_err(), "{bit}");
        }
    }
}
