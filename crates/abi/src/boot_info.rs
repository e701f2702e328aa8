//! What the loader tells each TEE.

use crate::{DeviceInfo, MAX_TEE_DEVICES, MAX_VMS, Name, Region, VmSet};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The page at [`layout::BOOT_INFO`](crate::layout::BOOT_INFO), which only its TEE can read.
///
/// A TEE starts at EL1 with its MMU off, interrupts masked, its generation in x3 and all other
/// registers zero. The generation is 1 at boot and rises with each restart.
#[derive(FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct BootInfo {
    /// [`BootInfo::VERSION`]. Later versions add fields at the end.
    pub version: u32,
    /// [`BootInfo::DEVELOPMENT_KEY`] and the others below.
    pub flags: u32,
    /// This TEE's number.
    pub id: u64,
    /// The size of its private memory.
    pub memory_size: u64,
    /// OP-TEE's shared memory, at the address where Linux sees it too. Empty for a native TEE.
    pub shared_memory: Region,
    /// Who may call this TEE.
    pub callers: VmSet,
    /// Whom this TEE may call.
    pub services: VmSet,
    /// A secret that is this TEE's alone, and the same at every boot of this device.
    pub key: [u8; 32],
    /// Entropy for this boot. Mix in the generation: a restart sees the same seed.
    pub seed: [u8; 32],
    /// Every VM's name, by number.
    pub names: [Name; MAX_VMS],
    /// The end of its private memory, which is all that its devices can reach. Empty if none can.
    pub dma_memory: Region,
    /// The devices that it owns or watches.
    pub devices: [DeviceInfo; MAX_TEE_DEVICES],
    /// The vault's number; 0 if the system has none.
    pub vault: u64,
    /// The TEEs that are slots for PALs. Their `key`, `seed` and `vault_link` are zeros.
    pub pal_slots: VmSet,
    /// A secret that this TEE shares with the vault, for messages that go by way of Linux.
    pub vault_link: [u8; 32],
    /// What the loader found in the bundle.
    pub measurements: Measurements,
    /// The VMs that are OP-TEEs.
    pub optees: VmSet,
    /// The VMs that are isolated Linuxes.
    pub linux_vms: VmSet,
    /// Where a borrower can read the configuration space of each of `devices`; 0 for the others.
    pub configurations: [u64; MAX_TEE_DEVICES],
    /// The optional instructions that it may use: [`BootInfo::CRYPTOGRAPHY`], or none.
    pub instructions: u64,
    /// The serial of the release key that signed the bundle; 0 for the owner's own key.
    pub release_key: u64,
}

/// What a system is made of. Each digest is a SHA-256.
#[derive(Clone, Debug, Eq, PartialEq, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Measurements {
    /// The public key of the bundle's owner; zeros for the development key.
    pub signer: [u8; 32],
    /// The bundle's security version.
    pub security_version: u64,
    /// The loader and the runtime.
    pub hypervisor: [u8; 32],
    /// The manifest.
    pub manifest: [u8; 32],
    /// Each VM's images, by its number; zeros where there is none.
    pub vms: [[u8; 32]; MAX_VMS],
}

impl BootInfo {
    /// The current layout.
    pub const VERSION: u32 = 1;
    /// The device's secret is the published one, so anyone can compute [`BootInfo::key`].
    pub const DEVELOPMENT_KEY: u32 = 1 << 0;
    /// The machine offered no entropy, so [`BootInfo::seed`] can be guessed.
    pub const WEAK_SEED: u32 = 1 << 1;
    /// No SMMU confines some of Linux's devices, so they can reach this TEE's memory.
    pub const UNCONFINED_DMA: u32 = 1 << 2;
    /// The bundle is signed with the development key, which anyone can use.
    pub const DEVELOPMENT_SIGNER: u32 = 1 << 3;
    /// The system has no flash for counters, so nothing keeps older bundles and data out.
    pub const NO_COUNTERS: u32 = 1 << 4;
    /// An OP-TEE of the system loads TAs that are signed with a key which anyone can use.
    pub const PUBLISHED_TA_KEY: u32 = 1 << 5;
    /// The device's secret is on its boot medium, where Linux or whoever holds it can read it.
    pub const READABLE_SECRET: u32 = 1 << 6;
    /// The secret is random and goes when the machine does, so nothing that it seals will last.
    pub const TEMPORARY_SECRET: u32 = 1 << 7;
    /// The machine has no board file, so Linux may hold registers that reach the hypervisor.
    pub const UNREVIEWED_MACHINE: u32 = 1 << 8;
    /// The flags that give a verifier cause for doubt, and so go into tokens.
    pub const WEAKNESSES: u32 = !Self::TEMPORARY_SECRET;

    /// In [`BootInfo::instructions`]: those for AES, PMULL and SHA-256.
    pub const CRYPTOGRAPHY: u64 = 1 << 0;
}

const _: () = assert!(size_of::<BootInfo>() as u64 <= crate::PAGE);
