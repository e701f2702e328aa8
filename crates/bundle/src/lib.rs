//! The bundle: one arm64 `Image` that holds the loader, the runtime, the TEEs and Linux.
//!
//! ```text
//! loader | table, signature | runtime, TEEs, manifest | initrd | kernel | (its bss, Linux's tree)
//! '----------- wiped before Linux starts ------------'
//! ```
//!
//! Linux and its initrd are used where they lie. The part in brackets is not in the file; the
//! `Image` header asks the firmware to leave room for it. A PE header says the same to UEFI.
//!
//! The loader's first page holds the owner's public key, and the table a digest of each part.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod format;
mod image_header;
mod io;
mod isolated;
mod part;
mod pe_header;
mod read;
mod release;
mod signer;
mod ta_key;
mod table;
pub mod trial;
mod verify;
mod write;

pub use format::Signature;
pub use image_header::{kernel_page_size, kernel_size};
pub use io::{Assignment, Devices, Watch};
pub use isolated::{IsolatedLayout, IsolatedLinux};
pub use part::{Part, parts};
pub use read::{Bundle, Layout, holds_linux, size_in_memory, table_offset};
pub use release::{Authority, Certificate, Outdated, Rank};
pub use signer::{DEVELOPMENT_IDENTITY, Digest, Hex, PublicKey, SigningKey};
pub use signer::{has_vouched, identity, sha256, statement_to_sign};
pub use ta_key::{PUBLISHED_TA_KEY_MARK, has_published_ta_key};
pub use verify::{Label, Verified, label, verify, verify_with};
pub use write::{to_sign, write, write_signed, write_unsigned};

use alloc::{string::String, vec::Vec};
use lull_abi::{BLOCK, Kind, MAX_LINUX_VMS, MAX_OPTEES, MAX_TEES, Name, VmId, VmSet, layout};

/// In the command line of a bundle with no Linux, starts each word that names a next loader.
pub const NEXT_LOADER: &str = "next=";
/// The longest kernel command line that arm64 Linux takes, in bytes.
pub const MAX_CMDLINE: usize = 2047;

/// All that a bundle holds, apart from the loader.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Contents<'a> {
    /// The runtime, as a flat image.
    pub runtime: &'a [u8],
    /// Linux, as an uncompressed arm64 `Image`.
    pub kernel: &'a [u8],
    /// Linux's initial file system; empty for none.
    pub initrd: &'a [u8],
    /// Linux's command line.
    pub cmdline: &'a str,
    /// Whether Linux's RAM is mapped in 4 KiB pages, in place of 2 MiB blocks.
    pub small_pages: bool,
    /// The TEEs. The first is VM 1.
    pub tees: Vec<TeeEntry<'a>>,
    /// The devices that are not simply Linux's.
    pub devices: Devices,
    /// The file that the system was built from. The loader only measures it.
    pub manifest: &'a [u8],
    /// A device that has confirmed this refuses its signer's bundles with a lower one.
    pub security_version: u64,
    /// The board that it is built for. Format 2 does not say.
    pub board: Option<&'a str>,
    /// How it is tried as an update.
    pub trial: trial::Terms,
}

/// One TEE of a system.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct TeeEntry<'a> {
    /// Its name; see [`Name`].
    pub name: &'a str,
    /// The protocol that it speaks.
    pub kind: Kind,
    /// What the loader does for it beyond that.
    pub role: Role,
    /// Its private memory, in bytes.
    pub memory: u64,
    /// The physical address of that memory, if the manifest fixes it.
    pub address: Option<u64>,
    /// Who may call it.
    pub callers: VmSet,
    /// OP-TEE only: the size of the memory that it shares with Linux.
    pub shared_memory: Option<u64>,
    /// For OP-TEE, and for a TEE that watches registers: how long it may keep one of Linux's interrupts waiting.
    pub watchdog_ms: Option<u32>,
    /// A flat image, loaded at [`layout::MEMORY`]. Memory past its end starts as zero.
    /// For an isolated Linux it is the kernel's `Image`.
    pub image: &'a [u8],
    /// The rest of an isolated Linux.
    pub linux: Option<IsolatedLinux<'a>>,
}

/// What sets a native TEE apart from the others.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, num_enum::TryFromPrimitive)]
#[repr(u16)]
pub enum Role {
    /// Nothing does.
    #[default]
    Ordinary = 0,
    /// It seals, counts and attests for the others, and owns the flash.
    Vault = 1,
    /// It runs one PAL after another, so it gets no secret.
    PalSlot = 2,
    /// Its devices are PCI functions of Linux's, which it takes for a time.
    Borrower = 3,
    /// It is Linux's TPM, so the loader logs the boot for it.
    Tpm = 4,
}

