//! The keys as a user sees them: files from the folder, opened by the keystore.

use std::path::PathBuf;

use lull_client::{Error, Escaped, Lull};
use lull_console_protocol::{Refusal, Request as Question};
use lull_keystore_protocol::{
    Algorithm, Approval, Created, Description, MAX_DESCRIBED, PublicKey, Request, Signature,
    Stored, UNUSABLE_KEY, decode, encode,
};
use rustix::rand::{GetRandomFlags, getrandom};
use sha2::{Digest, Sha256};

use super::folder::Folder;
use crate::{Failure, console, warn};

pub struct Keys {
    pub folder: Folder,
    /// The keystore's name in the manifest.
    pub tee: String,
}

/// A key's name, with its description or the reason why it cannot be used.
pub type Entry = (String, Result<Description, Failure>);

impl Keys {
    pub fn create(
        &self,
        name: &str,
        algorithm: Algorithm,
        approval: Approval,
    ) -> Result<Created, Failure> {
        // The user should not have to choose a PIN for a name that is taken.
        self.folder.check_is_free(name)?;
        if approval == Approval::Pin {
            Lull::new().check_storage_lasts(&self.folder.0)?;
        }
        let created: Created =
            understood(decode(&self.call(name, Request::CreateWith(name, algorithm, approval))?))?;
        // A key that could not be stored must not keep a place.
        let revoke = Request::Revoke(Stored { name, file: &created.file });
        self.folder.add(name, &created.file).inspect_err(|_| _ = self.call(name, revoke))?;
        Ok(created)
    }

    /// Revokes first: a power cut then leaves a file that no longer works, and not the reverse.
    pub fn delete(&self, name: &str) -> Result<(), Failure> {
        let revoke = |file: &[u8]| {
            let key = Stored { name, file };
            self.check_may_count(key)?;
            self.call(name, Request::Revoke(key))
        };
        let is_file = self.folder.path(name).is_file();
        let outcome = is_file.then(|| revoke(&self.folder.read(name)?)).transpose();
        match outcome {
            Err(Failure::UnusableKey { cause, .. }) => {
                warn(format_args!("only the file of `{name}` goes, since {cause}"));
            }
            outcome => drop(outcome?),
        }
        self.folder.remove(name)
    }

    /// Revokes each key with a PIN whose file is neither in the folder nor in one of `others`.
    pub fn prune(&self, others: &[PathBuf]) -> Result<u8, Failure> {
        // With the disk unmounted, every key would look lost.
        Lull::new().check_storage_lasts(&self.folder.0)?;
        let mut kept = 0;
        for other in others {
            other.read_dir().map_err(Failure::file("read", other))?;
        }
        for folder in others.iter().chain([&self.folder.0]).cloned().map(Folder) {
            for name in &folder.names()? {
                let key = Stored { name, file: &folder.read(name)? };
                match self.call(name, Request::Locate(key)) {
                    Err(failure @ Failure::UnusableKey { .. }) => warn(failure),
                    reply => kept |= understood::<u64>(decode(&reply?))?,
                }
            }
        }
        understood(decode(&self.call("", Request::Prune(kept))?))
    }

    /// Fails only for what affects every key.
    pub fn list(&self) -> Result<Vec<Entry>, Failure> {
        let (mut files, mut entries) = (Vec::new(), Vec::new());
        for name in self.folder.names()? {
            match self.folder.read(&name) {
                Ok(file) => files.push((name, file)),
                Err(unreadable) => entries.push((name, Err(unreadable))),
            }
        }
        let keys: Vec<_> = files.iter().map(|(name, file)| Stored { name, file }).collect();
        let names = files.iter().map(|(name, _)| name.clone());
        entries.extend(names.zip(self.describe_all(&keys)?));
        entries.sort_by(|(first, _), (second, _)| first.cmp(second));
        Ok(entries)
    }

    /// Likewise. It takes one call for hundreds of keys.
    pub fn describe_all(
        &self,
        keys: &[Stored],
    ) -> Result<Vec<Result<Description, Failure>>, Failure> {
        let mut all = Vec::new();
        for some in keys.chunks(MAX_DESCRIBED) {
            let reply = self.call("", Request::DescribeAll(&encode(&some)))?;
            let found = decode::<Vec<Result<_, String>>>(&reply);
            let found = understood(found.filter(|found| found.len() == some.len()))?;
            let blame = |(key, outcome): (&Stored, Result<_, String>)| {
                outcome.map_err(|cause| unusable(key.name, cause.as_bytes()))
            };
            all.extend(some.iter().zip(found).map(blame));
        }
        Ok(all)
    }

    pub fn public(&self, name: &str) -> Result<PublicKey, Failure> {
        let key = Stored { name, file: &self.folder.read(name)? };
        understood(decode(&self.call(name, Request::Public(key))?))
    }

    pub fn sign(&self, name: &str, message: &[u8]) -> Result<Signature, Failure> {
        let key = Stored { name, file: &self.folder.read(name)? };
        self.check_may_count(key)?;
        understood(decode(&self.call(name, Request::Sign(key, message))?))
    }

    pub fn attest(&self, name: &str, nonce: &[u8]) -> Result<Vec<u8>, Failure> {
        let key = Stored { name, file: &self.folder.read(name)? };
        understood(decode(&self.call(name, Request::Attest(key, nonce))?))
    }

    /// Only a key with a PIN has a counter.
    fn check_may_count(&self, key: Stored) -> Result<(), Failure> {
        match Lull::new().check_storage_lasts(&self.folder.0) {
            Err(refusal) if self.describe(key)?.approval == Approval::Pin => Err(refusal.into()),
            _ => Ok(()),
        }
    }

    fn describe(&self, key: Stored) -> Result<Description, Failure> {
        understood(decode(&self.call(key.name, Request::Describe(key))?))
    }

    fn call(&self, name: &str, request: Request) -> Result<Vec<u8>, Failure> {
        match self.attend(&encode(&request)) {
            Err(Failure::Lull(Error::Refused { code: UNUSABLE_KEY, message, .. })) => {
                Err(unusable(name, &message))
            }
            reply => reply,
        }
    }

    /// Waits for the user in the console and not in the keystore, which others need meanwhile.
    fn attend(&self, request: &[u8]) -> Result<Vec<u8>, Failure> {
        let lull = Lull::new();
        let (mut keystore, mut nonce) = (lull.open(&self.tee)?, [0; 16]);
        // It only keeps equal requests apart, so it need not wait for Linux to have entropy.
        let drawn = getrandom(&mut nonce, GetRandomFlags::INSECURE);
        drawn.map_err(|cause| Failure::Vm(format!("cannot get random bytes: {cause}")))?;
        let deferring = encode(&Request::Deferring(nonce, request));
        loop {
            match keystore.call(&deferring) {
                Err(Error::Refused { code, .. }) if code == Refusal::Pending.code() => {}
                reply => return Ok(reply?.to_vec()),
            }
            match console::ask(&lull, Question::Show { ticket: &Sha256::digest(&deferring).into() })
            {
                // This user, or Linux, can reach the console only through the keystore.
                Err(Failure::Lull(Error::PermissionDenied { .. } | Error::NotAllowed { .. })) => {
                    return Ok(keystore.call(request)?.to_vec());
                }
                shown => shown?,
            };
        }
    }
}

fn unusable(name: &str, cause: &[u8]) -> Failure {
    Failure::UnusableKey { name: name.into(), cause: Escaped::line(cause).to_string() }
}

fn understood<T>(reply: Option<T>) -> Result<T, Failure> {
    reply.ok_or_else(|| Failure::Vm("the TEE's reply is not that of a keystore".into()))
}
