//! A key's file. docs/guides/keystore.md has the layout.
//!
//! # Layout
//!
//! | Bytes | Holds |
//! |---|---|
//! | 7 | `LULLKEY` |
//! | 1 | The version, 1 |
//! | Up to the last 32 | The record, sealed under the label `key` |
//! | 32 | The SHA-256 of all before it, which tells damage from another device's key |
//!
//! | The record's bytes | Hold |
//! |---|---|
//! | 1 | The version, 1 |
//! | 1 | The type: 1 for Ed25519, 2 for P-256 |
//! | 1 | The policy: 0 signs whatever the owner sends, 1 needs approval, and 2 and 3 a PIN. A keystore refuses a policy that it does not know |
//! | 1 + n | A length, and the name of the VM that owns the key |
//! | 1 + n | Likewise the key's name |
//! | 1 + n | Likewise the secret: Ed25519's seed, or a PKCS #8 document |
//! | 32 | With policy 2 or 3, the PIN's SHA-256 |
//! | 1 + 4 | With policy 3, the place and the turn, little-endian |
//!
//! New keys with a PIN have policy 3. The named counter `place N` holds the turn in its upper 32
//! bits, odd while the place is taken, and the wrong tries in its lowest 3. A key of policy 2 takes
//! no place. Its counter is named by the SHA-256 of its public point, and `delete` sets every bit
//! of that.

use crate::Unusable;
use crate::approval::Policy;
use crate::places::{Lease, Place};
use alloc::vec::Vec;
use lull_keystore_protocol::{Algorithm, MAX_FILE, PIN_PLACES};
use lull_ring::digest::{SHA256, SHA256_OUTPUT_LEN, digest};

const MAGIC: &[u8] = b"LULLKEY";
const VERSION: u8 = 1;
// A keystore refuses a policy that it does not know, so going back to an older one cannot lift
// a key's conditions.
const UNCONDITIONAL: u8 = 0;
const CONFIRM: u8 = 1;
const PIN_WITH_OWN_COUNTER: u8 = 2;
const PIN: u8 = 3;
const ED25519: u8 = 1;
const P256: u8 = 2;

/// What is sealed.
#[derive(Debug, Eq, PartialEq)]
pub struct Record<'a> {
    pub algorithm: Algorithm,
    pub policy: Policy,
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
        let (policy, terms) = match self.policy {
            Policy::Unconditional => (UNCONDITIONAL, Vec::new()),
            Policy::Confirm => (CONFIRM, Vec::new()),
            Policy::Pin(digest, Place::Own) => (PIN_WITH_OWN_COUNTER, digest.into()),
            Policy::Pin(digest, Place::Leased(Lease { number, turn })) => {
                (PIN, [&digest[..], &[number], &turn.to_le_bytes()].concat())
            }
        };
        // Anyone can change the file's version, so the sealed one is what counts.
        let mut bytes = Vec::from([VERSION, algorithm, policy]);
        for field in [self.owner.as_bytes(), self.name.as_bytes(), self.secret] {
            bytes.push(field.len().try_into().expect("names and keys are short"));
            bytes.extend(field);
        }
        bytes.extend(terms);
        bytes
    }

    pub fn read(bytes: &'a [u8]) -> Result<Self, Unusable> {
        let (algorithm, policy, mut rest) = match *bytes {
            [VERSION, ED25519, policy, ref rest @ ..] => (Algorithm::Ed25519, policy, rest),
            [VERSION, P256, policy, ref rest @ ..] => (Algorithm::P256, policy, rest),
            _ => return Err(Unusable::Newer),
        };
        let mut field = || {
            let size = *rest.split_off_first().ok_or(Unusable::Damaged)?;
            rest.split_off(..usize::from(size)).ok_or(Unusable::Damaged)
        };
        let text = |bytes| str::from_utf8(bytes).map_err(|_| Unusable::Damaged);
        let (owner, name, secret) = (text(field()?)?, text(field()?)?, field()?);
        let policy = match (policy, rest.split_first_chunk()) {
            (UNCONDITIONAL, _) => Policy::Unconditional,
            (CONFIRM, _) => Policy::Confirm,
            (PIN_WITH_OWN_COUNTER, Some((digest, []))) => Policy::Pin(*digest, Place::Own),
            (PIN, Some((digest, &[number, a, b, c, d]))) if number < PIN_PLACES => {
                let turn = u32::from_le_bytes([a, b, c, d]);
                Policy::Pin(*digest, Lease { number, turn }.into())
            }
            (PIN_WITH_OWN_COUNTER | PIN, _) => return Err(Unusable::Damaged),
            _ => return Err(Unusable::Newer),
        };
        Ok(Self { algorithm, policy, owner, name, secret })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_version_algorithm_or_policy_is_refused() {
        let (algorithm, policy) = (Algorithm::P256, Policy::Unconditional);
        let record = Record { algorithm, policy, owner: "linux", name: "a", secret: b"s" };
        assert_eq!(record.write(), b"\x01\x02\x00\x05linux\x01a\x01s");
        for (at, unknown) in [VERSION + 1, P256 + 1, PIN + 1].into_iter().enumerate() {
            let mut newer = record.write();
            newer[at] = unknown;
            assert_eq!(Record::read(&newer), Err(Unusable::Newer));
        }
        assert_eq!(Record::read(&record.write()), Ok(record));
    }
}
