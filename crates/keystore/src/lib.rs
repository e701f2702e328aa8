//! The keystore's logic. It has no state: a private key is in the clear only during one request.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod approval;
mod file;
mod pair;
mod wording;

pub use approval::{MIN_PIN, PIN_TRIES, Unanswered, User};

use alloc::{string::String, vec::Vec};
use approval::Policy;
use file::Record;
use lull_keystore_protocol::{
    Algorithm, Approval, Created, Description, NAME_RULE, Request, Stored, UNUSABLE_KEY, decode,
    encode, is_name,
};
use lull_ring::rand::SecureRandom;
use lull_vault_protocol::Refusal;
use pair::Pair;

/// The label that keys are sealed under. Stored keys depend on it.
const LABEL: &str = "key";

/// What the keystore needs of the vault.
pub trait Vault {
    /// Encrypts `data` so that only this TEE, on this device and from this signer, can read it.
    fn seal(&mut self, label: &str, data: &[u8]) -> Result<Vec<u8>, VaultError>;
    /// The reverse.
    fn unseal(&mut self, label: &str, sealed: &[u8]) -> Result<Vec<u8>, VaultError>;
    /// A token about this TEE that holds `data`.
    fn token(&mut self, nonce: &[u8], data: &[u8]) -> Result<Vec<u8>, VaultError>;
    /// Raises a monotonic counter to `value` unless it is higher, and returns what it then holds.
    fn raise(&mut self, label: &str, value: u64) -> Result<u64, VaultError>;
}

/// Why a request to the vault failed.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum VaultError {
    /// The vault said no.
    #[error("{0}")]
    Refused(Refusal),
    /// It is out of reach, or has stopped.
    #[error("{0}")]
    NoAnswer(String),
}

/// Why a request is refused.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("this is not a request that the keystore knows; use `lullctl key`")]
    Request,
    #[error("{NAME_RULE}")]
    Name,
    #[error(
        "the vault gave no random bytes; it must be running, with this TEE among its `callers`"
    )]
    Random,
    #[error("the key is blocked for good, after {PIN_TRIES} wrong PINs in a row")]
    Blocked,
    #[error("no key was made, since a PIN needs {MIN_PIN} characters or more")]
    ShortPin,
    #[error(transparent)]
    User(#[from] Unanswered),
    #[error(transparent)]
    Vault(#[from] VaultError),
    #[error(transparent)]
    Key(#[from] Unusable),
}

/// What is wrong with a key's file.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Unusable {
    #[error("its file is damaged; put back a copy, or delete the key")]
    Damaged,
    #[error("it was made on another device, or under another signer")]
    Foreign,
    #[error("it was made by a newer keystore; update the system")]
    Newer,
    #[error("it was created as `{0}`, and works only under that name")]
    Renamed(String),
    #[error("it belongs to `{0}`")]
    Owner(String),
}

impl Error {
    /// The code that the caller gets with the message.
    pub fn code(&self) -> u32 {
        match self {
            Self::Key(_) => UNUSABLE_KEY,
            Self::User(unanswered) => unanswered.code,
            _ => 1,
        }
    }
}

/// The keystore.
pub struct Keystore<V, U, R> {
    /// Seals its keys.
    pub vault: V,
    /// Approves the use of those that ask for it.
    pub user: U,
    /// Its source of keys and of ECDSA's nonces.
    pub random: R,
    /// The system's flags, for [`Created::flags`].
    pub flags: u32,
}

impl<V: Vault, U: User, R: SecureRandom> Keystore<V, U, R> {
    /// Answers a request from the VM called `caller`.
    pub fn answer(&mut self, caller: &str, request: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(match decode(request).ok_or(Error::Request)? {
            Request::Create(name, algorithm) => {
                encode(&self.create(caller, name, algorithm, Approval::None)?)
            }
            Request::CreateWith(name, algorithm, approval) => {
                encode(&self.create(caller, name, algorithm, approval)?)
            }
            Request::Public(key) => encode(&self.open(caller, key)?.0.public()),
            Request::Describe(key) => {
                let (pair, policy) = self.open(caller, key)?;
                let (public, approval) = (pair.public(), policy.approval());
                let tries_left = (approval == Approval::Pin).then(|| self.tries_left(&public));
                encode(&Description { tries_left: tries_left.transpose()?, public, approval })
            }
            Request::Sign(key, message) => {
                let (pair, policy) = self.open(caller, key)?;
                self.approve(policy, key.name, &pair.public(), message)?;
                encode(&pair.sign(message, &self.random)?)
            }
            Request::Attest(key, nonce) => {
                let (pair, policy) = self.open(caller, key)?;
                let data = policy.approval().attested(&pair.public().to_der());
                encode(&self.vault.token(nonce, &data)?)
            }
        })
    }

    fn create(
        &mut self,
        owner: &str,
        name: &str,
        algorithm: Algorithm,
        approval: Approval,
    ) -> Result<Created, Error> {
        if !is_name(name) {
            return Err(Error::Name);
        }
        let secret = &pair::generate(algorithm, &self.random)?;
        let public = Pair::new(algorithm, secret, &self.random)?.public();
        let policy = self.agree_on_policy(approval, name, &public)?;
        let record = Record { algorithm, policy, owner, name, secret }.write();
        let sealed = self.vault.seal(LABEL, &record)?;
        Ok(Created { file: file::wrap(&sealed), public, flags: self.flags })
    }

    fn open(&mut self, caller: &str, key: Stored) -> Result<(Pair, Policy), Error> {
        let unsealed = match self.vault.unseal(LABEL, file::unwrap(key.file)?) {
            Err(VaultError::Refused(Refusal::Foreign)) => Err(Unusable::Foreign),
            Err(VaultError::Refused(Refusal::SealFormat)) => Err(Unusable::Newer),
            Err(VaultError::Refused(_)) => Err(Unusable::Damaged),
            answer => Ok(answer?),
        }?;
        let record = Record::read(&unsealed)?;
        if record.owner != caller {
            Err(Unusable::Owner(record.owner.into()).into())
        } else if record.name != key.name {
            Err(Unusable::Renamed(record.name.into()).into())
        } else {
            Ok((Pair::new(record.algorithm, record.secret, &self.random)?, record.policy))
        }
    }
}
