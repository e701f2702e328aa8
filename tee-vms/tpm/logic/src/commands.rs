//! The commands that the TEE gives the TPM itself. Part 3 of the TPM 2.0 Library has their fields.

use crate::Engine;
use alloc::{format, vec::Vec};
use lull_service::Error;
use lull_tpm_protocol::{Digest, EndorsementKey};

const HIERARCHY_CHANGE_AUTH: u32 = 0x129;
const PCR_ALLOCATE: u32 = 0x12b;
const CREATE_PRIMARY: u32 = 0x131;
const DICTIONARY_ATTACK_PARAMETERS: u32 = 0x13a;
const STARTUP: u32 = 0x144;
const SHUTDOWN: u32 = 0x145;
const FLUSH_CONTEXT: u32 = 0x165;
const PCR_EXTEND: u32 = 0x182;

const LOCKOUT: u32 = 0x4000_000a;
const ENDORSEMENT: u32 = 0x4000_000b;
const PLATFORM: u32 = 0x4000_000c;

const HEADER_SIZE: usize = 10;
/// An authorisation area that holds the empty password.
const NO_PASSWORD: [u8; 13] = [0, 0, 0, 9, 0x40, 0, 0, 9, 0, 0, 0, 0, 0];
const CLEAR: [u8; 2] = [0; 2];

const RSA: u16 = 0x01;
const SHA1: u16 = 0x04;
const AES: u16 = 0x06;
const SHA256: u16 = 0x0b;
const SHA384: u16 = 0x0c;
const SHA512: u16 = 0x0d;
const NULL: u16 = 0x10;
const ECC: u16 = 0x23;
const CFB: u16 = 0x43;
const NIST_P256: u16 = 0x03;

/// A power cut can cost a try, so the library's three would be too few.
const PASSWORD_TRIES: u32 = 32;
const SECONDS_TO_REGAIN_A_TRY: u32 = 600;
const SECONDS_TO_REGAIN_LOCKOUT: u32 = 24 * 3600;

/// `fixedTPM`, `fixedParent`, `sensitiveDataOrigin`, `adminWithPolicy`, `restricted` and `decrypt`.
const ENDORSEMENT_ATTRIBUTES: u32 = 0x0003_00b2;
/// The digest of `PolicySecret` for the endorsement hierarchy.
const ENDORSEMENT_POLICY: Digest = [
    0x83, 0x71, 0x97, 0x67, 0x44, 0x84, 0xb3, 0xf8, 0x1a, 0x90, 0xcc, 0x8d, 0x46, 0xa5, 0xd7, 0x24,
    0xfd, 0x52, 0xd7, 0x6e, 0x06, 0x52, 0x0b, 0x64, 0xf2, 0xa1, 0xda, 0x1b, 0x33, 0x14, 0x69, 0xaa,
];

pub trait Commands: Engine {
    fn start_up(&mut self) -> Result<(), Error> {
        self.run(STARTUP, None, &CLEAR).map(drop)
    }

    /// A bank that no loader extends could be given any values, so only SHA-256's stays.
    fn set_factory_settings(&mut self) -> Result<(), Error> {
        let mut banks = Vec::from(4_u32.to_be_bytes());
        for (hash, pcrs) in [(SHA1, 0), (SHA256, 0xff), (SHA384, 0), (SHA512, 0)] {
            banks.extend(hash.to_be_bytes().into_iter().chain([3, pcrs, pcrs, pcrs]));
        }
        self.run(PCR_ALLOCATE, Some(PLATFORM), &banks)?;
        let limits = [PASSWORD_TRIES, SECONDS_TO_REGAIN_A_TRY, SECONDS_TO_REGAIN_LOCKOUT];
        let limits = limits.map(u32::to_be_bytes);
        self.run(DICTIONARY_ATTACK_PARAMETERS, Some(LOCKOUT), limits.as_flattened())?;
        self.run(SHUTDOWN, None, &CLEAR).map(drop)
    }

    /// The platform's hierarchy could change the banks and the seeds, and clear the failed tries.
    fn lock_platform(&mut self, password: &Digest) -> Result<(), Error> {
        self.run(HIERARCHY_CHANGE_AUTH, Some(PLATFORM), &sized(password)).map(drop)
    }

    fn extend(&mut self, pcr: u8, digest: &Digest) -> Result<(), Error> {
        let digests = [&1_u32.to_be_bytes()[..], &SHA256.to_be_bytes(), digest].concat();
        self.run(PCR_EXTEND, Some(pcr.into()), &digests).map(drop)
    }

    /// Its `TPM2B_PUBLIC`.
    fn endorsement_key(&mut self, key: EndorsementKey) -> Result<Vec<u8>, Error> {
        // No password and no data; then no outside information and no PCRs.
        let parameters = [&sized(&[0; 4])[..], &sized(&template(key)), &[0; 6]].concat();
        let response =
            self.run(CREATE_PRIMARY, Some(ENDORSEMENT), &parameters).map_err(|cause| {
                let needs =
                    "a free slot for an object, and no password on the endorsement hierarchy";
                Error::new(format!("{cause}; to make the endorsement key, it needs {needs}"))
            })?;
        let (handle, public) = (&response[..4], &response[8..]);
        self.run(FLUSH_CONTEXT, None, handle)?;
        Ok(public[..2 + usize::from(u16::from_be_bytes([public[0], public[1]]))].into())
    }

    /// Returns what follows the response's header. `handle` is authorised with the empty password.
    fn run(&mut self, code: u32, handle: Option<u32>, fields: &[u8]) -> Result<Vec<u8>, Error> {
        let (tag, authorisation) = match handle {
            Some(handle) => (0x8002_u16, [&handle.to_be_bytes()[..], &NO_PASSWORD].concat()),
            None => (0x8001, Vec::new()),
        };
        let size = (HEADER_SIZE + authorisation.len() + fields.len()) as u32;
        let header = [&tag.to_be_bytes()[..], &size.to_be_bytes(), &code.to_be_bytes()].concat();
        let response = self.execute(&[&header, &authorisation, fields].concat());
        let (header, rest) = response.split_at(HEADER_SIZE);
        match header.last_chunk().map_or(u32::MAX, |status| u32::from_be_bytes(*status)) {
            0 => Ok(rest.into()),
            status => {
                Err(Error::new(format!("the TPM refuses command {code:#x} with {status:#x}")))
            }
        }
    }
}

impl<E: Engine> Commands for E {}

/// L-1 or L-2 of the TCG's EK Credential Profile.
fn template(key: EndorsementKey) -> Vec<u8> {
    let words = |words: &[u16]| words.iter().flat_map(|it| it.to_be_bytes()).collect::<Vec<_>>();
    let (kind, details) = match key {
        EndorsementKey::Rsa => (RSA, [words(&[2048, 0, 0]), sized(&[0; 256])]),
        EndorsementKey::Ecc => (ECC, [words(&[NIST_P256, NULL]), sized(&[0; 32]).repeat(2)]),
    };
    let (start, attributes) = (words(&[kind, SHA256]), ENDORSEMENT_ATTRIBUTES.to_be_bytes().into());
    let (policy, schemes) = (sized(&ENDORSEMENT_POLICY), words(&[AES, 128, CFB, NULL]));
    [start, attributes, policy, schemes, details.concat()].concat()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}
