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
            SecretSource::PiMailbox(address) => mailbox::device_secret(memory, address)?,
        };
        let mut flags = 0;
        if device.is_none() {
            flags |= BootInfo::DEVELOPMENT_KEY;
            say!("warning: this device has no secret, so the TEEs have public development keys");
        }
        let mut offered = hardware.entropy.clone();
        offered.extend(uefi::entropy().into_iter().flatten());
        if offered.len() < ENOUGH_ENTROPY {
            flags |= BootInfo::WEAK_SEED;
            say!(
                "warning: the firmware gave no entropy, so the TEEs' random numbers can be guessed"
            );
        }
        let device = device.unwrap_or(DEVELOPMENT_SECRET);
        // The last two only help where the firmware's seed is poor.
        let entropy = [&offered[..], &device, &mrs!(cntpct_el0).to_le_bytes()].concat();
        Ok(Self { device, signer, entropy, flags })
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
