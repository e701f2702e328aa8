//! A key's file. docs/keystore.md has the layout.

use crate::Unusable;
use alloc::vec::Vec;
use lull_keystore_protocol::{Algorithm, MAX_FILE};
use lull_ring::digest::{SHA256, SHA256_OUTPUT_LEN, digest};

const MAGIC: &[u8] = b"LULLKEY";
const VERSION: u8 = 1;
/// The policy of a key that signs whatever its owner sends. A keystore refuses a policy that it
/// does not know, so going back to an older one cannot lift a key's conditions.
const UNCONDITIONAL: u8 = 0;
const ED25519: u8 = 1;
const P256: u8 = 2;

/// What is sealed.
#[derive(Debug, Eq, PartialEq)]
pub struct Record<'a> {
    pub algorithm: Algorithm,
    /// The VM that created the key.
    pub owner: &'a str,
    pub name: &'a str,
    pub secret: &'a [u8],
}

/// The file for a sealed record. Its checksum only tells damage from another device's key.
pub fn wrap(sealed: &[u8]) -> Vec<u8> {
    let body = [MAGIC, &[VERSION], sealed].concat();
    [&body, digest(&SHA256, &body).as_ref()].concat()
}

/// The sealed record in `file`.
pub fn unwrap(file: &[u8]) -> Result<&[u8], Unusable> {
    let (body, checksum) = file.split_last_chunk::<SHA256_OUTPUT_LEN>().ok_or(Unusable::Damaged)?;
    if file.len() > MAX_FILE || digest(&SHA256, body).as_ref() != checksum {
        return Err(Unusable::Damaged);
    }
    match body.strip_prefix(MAGIC) {
        Some([VERSION, sealed @ ..]) => Ok(sealed),
        Some([version, ..]) if *version > VERSION => Err(Unusable::Newer),
        _ => Err(Unusable::Damaged),
    }
}

impl<'a> Record<'a> {
    pub fn write(&self) -> Vec<u8> {
        let algorithm = match self.algorithm {
            Algorithm::Ed25519 => ED25519,
            Algorithm::P256 => P256,
        };
        // Anyone can change the file's version, so the sealed one is what counts.
        let mut bytes = Vec::from([VERSION, algorithm, UNCONDITIONAL]);
        for field in [self.owner.as_bytes(), self.name.as_bytes(), self.secret] {
            bytes.push(field.len().try_into().expect("names and keys are short"));
            bytes.extend(field);
        }
        bytes
    }

    pub fn read(bytes: &'a [u8]) -> Result<Self, Unusable> {
        let (algorithm, mut rest) = match bytes {
            [VERSION, ED25519, UNCONDITIONAL, rest @ ..] => (Algorithm::Ed25519, rest),
            [VERSION, P256, UNCONDITIONAL, rest @ ..] => (Algorithm::P256, rest),
            _ => return Err(Unusable::Newer),
        };
        let mut field = || {
            let size = *rest.split_off_first().ok_or(Unusable::Damaged)?;
            rest.split_off(..usize::from(size)).ok_or(Unusable::Damaged)
        };
        let text = |bytes| str::from_utf8(bytes).map_err(|_| Unusable::Damaged);
        Ok(Self { algorithm, owner: text(field()?)?, name: text(field()?)?, secret: field()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_version_algorithm_or_policy_is_refused() {
        let record = Record { algorithm: Algorithm::P256, owner: "linux", name: "a", secret: b"s" };
        assert_eq!(record.write(), b"\x01\x02\x00\x05linux\x01a\x01s");
        for at in 0..3 {
            let mut newer = record.write();
            newer[at] += 1;
            assert_eq!(Record::read(&newer), Err(Unusable::Newer));
        }
        assert_eq!(Record::read(&record.write()), Ok(record));
    }
}
