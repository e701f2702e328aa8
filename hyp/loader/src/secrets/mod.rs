//! The device's secret and this boot's entropy. They live in the loader's memory, which is wiped.

mod fw_cfg;
mod mailbox;
mod medium;

use crate::console::say;
use crate::error::Error;
use crate::memory::Memory;
use crate::uefi;
use alloc::{format, vec::Vec};
use lull_abi::BootInfo;
use lull_arch::registers::*;
use lull_boards::{Board, SecretSource};
use lull_bundle::PublicKey;
use lull_devicetree::Hardware;
use lull_keys::Secret;
use lull_keys::device_file::DeviceFile;
use lull_keys::sources::{self, Offer, Origin};
pub use medium::{place_of_file, take_file};

pub struct Secrets {
    device: Secret,
    signer: PublicKey,
    entropy: Vec<u8>,
    /// For [`BootInfo::flags`].
    pub flags: u32,
    /// Whether the secret comes with a disk, whose data the counters guard.
    pub has_state_disk: bool,
    /// What a board's data partition must have been written under. `None` if nothing lasts.
    pub data_owner: Option<[u8; 32]>,
}

impl Secrets {
    pub fn gather(
        memory: &mut Memory,
        board: &Board,
        hardware: &Hardware,
        file: Option<DeviceFile>,
        cmdline: &str,
        signer: PublicKey,
    ) -> Result<Self, Error> {
        let stored = match board.device_secret {
            SecretSource::None => Ok(None),
            SecretSource::FwCfg(address) => fw_cfg::device_secret(memory, address),
            SecretSource::PiMailbox(address) => {
                mailbox::device_secret(memory, address).map(|key| key.map(|secret| (secret, true)))
            }
        };
        // Nothing falls back to the published secret: the bundle's signer has asked for it.
        let is_named = sources::has_word(cmdline, sources::PUBLISHED_SECRET);
        let stored = if is_named { stored.unwrap_or(None) } else { stored? };
        // UEFI leaves copies of the tree in Linux's RAM, so its seed is fresh and no secret.
        let is_seed_exposed = uefi::has_started_lull() && stored.is_none() && file.is_none();
        let mut offered = if is_seed_exposed { Vec::new() } else { hardware.entropy.clone() };
        offered.extend(uefi::entropy().into_iter().flatten());
        let hardware = stored.map(|(secret, _)| secret);
        let offer = Offer { hardware, file: file.as_ref(), entropy: &offered, cmdline };
        let choice = offer.choose().ok_or(Error::NoEntropy)?;

        let mut flags = announce(choice.origin);
        let is_lasting = choice.origin != Origin::ThisBoot && !matches!(stored, Some((_, false)));
        if !is_lasting {
            flags |= BootInfo::TEMPORARY_SECRET;
            say!("this machine has no secret that lasts, so nothing that it seals will");
        }
        if choice.entropy.is_none() {
            flags |= BootInfo::WEAK_SEED;
            say!(
                "warning: the firmware gave no entropy, so the TEEs' random numbers can be guessed"
            );
        }
        let (device, fresh) = (choice.secret, choice.entropy.unwrap_or_default());
        // The last two only help where the seed is poor.
        let entropy = [&fresh[..], &device, &CNTPCT_EL0.get().to_le_bytes()].concat();
        let is_on_virt = matches!(board.device_secret, SecretSource::FwCfg(_));
        let has_state_disk = is_on_virt && matches!(stored, Some((_, true)));
        let data_owner = is_lasting.then(|| lull_keys::data_owner(&device, &signer));
        Ok(Self { device, signer, entropy, flags, has_state_disk, data_owner })
    }

    pub fn tee_key(&self, name: &str) -> Secret {
        lull_keys::vm_key(&self.device, &self.signer, name)
    }

    pub fn tee_seed(&self, name: &str) -> Secret {
        lull_keys::seed(&self.entropy, name)
    }

    /// The `rng-seed` and `kaslr-seed` of the Linux called `name`. It gets none that it would be wrong to trust.
    pub fn linux_seeds(&self, name: &str) -> Option<(Secret, u64)> {
        // No TEE's name has a space in it.
        let [rng, kaslr] = ["rng", "kaslr"].map(|seed| self.tee_seed(&format!("{name} {seed}")));
        let kaslr = u64::from_le_bytes(*kaslr.first_chunk()?);
        (self.flags & BootInfo::WEAK_SEED == 0).then_some((rng, kaslr))
    }
}

/// Says who else can know the secret, and returns what follows for [`BootInfo::flags`].
fn announce(origin: Origin) -> u32 {
    match origin {
        Origin::Hardware | Origin::ThisBoot => 0,
        Origin::Medium => {
            say!("the device's secret is on its boot medium, where Linux can read it too");
            BootInfo::READABLE_SECRET
        }
        Origin::Published => {
            say!("warning: the secret is published, so the TEEs have public development keys");
            BootInfo::DEVELOPMENT_KEY
        }
    }
}
