//! The device's secret and this boot's entropy. They live in the loader's memory, which is wiped.

mod fw_cfg;
mod mailbox;

use crate::console::say;
use crate::error::Error;
use crate::memory::Memory;
use crate::uefi;
use alloc::{format, vec::Vec};
use lull_abi::BootInfo;
use lull_arch::mrs;
use lull_boards::{Board, SecretSource};
use lull_bundle::PublicKey;
use lull_devicetree::Hardware;
use lull_keys::{DEVELOPMENT_SECRET, Secret};

/// Fewer bytes than this from the firmware count as no entropy.
const ENOUGH_ENTROPY: usize = 16;

pub struct Secrets {
    device: Secret,
    signer: PublicKey,
    entropy: Vec<u8>,
    /// For [`BootInfo::flags`].
    pub flags: u32,
    /// Whether the secret comes with a disk, whose data the counters guard.
    pub has_state_disk: bool,
}

impl Secrets {
    pub fn gather(
        memory: &mut Memory,
        board: &Board,
        hardware: &Hardware,
        signer: PublicKey,
    ) -> Result<Self, Error> {
        let device = match board.device_secret {
            SecretSource::None => None,
            SecretSource::FwCfg(address) => fw_cfg::device_secret(memory, address)?,
            SecretSource::PiMailbox(address) => {
                mailbox::device_secret(memory, address)?.map(|secret| (secret, true))
            }
        };
        let mut flags = 0;
        let is_lasting = matches!(device, Some((_, true)));
        if !is_lasting {
            flags |= BootInfo::TEMPORARY_SECRET;
            say!("this machine has no secret that lasts, so nothing that it seals will");
        }
        if matches!(device, Some((DEVELOPMENT_SECRET, _))) {
            flags |= BootInfo::DEVELOPMENT_KEY;
            say!("warning: the secret is published, so the TEEs have public development keys");
        }
        let mut offered = hardware.entropy.clone();
        offered.extend(uefi::entropy().into_iter().flatten());
        if offered.len() < ENOUGH_ENTROPY {
            flags |= BootInfo::WEAK_SEED;
            say!(
                "warning: the firmware gave no entropy, so the TEEs' random numbers can be guessed"
            );
        }
        let device =
            device.map_or_else(|| lull_keys::seed(&offered, "no device"), |(kept, _)| kept);
        // The last two only help where the firmware's seed is poor.
        let entropy = [&offered[..], &device, &mrs!(cntpct_el0).to_le_bytes()].concat();
        let has_state_disk = is_lasting && matches!(board.device_secret, SecretSource::FwCfg(_));
        Ok(Self { device, signer, entropy, flags, has_state_disk })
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
