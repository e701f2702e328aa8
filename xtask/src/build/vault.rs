//! Runs the vault's own code on the host, to learn what it does on a device whose secret is at hand.

use lull_abi::{BootInfo, Name, VmId};
use lull_bundle::PublicKey;
use lull_counters::{Counters, MemoryFlash};
use lull_keys::Secret;
use lull_ring::hmac::{self, HMAC_SHA256};
use lull_vault::{Call, Vault};
use lull_vault_protocol::{PcrPolicy, Request};
use miette::{IntoDiagnostic, Result};
use zerocopy::FromZeros;

/// The one other VM of the system in which the vault finds itself.
const CLIENT: u8 = 1;
/// The magic, the version and the owner: see the vault's `sealed.rs`.
const SEALED_START: usize = 14;

/// The vault of one device under one signer.
pub struct DeviceVault {
    key: Secret,
}

impl DeviceVault {
    /// The vault that a manifest calls `name`.
    pub fn new(secret: &Secret, signer: &PublicKey, name: &str) -> Self {
        Self { key: lull_keys::vm_key(secret, signer, name) }
    }

    /// What `lullctl public-key` prints.
    pub fn public_key(&self) -> Result<PublicKey> {
        let key = self.ask("client", VmId::LINUX, &Request::PublicKey.encode(), Default::default());
        key?[..].try_into().into_diagnostic()
    }

    /// The bytes that start all that the TEE `name` seals, and nothing that another does.
    pub fn start_of_sealed_data(&self, name: &str) -> Result<Vec<u8>> {
        let seal =
            Request::Seal { label: "", policy: PcrPolicy::default(), replaces: None, data: &[] };
        let sealed = self.ask(name, client(), &seal.encode(), MemoryFlash::default())?;
        Ok(sealed[..SEALED_START].to_vec())
    }

    /// Whether `flash` has a counter for the storage of the OP-TEE `name`.
    pub fn counts_storage_of(&self, name: &str, flash: MemoryFlash) -> Result<bool> {
        // A stamp of 0 raises nothing: see the vault's `optee.rs`.
        let question = [&[b'O', 1, CLIENT][..], &[0; 29]].concat();
        let link = hmac::Key::new(HMAC_SHA256, &lull_keys::vault_link(&self.key, name));
        let request = [&question, hmac::sign(&link, &question).as_ref()].concat();
        Ok(!self.ask(name, VmId::LINUX, &request, flash)?.starts_with(&[0; 8]))
    }

    fn ask(&self, name: &str, caller: VmId, bytes: &[u8], flash: MemoryFlash) -> Result<Vec<u8>> {
        let optees = [client()].into_iter().filter(|_| caller == VmId::LINUX).collect();
        let mut boot = BootInfo { key: self.key, optees, ..BootInfo::new_zeroed() };
        boot.names[client().index()] = Name::new(name).unwrap_or_default();
        let mut vault = Vault::new(&boot, 1, Ok(Counters::open(flash).into_diagnostic()?));
        let reply = vault.answer(Call { caller, is_first: true, time: 0, bytes });
        Ok(reply.into_diagnostic()?.to_vec())
    }
}

fn client() -> VmId {
    VmId::new(CLIENT.into()).expect("a system has room for a TEE")
}
