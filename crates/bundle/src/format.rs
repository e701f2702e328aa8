//! The table that follows the loader. All numbers are little-endian.

use crate::{Certificate, Digest, PublicKey};
use lull_abi::{Name, Region, VmSet};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

pub const MAGIC: [u8; 8] = *b"LULLBNDL";
pub const VERSION: u32 = 3;
/// It has no [`Release`], and is otherwise the same.
pub const BEFORE_RELEASE_KEYS: u32 = 2;

/// The file's last bytes. Firmware does not say how much it loaded, so only their absence shows
/// that the file was cut short.
pub const END_MARK: [u8; 16] = *b"end of Lull file";

/// An Ed25519 signature. One follows the table, and signs all of it.
pub type Signature = [u8; 64];

/// Where the [`Anchor`] is in the loader's first page.
pub const ANCHOR: usize = 512;

/// As `header.S` of the loader lays it out.
#[derive(Eq, PartialEq, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Anchor {
    /// The owner. This loader boots only what that key, or one that it certifies, has signed.
    pub signer: PublicKey,
    /// The loader's instructions.
    pub code: Region,
    /// Its constants and relocations.
    pub constants: Region,
}

/// In [`Header::flags`]: map Linux's RAM in 4 KiB pages.
pub const SMALL_PAGES: u16 = 1;

/// In [`Header::flags`]: [`Devices`](crate::Devices) follow the TEEs' entries.
pub const HAS_DEVICES: u16 = 2;

/// In [`Header::flags`]: init does not confirm the bundle.
pub const MANUAL_CONFIRMATION: u16 = 4;

/// Stands in [`TeeFields::address`] when the planner may choose.
pub const ANY_ADDRESS: u64 = u64::MAX;

/// Each [`Region`] is a range of the file.
#[derive(FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Header {
    pub magic: [u8; 8],
    pub version: u32,
    /// How many [`TeeFields`]s follow.
    pub tee_count: u16,
    pub flags: u16,
    pub runtime: Region,
    pub cmdline: Region,
    pub initrd: Region,
    pub kernel: Region,
}

/// It follows the [`Header`].
#[derive(FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Envelope {
    /// The bytes from the [`Header`] to the [`Signature`].
    pub table_size: u32,
    /// How many [`Digest`]s end the table: one for each part.
    pub part_count: u32,
    pub security_version: u64,
    /// Copies of what the loader's first page says, since that page is not signed.
    pub anchor: Anchor,
    pub table_offset: u64,
    pub image_size: u64,
    pub file_size: u64,
    pub manifest: Region,
}

impl Envelope {
    /// The bytes that the digests take.
    pub fn digests_size(&self) -> usize {
        self.part_count as usize * size_of::<Digest>()
    }
}

/// It follows the [`Envelope`].
#[derive(FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Release {
    pub board: Name,
    pub trial_seconds: u32,
    /// That of the release key; 0 if the owner's key has signed. The rest is zeros then.
    pub serial: u16,
    pub reserved: u16,
    pub key: PublicKey,
    /// The owner's signature in that key's certificate.
    pub certificate: Signature,
}

impl Release {
    /// The certificate, if there is one and `owner` is the owner.
    pub fn certificate(&self, owner: PublicKey) -> Option<Certificate> {
        let (key, signature) = (self.key, self.certificate);
        Some(Certificate { owner, key, serial: self.serial.try_into().ok()?, signature })
    }
}

#[derive(FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct TeeFields {
    pub name: Name,
    pub kind: u16,
    pub role: u16,
    pub watchdog_ms: u32,
    pub memory: u64,
    pub address: u64,
    pub callers: VmSet,
    pub shared_memory: u64,
    pub image: Region,
}

/// One follows the [`TeeFields`]s for each of them that is an isolated Linux.
#[derive(FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct LinuxEntry {
    pub initrd: Region,
    pub cmdline: Region,
    pub cores: u64,
}
