//! Reads, checks and writes signed TA files, whose format is in OP-TEE's `signed_hdr.h`.

use rsa::rand_core::OsRng;
use rsa::traits::PublicKeyParts;
use rsa::{Pkcs1v15Sign, Pss, RsaPrivateKey, RsaPublicKey};
use sha2::{Digest, Sha256};
use uuid::Uuid;
use zerocopy::little_endian::{U16, U32};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::encryption::{EncryptionKey, Envelope};
use super::key::public_key;

const MAGIC: [u8; 4] = *b"HSTO";
const PLAIN: u32 = 1;
const ENCRYPTED: u32 = 2;
const SUBKEY: u32 = 3;
/// GlobalPlatform's numbers. Both algorithms use SHA-256.
const RSA_PKCS1_V1_5: u32 = 0x7000_4830;
const RSA_PSS: u32 = 0x7041_4930;
const RSA_MODULUS: u32 = 0xd000_0130;
const RSA_EXPONENT: u32 = 0xd000_0230;

#[derive(FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
struct Header {
    magic: [u8; 4],
    kind: U32,
    size: U32,
    algorithm: U32,
    digest_size: U16,
    signature_size: U16,
}

#[derive(FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
struct Identity {
    uuid: [u8; 16],
    version: U32,
}

#[derive(FromBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Subkey {
    uuid: [u8; 16],
    name_size: U32,
    version_depth_and_algorithm: [U32; 3],
    attributes: U32,
}

/// A header and what it signs: a subkey, or the TA.
struct Link<'a> {
    header: &'a Header,
    digest: &'a [u8],
    signature: &'a [u8],
    body: &'a [u8],
}

/// A whole signed file.
pub(super) struct Signed<'a> {
    /// The instance's key signs the first, and each signs the next link.
    subkeys: Vec<(Link<'a>, RsaPublicKey)>,
    ta: Link<'a>,
    identity: &'a Identity,
}

impl<'a> Signed<'a> {
    /// Refuses a file that is cut short or has changed since it was signed.
    pub fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        let mut subkeys = Vec::new();
        loop {
            let (header, rest) = Header::ref_from_prefix(bytes).ok()?;
            let (digest, rest) = rest.split_at_checked(header.digest_size.get().into())?;
            let (signature, rest) = rest.split_at_checked(header.signature_size.get().into())?;
            let (kind, size) = (header.kind.get(), header.size.get() as usize);
            let body = if kind == SUBKEY { rest.get(..size)? } else { rest };
            let link = Link { header, digest, signature, body };
            // An encrypted TA's digest is of its plain text.
            if header.magic != MAGIC || (kind != ENCRYPTED && digest != digest_of(header, body)) {
                return None;
            }
            if kind != SUBKEY {
                let (identity, image) = Identity::ref_from_prefix(body).ok()?;
                let is_whole = (kind, image.len()) == (PLAIN, size)
                    || (kind == ENCRYPTED && image.len() > size);
                return is_whole.then_some(Self { subkeys, ta: link, identity });
            }
            let (key, name_size) = read_subkey(body)?;
            subkeys.push((link, key));
            bytes = rest.get(size + name_size..)?;
        }
    }

    pub fn uuid(&self) -> Uuid {
        Uuid::from_bytes(self.identity.uuid)
    }

    pub fn is_encrypted(&self) -> bool {
        self.ta.header.kind.get() == ENCRYPTED
    }

    pub fn is_signed_by(&self, key: &RsaPublicKey) -> bool {
        let mut signer = key;
        for (link, subkey) in &self.subkeys {
            if !link.is_signed_by(signer) {
                return false;
            }
            signer = subkey;
        }
        self.ta.is_signed_by(signer)
    }

    /// Its ELF file, unless it is encrypted with another key than `key`.
    pub fn image(&self, key: Option<&EncryptionKey>) -> Option<Vec<u8>> {
        let rest = &self.ta.body[size_of::<Identity>()..];
        if !self.is_encrypted() {
            return Some(rest.to_vec());
        }
        let (envelope, bytes) = Envelope::ref_from_prefix(rest).ok()?;
        let image = key?.decrypt(envelope, bytes)?;
        let signed = [self.identity.as_bytes(), envelope.as_bytes(), &image].concat();
        (self.ta.digest == digest_of(self.ta.header, &signed)).then_some(image)
    }

    /// This TA and version with `image`, signed by `key` itself. Any subkeys are left out: signing
    /// one would vouch for all that its holder ever signs.
    pub fn sign_again(
        &self,
        image: &[u8],
        key: &RsaPrivateKey,
        encryption: Option<&EncryptionKey>,
    ) -> Vec<u8> {
        let identity = self.identity.as_bytes();
        let Some(encryption) = encryption.filter(|_| self.is_encrypted()) else {
            return sign_body(key, PLAIN, identity.len(), &[identity, image].concat());
        };
        let (envelope, encrypted) = encryption.encrypt(image);
        let lead = [identity, envelope.as_bytes()].concat();
        let mut file = sign_body(key, ENCRYPTED, lead.len(), &[&lead, image].concat());
        file.splice(file.len() - image.len().., encrypted);
        file
    }
}

