//! The file on a board's boot medium that holds its secret. Firmware passes it as the initrd.
//!
//! | Offset | Size | Field |
//! |---|---|---|
//! | 0 | 14 | `lull-device 1` and a newline |
//! | 14 | 2 | `-` if it is blank, `b` if it was made for a board or `q` if for QEMU, and a newline |
//! | 16 | 32 | The secret |
//! | 48 | 32 | The SHA-256 of all that |
//! | 512 | 32 | The seed |
//!
//! The seed has a sector to itself, so that renewing it never rewrites the secret.
//! `guest-linux/rootfs/etc/lull/mount-board` writes the same format.

use crate::Secret;
use lull_ring::digest::{SHA256, digest};

/// The file's name.
pub const NAME: &str = "device.bin";
/// The length of the file in bytes, which is fixed so that it can be overwritten in place.
pub const SIZE: usize = 1024;

const KIND: &[u8] = b"lull-device ";
const FIRST_LINE: &[u8] = b"lull-device 1\n";
const STATE: usize = 14;
const SECRET: usize = 16;
const CHECK: usize = 48;
const SEED: usize = 512;

/// What the file holds once it has a secret.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct DeviceFile {
    /// The device's secret.
    pub secret: Secret,
    /// Entropy for one boot.
    pub seed: Secret,
    /// Whether it was made in an image, which may yet be copied to many cards.
    pub is_for_qemu: bool,
}

/// Why a file is of no use.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Error {
    /// It is not as it was written.
    Damaged,
    /// It has a later format.
    Newer,
}

impl core::fmt::Display for Error {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str(match self {
            Self::Damaged => "is damaged",
            Self::Newer => "was written by a newer Lull",
        })
    }
}

/// The file as it is in an image, with no secret yet.
pub fn blank() -> [u8; SIZE] {
    start(b'-')
}

fn start(state: u8) -> [u8; SIZE] {
    let mut bytes = [0; SIZE];
    bytes[..STATE].copy_from_slice(FIRST_LINE);
    bytes[STATE..SECRET].copy_from_slice(&[state, b'\n']);
    bytes
}

impl DeviceFile {
    /// Reads a file; `None` if it is blank.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, Error> {
        let version = bytes.strip_prefix(KIND).and_then(|rest| rest.first());
        if matches!(version, Some(b'2'..=b'9')) {
            return Err(Error::Newer);
        }
        if bytes == blank() {
            return Ok(None);
        }
        let field = |offset| bytes.get(offset..)?.first_chunk().copied();
        let (secret, seed) = field(SECRET).zip(field(SEED)).ok_or(Error::Damaged)?;
        let file = Self { secret, seed, is_for_qemu: bytes[STATE] == b'q' };
        if bytes[..SEED] != file.to_bytes()[..SEED] {
            return Err(Error::Damaged);
        }
        Ok(Some(file))
    }

    /// The file's bytes.
    pub fn to_bytes(&self) -> [u8; SIZE] {
        let mut bytes = start(if self.is_for_qemu { b'q' } else { b'b' });
        bytes[SECRET..CHECK].copy_from_slice(&self.secret);
        let check = digest(&SHA256, &bytes[..CHECK]);
        bytes[CHECK..][..check.as_ref().len()].copy_from_slice(check.as_ref());
        bytes[SEED..][..self.seed.len()].copy_from_slice(&self.seed);
        bytes
    }
}
