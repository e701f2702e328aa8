//! Decides what each asker's token says, and signs it.

use crate::identity::Identity;
use crate::secret::derive;
use alloc::vec::Vec;
use lull_abi::{BootInfo, VmId};
use lull_attestation::{Asker, Claims, Error, Kind, Standing, Subject, System};
use lull_ring::signature::{Ed25519KeyPair, KeyPair};
use lull_vault_protocol::{Pcrs, Refusal};

pub struct Attester<'a> {
    boot: &'a BootInfo,
    key: Ed25519KeyPair,
    pub standing: Standing,
}

impl<'a> Attester<'a> {
    pub fn new(boot: &'a BootInfo, standing: Standing) -> Self {
        let key = Ed25519KeyPair::from_seed_unchecked(&*derive(&boot.key, "attestation", &[]));
        Self { boot, key: key.expect("any 32 bytes are a key"), standing }
    }

    pub fn public_key(&self) -> Vec<u8> {
        self.key.public_key().as_ref().into()
    }

    /// Says only what the loader measured. Of a slot, that is its stub.
    pub fn for_linux(&self, name: &str, nonce: &[u8]) -> Result<Vec<u8>, Refusal> {
        let mut subjects = VmId::all().filter_map(|id| Subject::of(self.boot, id));
        let subject = subjects.find(|subject| subject.name == name).ok_or(Refusal::NoSuchVm)?;
        self.sign(nonce, subject, Asker::Linux)
    }

    pub fn for_itself(
        &self,
        caller: VmId,
        identity: Identity,
        nonce: &[u8],
        data: Option<&[u8]>,
        pcrs: Option<Pcrs>,
    ) -> Result<Vec<u8>, Refusal> {
        let vm = Subject::of(self.boot, caller).ok_or(Refusal::NoSuchVm)?;
        let subject = match identity {
            Identity::Tee(_) => vm,
            Identity::Pal(measurement) => Subject { kind: Kind::Pal, measurement, ..vm },
        };
        self.sign(nonce, subject, Asker::Itself { data, pcrs })
    }

    fn sign(&self, nonce: &[u8], subject: Subject, asker: Asker) -> Result<Vec<u8>, Refusal> {
        let claims = Claims { nonce, system: System::of(self.boot), subject, asker };
        lull_attestation::sign_with(&claims, self.standing, &self.key).map_err(
            |error| match error {
                Error::NonceSize(_) => Refusal::NonceSize,
                Error::DataSize(_) => Refusal::TokenDataSize,
                _ => Refusal::NoSuchVm,
            },
        )
    }
}