impl Link<'_> {
    fn is_signed_by(&self, key: &RsaPublicKey) -> bool {
        let Self { header, digest, signature, .. } = self;
        match header.algorithm.get() {
            RSA_PKCS1_V1_5 => key.verify(Pkcs1v15Sign::new::<Sha256>(), digest, signature).is_ok(),
            RSA_PSS => key.verify(Pss::new::<Sha256>(), digest, signature).is_ok(),
            _ => false,
        }
    }
}

/// The signed file for version 0 of the TA `uuid`.
pub(super) fn sign(key: &RsaPrivateKey, uuid: Uuid, elf: &[u8]) -> Vec<u8> {
    let identity = Identity { uuid: uuid.into_bytes(), version: 0.into() };
    sign_body(key, PLAIN, size_of::<Identity>(), &[identity.as_bytes(), elf].concat())
}

/// The header's size leaves out the first `uncounted` bytes of `body`.
///
/// PSS, OP-TEE's default, has a random salt, which would change Linux's measurement at each run.
fn sign_body(key: &RsaPrivateKey, kind: u32, uncounted: usize, body: &[u8]) -> Vec<u8> {
    let header = Header {
        magic: MAGIC,
        kind: kind.into(),
        size: ((body.len() - uncounted) as u32).into(),
        algorithm: RSA_PKCS1_V1_5.into(),
        digest_size: (Sha256::output_size() as u16).into(),
        signature_size: (key.size() as u16).into(),
    };
    let digest = digest_of(&header, body);
    let signature = key.sign_with_rng(&mut OsRng, Pkcs1v15Sign::new::<Sha256>(), &digest);
    [header.as_bytes(), &digest, &signature.expect("the key is long enough"), body].concat()
}

fn digest_of(header: &Header, body: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(header.as_bytes()).chain_update(body).finalize().into()
}