/// Why a bundle cannot be read or written.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("this is not a Lull bundle")]
    NotABundle,
    #[error("the bundle has format {0}, and this Lull reads formats 2 and {VERSION}", VERSION = format::VERSION)]
    Version(u32),
    #[error("the bundle is cut short or damaged at its {0}")]
    Damaged(&'static str),
    #[error("the bundle is truncated: it ends before the end of {0}")]
    Truncated(Part),
    #[error("the bundle has been tampered with: {0} is not what was signed")]
    Tampered(Part),
    #[error("the bundle is signed by the key {}, and its loader trusts only {}", Hex(.signer), Hex(.trusted))]
    OtherSigner { signer: PublicKey, trusted: PublicKey },
    #[error("the bundle is not signed yet")]
    Unsigned,
    #[error("the bundle has format 2, which cannot be signed again; build it anew")]
    TooOldToSign,
    #[error("a release key signs security versions up to {}", Rank::MAX_CERTIFIED_VERSION)]
    VersionTooHigh,
    #[error("the kernel is not an uncompressed little-endian arm64 Image")]
    NotAKernel,
    #[error("the kernel command line is longer than {MAX_CMDLINE} bytes or holds a NUL")]
    Cmdline,
    #[error(
        "a system has at most {MAX_TEES} TEEs, of which {MAX_OPTEES} can be OP-TEE and {MAX_LINUX_VMS} Linux"
    )]
    TooManyTees,
    #[error("the bundle has no kernel, and so must name a next loader and have no initrd")]
    NothingToStart,
    #[error("TEE {name:?} {problem}")]
    TeeEntry { name: String, problem: &'static str },
}

impl<'a> Contents<'a> {
    /// Whether it has the main Linux. If not, UEFI must start it, and then the next loader.
    pub fn holds_linux(&self) -> bool {
        !self.kernel.is_empty()
    }

    /// The paths of the EFI applications of which the first that loads comes after Lull.
    pub fn next_loaders(&self) -> impl Iterator<Item = &'a str> {
        self.cmdline.split(' ').filter_map(|word| word.strip_prefix(NEXT_LOADER))
    }

    /// The rules that hold for every bundle, checked on writing and again on reading.
    fn check(&self) -> Result<(), Error> {
        if self.holds_linux() {
            kernel_size(self.kernel)?;
        } else if !self.initrd.is_empty() || self.next_loaders().next().is_none() {
            return Err(Error::NothingToStart);
        }
        if !is_cmdline(self.cmdline) {
            return Err(Error::Cmdline);
        }
        let count = |kind| self.tees.iter().filter(|tee| tee.kind == kind).count();
        if self.tees.len() > MAX_TEES
            || count(Kind::Optee) > MAX_OPTEES
            || count(Kind::Linux) > MAX_LINUX_VMS
        {
            return Err(Error::TooManyTees);
        }
        for (id, tee) in VmId::tees().zip(&self.tees) {
            if let Some(problem) = self.problem_with(id, tee) {
                return Err(Error::TeeEntry { name: tee.name.into(), problem });
            }
        }
        self.check_devices()
    }

    fn problem_with(&self, id: VmId, tee: &TeeEntry) -> Option<&'static str> {
        let is_size =
            |size: u64| (BLOCK..=layout::MAX_MEMORY).contains(&size) && size.is_multiple_of(BLOCK);
        let native_tees = VmId::tees()
            .zip(&self.tees)
            .filter(|(other, tee)| *other != id && tee.kind == Kind::Native);
        let possible_callers: VmSet = match tee.kind {
            Kind::Native => native_tees.map(|(other, _)| other).chain([VmId::LINUX]).collect(),
            Kind::Optee | Kind::Linux => [VmId::LINUX].into_iter().collect(),
        };
        if Name::new(tee.name).is_none() {
            Some("has an invalid name")
        } else if self.tees.iter().filter(|other| other.name == tee.name).count() > 1 {
            Some("is named twice")
        } else if !is_size(tee.memory) {
            Some("has an invalid memory size")
        } else if tee.image.is_empty() || tee.image.len() as u64 > tee.memory {
            Some("has an image that is empty or larger than its memory")
        } else if tee.callers.0 & !possible_callers.0 != 0 {
            Some("names a caller that cannot call it")
        } else if tee.kind == Kind::Optee
            && !(tee.shared_memory.is_some_and(is_size) && tee.watchdog_ms > Some(0))
        {
            Some("has an invalid shared memory size or watchdog time")
        } else if tee.role != Role::Ordinary && tee.kind != Kind::Native {
            Some("has a role that only a native TEE can have")
        } else if tee.role == Role::Vault && vault_of(&self.tees) != Some(id) {
            Some("is a second vault")
        } else if tee.role == Role::Tpm && tpm_of(&self.tees) != Some(id) {
            Some("is a second TPM")
        } else if tee.role == Role::Borrower && tee.watchdog_ms.is_some() {
            Some("both borrows devices and watches registers")
        } else {
            self.problem_with_linux(tee)
        }
    }
}

/// The number of the vault among `tees`.
pub fn vault_of(tees: &[TeeEntry]) -> Option<VmId> {
    first_with(Role::Vault, tees)
}

/// The same for the TPM.
pub fn tpm_of(tees: &[TeeEntry]) -> Option<VmId> {
    first_with(Role::Tpm, tees)
}

fn first_with(role: Role, tees: &[TeeEntry]) -> Option<VmId> {
    VmId::tees().zip(tees).find(|(_, tee)| tee.role == role).map(|(id, _)| id)
}

fn is_cmdline(text: &str) -> bool {
    text.len() <= MAX_CMDLINE && !text.contains('\0')
}
