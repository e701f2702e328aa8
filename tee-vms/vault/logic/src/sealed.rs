//! The format of sealed data: a header, then its [`Terms`] and the data under ChaCha20-Poly1305.
//!
//! # Keys and layout
//!
//! D(key, parts) is the HMAC-SHA256 of the parts, each after 8 bytes of its length.
//!
//! | Value | Is |
//! |---|---|
//! | The Ed25519 seed | D(the vault's `key`, `attestation`) |
//! | An identity's key, K | D(the vault's `key`, `tee`, name) or D(the vault's `key`, `pal`, digest). With a temporary secret that is not the published one, D(`key`, `temporary`, `seed`) stands for `key` |
//! | The ID of the counter of a user's counters | D(the vault's `key`, `user`, the user's ID in 4 bytes) |
//! | Its counters' IDs | D(K, `counter`), D(K, `labels`), D(K, `names`), D(K, `named`, label) and D(K, `guard`, label). The last holds the issued serial in its upper 32 bits, and the committed one below |
//! | A message's salt | D(K, `salt`, 32 random bytes, label, bytes 46 to 87, data) |
//! | Its ChaCha20-Poly1305 key | D(K, `seal`, salt, label), with a nonce of zeros and the first 46 bytes as associated data |
//!
//! The salt covers the whole message, so even if the generator repeats itself, no key encrypts two
//! different messages.
//!
//! | Offset | Bytes | Sealed data |
//! |---|---|---|
//! | 0 | 4 | `LSEL` |
//! | 4 | 2 | The version: 1 |
//! | 6 | 8 | The start of D(K, `owner`) |
//! | 14 | 32 | The salt. All that follows is encrypted |
//! | 46 | 1 | 1 if it is guarded |
//! | 47 | 1 | Bit n: it is sealed to PCR n |
//! | 48 | 32 | The SHA-256 of the values of those PCRs, in order |
//! | 80 | 4 + 4 | Its serial, and that of the copy that it replaces; zeros unless guarded |
//! | 88 | | The data, then the 16-byte tag |

use crate::secret::{Secret, derive};
use alloc::vec::Vec;
use lull_ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, MAX_TAG_LEN, Nonce, UnboundKey};
use lull_vault_protocol::{Digest, Refusal, SEAL_OVERHEAD};
use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes};
use zeroize::Zeroizing;

const MAGIC: [u8; 4] = *b"LSEL";
const VERSION: u16 = 1;

#[derive(FromBytes, Immutable, IntoBytes)]
#[repr(C)]
struct Header {
    magic: [u8; 4],
    version: [u8; 2],
    /// Only tells a stranger's data from damaged data.
    owner: [u8; 8],
    salt: [u8; 32],
}

/// When the data may be opened.
#[derive(Clone, Copy, FromBytes, Immutable, IntoBytes)]
#[repr(C)]
pub struct Terms {
    /// 1 if `serial` and `parent` count.
    pub is_guarded: u8,
    /// Bit n: PCR n counts.
    pub pcr_mask: u8,
    /// The SHA-256 of the values that those PCRs must have.
    pub pcr_digest: Digest,
    pub serial: U32,
    pub parent: U32,
}

const _: () = assert!(size_of::<Header>() + size_of::<Terms>() + MAX_TAG_LEN == SEAL_OVERHEAD);

/// Data that has been authenticated and decrypted.
pub struct Opened {
    pub terms: Terms,
    plain: Zeroizing<Vec<u8>>,
}

impl Opened {
    /// The data after `prefix`, in the buffer that holds it now.
    pub fn into_reply(mut self, prefix: [u8; 4]) -> Vec<u8> {
        self.plain.splice(..size_of::<Terms>(), prefix);
        core::mem::take(&mut self.plain)
    }
}

pub fn write(key: &Secret, label: &str, terms: &Terms, data: &[u8], random: &Secret) -> Vec<u8> {
    // The salt depends on all that is encrypted, so even if `random` comes again, a cipher's key
    // and nonce meet only the same message.
    let salt = *derive(key, "salt", &[&**random, label.as_bytes(), terms.as_bytes(), data]);
    let header = Header { magic: MAGIC, version: VERSION.to_le_bytes(), owner: owner(key), salt };
    let mut sealed = Vec::with_capacity(data.len() + SEAL_OVERHEAD);
    for part in [header.as_bytes(), terms.as_bytes(), data] {
        sealed.extend_from_slice(part);
    }
    let (cipher, nonce) = cipher(key, label, &header);
    let body = &mut sealed[size_of::<Header>()..];
    let tag = cipher.seal_in_place_separate_tag(nonce, Aad::from(header.as_bytes()), body);
    sealed.extend_from_slice(tag.expect("the cipher takes 256 GiB").as_ref());
    sealed
}

pub fn read(key: &Secret, label: &str, sealed: &[u8]) -> Result<Opened, Refusal> {
    let (header, body) = Header::read_from_prefix(sealed).map_err(|_| Refusal::NotSealed)?;
    if header.magic != MAGIC || sealed.len() < SEAL_OVERHEAD {
        return Err(Refusal::NotSealed);
    } else if header.version != VERSION.to_le_bytes() {
        return Err(Refusal::SealFormat);
    } else if header.owner != owner(key) {
        return Err(Refusal::Foreign);
    }
    let (cipher, nonce) = cipher(key, label, &header);
    let mut plain = Zeroizing::new(body.to_vec());
    let opened = cipher.open_in_place(nonce, Aad::from(header.as_bytes()), &mut plain);
    let length = opened.map_err(|_| Refusal::Damaged)?.len();
    plain.truncate(length);
    let (terms, _) = Terms::read_from_prefix(&plain).map_err(|_| Refusal::Damaged)?;
    Ok(Opened { terms, plain })
}

fn owner(key: &Secret) -> [u8; 8] {
    let derived = derive(key, "owner", &[]);
    core::array::from_fn(|index| derived[index])
}

/// Each message has a key of its own, so one nonce does for all.
fn cipher(key: &Secret, label: &str, header: &Header) -> (LessSafeKey, Nonce) {
    let own = derive(key, "seal", &[&header.salt, label.as_bytes()]);
    let own = UnboundKey::new(&CHACHA20_POLY1305, &*own).expect("its keys have 32 bytes");
    (LessSafeKey::new(own), Nonce::assume_unique_for_key([0; 12]))
}