/// The key, and the size of the name that follows it.
fn read_subkey(body: &[u8]) -> Option<(RsaPublicKey, usize)> {
    let (subkey, rest) = Subkey::ref_from_prefix(body).ok()?;
    let count = subkey.attributes.get() as usize;
    let (attributes, _) = <[[U32; 3]]>::ref_from_prefix_with_elems(rest, count).ok()?;
    let value = |wanted: u32| {
        let [_, start, size] = attributes.iter().find(|[id, ..]| id.get() == wanted)?;
        body.get(start.get() as usize..)?.get(..size.get() as usize)
    };
    let key = public_key(value(RSA_MODULUS)?, value(RSA_EXPONENT)?)?;
    Some((key, subkey.name_size.get() as usize))
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use super::*;
    use crate::build::optee::key::Key;

    const UUID: Uuid = Uuid::from_u128(0x0123_4567_89ab_cdef_0011_2233_4455_6677);

    static OWN: LazyLock<RsaPrivateKey> =
        LazyLock::new(|| Key::users_own().unwrap().private.unwrap());
    static OTHER: LazyLock<RsaPrivateKey> =
        LazyLock::new(|| RsaPrivateKey::new(&mut OsRng, 2048).unwrap());

    /// Version 7 of a TA.
    fn body() -> Vec<u8> {
        [&UUID.as_bytes()[..], &[7, 0, 0, 0], b"\x7fELF and so on"].concat()
    }

    fn through_subkey(root: &RsaPrivateKey, subkey: &RsaPrivateKey) -> Vec<u8> {
        let (modulus, name) = (subkey.n().to_bytes_be(), b"name");
        let size = modulus.len() as u32;
        let words = [4, 1, 0, RSA_PSS, 2, RSA_MODULUS, 63, size, RSA_EXPONENT, 60, 3];
        let words = words.map(U32::new);
        let key = [UUID.as_bytes(), words.as_bytes(), &[1, 0, 1], &modulus].concat();
        [&sign_body(root, SUBKEY, 0, &key)[..], name, &sign(subkey, UUID, b"code")].concat()
    }

    fn again(ta: &Signed, key: Option<&EncryptionKey>) -> Vec<u8> {
        ta.sign_again(&ta.image(key).unwrap(), &OWN, key)
    }

    #[test]
    fn signing_again_changes_only_the_signer_and_always_gives_the_same_file() {
        let theirs = sign_body(&OTHER, PLAIN, 20, &body());
        let theirs = Signed::parse(&theirs).unwrap();
        let file = again(&theirs, None);
        let ours = Signed::parse(&file).unwrap();
        assert!(file.ends_with(&body()) && ours.uuid() == UUID);
        assert!(ours.is_signed_by(&OWN.to_public_key()));
        assert!(!ours.is_signed_by(&OTHER.to_public_key()));
        assert_eq!(again(&ours, None), file);
    }

    #[test]
    fn a_chain_is_checked_and_its_subkey_is_never_signed() {
        let file = through_subkey(&OTHER, &OWN);
        let chain = Signed::parse(&file).unwrap();
        assert!(
            chain.is_signed_by(&OTHER.to_public_key()) && !chain.is_signed_by(&OWN.to_public_key())
        );
        assert_eq!(again(&chain, None), sign(&OWN, UUID, b"code"));
    }

    #[test]
    fn an_encrypted_ta_stays_so_and_opens_only_whole_and_with_its_key() {
        let (key, other) = (EncryptionKey([1; 32]), EncryptionKey([2; 32]));
        let model = sign_body(&OTHER, ENCRYPTED, 24, &body());
        let file = Signed::parse(&model).unwrap().sign_again(b"secret code", &OTHER, Some(&key));
        let theirs = Signed::parse(&file).unwrap();
        assert_eq!((theirs.image(None), theirs.image(Some(&other))), (None, None));

        let file = again(&theirs, Some(&key));
        let ours = Signed::parse(&file).unwrap();
        assert!(ours.is_signed_by(&OWN.to_public_key()) && !file.ends_with(b"code"));
        assert_eq!(ours.image(Some(&key)).unwrap(), b"secret code");
        for place in 20 + 32 + OWN.size()..file.len() {
            let mut changed = file.clone();
            changed[place] ^= 1;
            assert_eq!(Signed::parse(&changed).unwrap().image(Some(&key)), None, "{place}");
        }
    }

    #[test]
    fn no_cut_or_changed_file_passes() {
        let key = OTHER.to_public_key();
        let name = 20 + 32 + 256 + 63 + 256;
        for whole in [sign(&OTHER, UUID, b"code"), through_subkey(&OTHER, &OTHER)] {
            for place in 0..whole.len() {
                assert!(Signed::parse(&whole[..place]).is_none(), "{place}");
                let mut changed = whole.clone();
                changed[place] ^= 0x80;
                let passes = Signed::parse(&changed).is_some_and(|it| it.is_signed_by(&key));
                // No signature covers a subkey's name. OP-TEE checks it against the TA's UUID.
                assert_eq!(passes, (name..name + 4).contains(&place), "{place}");
            }
        }
    }
}
