//! The keystore's logic. It has no state: a private key is in the clear only during one request.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod approval;
mod file;
mod pair;
mod places;
mod wording;

pub use approval::{MIN_PIN, PIN_TRIES, Unanswered, User};

use alloc::string::{String, ToString};
use alloc::vec::Vec;
use approval::Policy;
use file::Record;
use lull_abi::BootInfo;
use lull_keystore_protocol::{
    Algorithm, Approval, Created, Description, MAX_DESCRIBED, NAME_RULE, PIN_PLACES, Request,
    Stored, UNUSABLE_KEY, decode, decode_start, encode, is_name,
};
use lull_ring::rand::SecureRandom;
use lull_vault_protocol::Refusal;
use pair::Pair;
use places::{Place, tries_at};

/// The label that keys are sealed under. Stored keys depend on it.
const LABEL: &str = "key";

/// What the keystore needs of the vault.
pub trait Vault {
    /// Encrypts `data` so that only this TEE, on this device and from this signer, can read it.
    fn seal(&mut self, label: &str, data: &[u8]) -> Result<Vec<u8>, VaultError>;
    /// The data that was sealed under `label`.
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
    #[error(
        "this device has {PIN_PLACES} keys with a PIN already; delete one, \
         or free the places of lost ones with `lullctl key prune`"
    )]
    NoPlace,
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
    #[error("it has been deleted, which revokes every copy of its file")]
    Revoked,
    #[error("a P-256 key needs random numbers, and the machine gave no entropy at boot")]
    NeedsEntropy,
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
            Request::Unused(never) => match never {},
            Request::CreateWith(name, algorithm, approval) => {
                encode(&self.create(caller, name, algorithm, approval)?)
            }
            Request::Public(key) => encode(&self.open(caller, key)?.0.public()),
            Request::Describe(key) => encode(&self.describe(caller, key)?),
            Request::DescribeAll(keys) => encode(&self.describe_all(caller, keys)?),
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
            Request::Revoke(key) => self.revoke(caller, key).map(|()| encode(&()))?,
            Request::Locate(key) => encode(&self.locate(caller, key)?),
            Request::Prune(kept) => encode(&self.prune(caller, kept)?),
            // Whoever provides the `User` takes this apart.
            Request::Deferring(..) => return Err(Error::Request),
        })
    }

    fn describe(&mut self, caller: &str, key: Stored) -> Result<Description, Error> {
        let (pair, policy) = self.open(caller, key)?;
        let (public, approval) = (pair.public(), policy.approval());
        let tries_left = match policy {
            Policy::Pin(_, place) => Some(tries_at(self.count(place, &public)?)),
            _ => None,
        };
        Ok(Description { tries_left, public, approval })
    }

    fn describe_all(
        &mut self,
        caller: &str,
        keys: &[u8],
    ) -> Result<Vec<Result<Description, String>>, Error> {
        // The count comes first, so that a long list of empty keys cannot fill the heap.
        let count = decode_start::<usize>(keys).filter(|count| *count <= MAX_DESCRIBED);
        let keys: Vec<Stored> = count.and_then(|_| decode(keys)).ok_or(Error::Request)?;
        let describe = |key| match self.describe(caller, key) {
            Err(Error::Key(unusable)) => Ok(Err(unusable.to_string())),
            outcome => outcome.map(Ok),
        };
        keys.into_iter().map(describe).collect()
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
        } else if !self.has_entropy() {
            return Err(self.why_no_random_bytes());
        }
        let secret = &pair::generate(algorithm, &self.random)?;
        let public = Pair::new(algorithm, secret, &self.random)?.public();
        let policy = self.agree_on_policy(approval, name)?;
        let record = Record { algorithm, policy, owner, name, secret }.write();
        let sealed = self.vault.seal(LABEL, &record)?;
        Ok(Created { file: file::wrap(&sealed), public, flags: self.flags })
    }

    fn revoke(&mut self, caller: &str, key: Stored) -> Result<(), Error> {
        let unsealed = self.unseal(key)?;
        let record = check(&unsealed, caller, key)?;
        match record.policy {
            Policy::Pin(_, Place::Leased(lease)) => self.release(lease),
            Policy::Pin(_, Place::Own) => {
                // The file is sound, so its owner must not take the failure for leave to remove it.
                let pair = self.pair(&record).map_err(|_| self.why_no_random_bytes())?;
                self.close_own_counter(&pair.public())
            }
            _ => Ok(()),
        }
    }

    fn locate(&mut self, caller: &str, key: Stored) -> Result<u64, Error> {
        let unsealed = self.unseal(key)?;
        // A file under the wrong name can be renamed back, so it is not lost.
        let record = Record::read(&unsealed)?;
        match record.policy {
            _ if record.owner != caller => Err(Unusable::Owner(record.owner.into()).into()),
            Policy::Pin(_, Place::Leased(lease)) => {
                Ok(u64::from(self.is_current(lease)?) << lease.number)
            }
            _ => Ok(0),
        }
    }

    fn open(&mut self, caller: &str, key: Stored) -> Result<(Pair, Policy), Error> {
        let unsealed = self.unseal(key)?;
        let record = check(&unsealed, caller, key)?;
        let pair = self.pair(&record)?;
        if let Policy::Pin(_, place) = record.policy {
            self.count(place, &pair.public())?;
        }
        Ok((pair, record.policy))
    }

    fn unseal(&mut self, key: Stored) -> Result<Vec<u8>, Error> {
        Ok(match self.vault.unseal(LABEL, file::unwrap(key.file)?) {
            Err(VaultError::Refused(Refusal::Foreign)) => Err(Unusable::Foreign),
            Err(VaultError::Refused(Refusal::SealFormat)) => Err(Unusable::Newer),
            Err(VaultError::Refused(_)) => Err(Unusable::Damaged),
            answer => Ok(answer?),
        }?)
    }

    fn pair(&self, record: &Record) -> Result<Pair, Error> {
        if record.algorithm == Algorithm::P256 && !self.has_entropy() {
            return Err(Unusable::NeedsEntropy.into());
        }
        Pair::new(record.algorithm, record.secret, &self.random)
    }

    fn has_entropy(&self) -> bool {
        self.flags & BootInfo::WEAK_SEED == 0
    }

    fn why_no_random_bytes(&self) -> Error {
        if self.has_entropy() {
            Error::Random
        } else {
            VaultError::Refused(Refusal::NoEntropy).into()
        }
    }
}

/// The record in `unsealed`, if it is that of the key which `caller` says it is.
fn check<'a>(unsealed: &'a [u8], caller: &str, key: Stored) -> Result<Record<'a>, Unusable> {
    let record = Record::read(unsealed)?;
    if record.owner != caller {
        Err(Unusable::Owner(record.owner.into()))
    } else if record.name != key.name {
        Err(Unusable::Renamed(record.name.into()))
    } else {
        Ok(record)
    }
}
