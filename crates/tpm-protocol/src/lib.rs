//! What Linux and the loader ask of the TPM's TEE. A request is a byte for its kind, then its fields.

#![no_std]
#![forbid(unsafe_code)]

/// The most bytes in a command, and in a response.
pub const MAX_COMMAND: usize = 4096;

/// A SHA-256 digest.
pub type Digest = [u8; 32];

/// A request.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[expect(missing_docs, reason = "each kind's line describes its fields")]
pub enum Request<'a> {
    /// 0: a command of TPM 2.0, at locality 0. The reply is its response.
    Command(&'a [u8]),
    /// 1: extends a PCR. This works before the TPM can reach its state. The reply is empty.
    Measure { pcr: u8, digest: &'a Digest },
    /// 2: the reply is a token whose data is the `TPM2B_PUBLIC` of an endorsement key.
    Vouch { key: EndorsementKey, nonce: &'a [u8] },
}

/// The keys of the TCG's two default templates.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum EndorsementKey {
    /// 0: RSA with 2,048 bits.
    Rsa,
    /// 1: NIST P-256.
    Ecc,
}

/// Whether locality 0 can extend `pcr`.
pub fn can_extend(pcr: u32) -> bool {
    matches!(pcr, 0..=16 | 23)
}

impl<'a> Request<'a> {
    /// The bytes to send. The loader has no heap by the time that it needs them.
    pub fn encode(self) -> impl Iterator<Item = u8> {
        let (kind, small, rest) = match self {
            Self::Command(command) => (0, None, command),
            Self::Measure { pcr, digest } => (1, Some(pcr), &digest[..]),
            Self::Vouch { key, nonce } => (2, Some(key as u8), nonce),
        };
        [kind].into_iter().chain(small).chain(rest.iter().copied())
    }

    /// Reads one.
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        Some(match bytes {
            [0, command @ ..] if command.len() <= MAX_COMMAND => Self::Command(command),
            [1, pcr, digest @ ..] if can_extend((*pcr).into()) => {
                Self::Measure { pcr: *pcr, digest: digest.try_into().ok()? }
            }
            [2, 0, nonce @ ..] => Self::Vouch { key: EndorsementKey::Rsa, nonce },
            [2, 1, nonce @ ..] => Self::Vouch { key: EndorsementKey::Ecc, nonce },
            _ => return None,
        })
    }
}
