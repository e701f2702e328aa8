//! Release keys, which the owner's key certifies, and the order in which bundles supersede each other.

use crate::format::Signature;
use crate::signer::{has_vouched, identity};
use crate::{DEVELOPMENT_IDENTITY, PublicKey};
use alloc::vec::Vec;
use core::fmt;
use core::num::NonZeroU16;

/// An owner's word that another key may sign its bundles.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Certificate {
    /// The key that devices trust, and that their VMs' keys derive from.
    pub owner: PublicKey,
    /// The release key.
    pub key: PublicKey,
    /// A device that has confirmed a bundle of this key refuses every key with a lower serial.
    pub serial: NonZeroU16,
    /// The owner has vouched for [`Self::statement`] with this.
    pub signature: Signature,
}

impl Certificate {
    /// The label of its PEM block.
    pub const LABEL: &str = "LULL RELEASE CERTIFICATE";
    const VERSION: u8 = 1;

    /// What the owner vouches for.
    pub fn statement(key: &PublicKey, serial: NonZeroU16) -> Vec<u8> {
        [&b"\x0drelease key 1"[..], key, &serial.get().to_le_bytes()].concat()
    }

    /// Whether the owner has signed it. None is for the development key, or no token could show that.
    pub fn is_genuine(&self) -> bool {
        let statement = Self::statement(&self.key, self.serial);
        identity(self.key) != DEVELOPMENT_IDENTITY
            && self.owner != DEVELOPMENT_IDENTITY
            && has_vouched(&self.owner, &statement, &self.signature)
    }

    /// A byte for the version, the two keys, the serial in little-endian, and the signature.
    pub fn to_bytes(&self) -> Vec<u8> {
        let serial = self.serial.get().to_le_bytes();
        [&[Self::VERSION][..], &self.owner, &self.key, &serial, &self.signature].concat()
    }

    /// Reads one that is genuine.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (&owner, rest) = bytes.strip_prefix(&[Self::VERSION])?.split_first_chunk()?;
        let (&key, rest) = rest.split_first_chunk()?;
        let (&serial, signature) = rest.split_first_chunk()?;
        let (serial, signature) =
            (NonZeroU16::new(u16::from_le_bytes(serial))?, signature.try_into().ok()?);
        Some(Self { owner, key, serial, signature }).filter(Self::is_genuine)
    }
}

/// By what right a key signs a bundle.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Authority {
    /// It is the owner's.
    Owner(PublicKey),
    /// The owner has certified it.
    Certified(Certificate),
}

impl Authority {
    /// The owner's key.
    pub fn owner(&self) -> PublicKey {
        match self {
            Self::Owner(owner) | Self::Certified(Certificate { owner, .. }) => *owner,
        }
    }

    /// What measurements and tokens call the owner.
    pub fn identity(&self) -> PublicKey {
        identity(self.owner())
    }
}

/// A bundle's place among its owner's. Any bundle of a later key is above all of an earlier one's,
/// so a thief of that key cannot shut the next out with a high version.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub struct Rank {
    /// Its release key's serial, which is 0 for the owner's key.
    pub serial: u16,
    /// Its security version.
    pub version: u64,
}

/// Why a device refuses a bundle of its own owner.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Outdated {
    #[error(
        "the bundle is a downgrade: it has security version {offered}, and this device has confirmed version {least} from its signer"
    )]
    Downgrade { offered: u64, least: u64 },
    #[error(
        "the bundle is signed by a revoked key: that has serial {offered}, and this device has confirmed release key {least}"
    )]
    Revoked { offered: u16, least: u16 },
}

impl Rank {
    /// The highest version that a release key can sign.
    pub const MAX_CERTIFIED_VERSION: u64 = (1 << Self::SERIAL_SHIFT) - 1;
    const SERIAL_SHIFT: u32 = 47;
    const CERTIFIED: u64 = 1 << 63;

    /// The value of the owner's counter in flash. One write so raises both numbers, and a loader
    /// that knows no release keys takes it for a version far above its own.
    pub fn counter(self) -> u64 {
        match self.serial {
            0 => self.version,
            serial => Self::CERTIFIED | u64::from(serial) << Self::SERIAL_SHIFT | self.version,
        }
    }

    /// The reverse.
    pub fn of_counter(value: u64) -> Self {
        match (value >> Self::SERIAL_SHIFT) as u16 {
            serial @ 1.. if value >= Self::CERTIFIED => {
                Self { serial, version: value & Self::MAX_CERTIFIED_VERSION }
            }
            _ => Self { serial: 0, version: value },
        }
    }

    /// Refuses a bundle of this rank on a device that has confirmed `least`.
    pub fn check(self, least: Self) -> Result<(), Outdated> {
        if self.counter() >= least.counter() {
            Ok(())
        } else if self.serial < least.serial {
            Err(Outdated::Revoked { offered: self.serial, least: least.serial })
        } else {
            Err(Outdated::Downgrade { offered: self.version, least: least.version })
        }
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "security version {}", self.version)?;
        if self.serial == 0 { Ok(()) } else { write!(f, ", release key {}", self.serial) }
    }
}
