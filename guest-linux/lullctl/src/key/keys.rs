//! The keys as a user sees them: files from the folder, opened by the keystore.

use lull_client::{Error, Escaped, Lull};
use lull_keystore_protocol::{
    Algorithm, Approval, Created, Description, PublicKey, Request, Signature, Stored, UNUSABLE_KEY,
    decode, encode,
};

use super::folder::Folder;
use crate::Failure;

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
        let created: Created =
            understood(decode(&self.call(name, Request::CreateWith(name, algorithm, approval))?))?;
        self.folder.add(name, &created.file)?;
        Ok(created)
    }

    /// Fails only for what affects every key.
    pub fn list(&self) -> Result<Vec<Entry>, Failure> {
        let entry = |name: String| {
            let description = match self.folder.read(&name) {
                Ok(file) => match self.describe(Stored { name: &name, file: &file }) {
                    unusable @ Err(Failure::UnusableKey { .. }) => unusable,
                    other => Ok(other?),
                },
                Err(unreadable) => Err(unreadable),
            };
            Ok((name, description))
        };
        self.folder.names()?.into_iter().map(entry).collect()
    }

    pub fn public(&self, name: &str) -> Result<PublicKey, Failure> {
        let key = Stored { name, file: &self.folder.read(name)? };
        understood(decode(&self.call(name, Request::Public(key))?))
    }

    pub fn sign(&self, name: &str, message: &[u8]) -> Result<Signature, Failure> {
        let key = Stored { name, file: &self.folder.read(name)? };
        understood(decode(&self.call(name, Request::Sign(key, message))?))
    }

    pub fn attest(&self, name: &str, nonce: &[u8]) -> Result<Vec<u8>, Failure> {
        let key = Stored { name, file: &self.folder.read(name)? };
        understood(decode(&self.call(name, Request::Attest(key, nonce))?))
    }

    fn describe(&self, key: Stored) -> Result<Description, Failure> {
        understood(decode(&self.call(key.name, Request::Describe(key))?))
    }

    fn call(&self, name: &str, request: Request) -> Result<Vec<u8>, Failure> {
        match Lull::new().open(&self.tee)?.call(&encode(&request)) {
            Err(Error::Refused { code: UNUSABLE_KEY, message, .. }) => Err(Failure::UnusableKey {
                name: name.into(),
                cause: Escaped::line(&message).to_string(),
            }),
            reply => Ok(reply?.to_vec()),
        }
    }
}

fn understood<T>(reply: Option<T>) -> Result<T, Failure> {
    reply.ok_or_else(|| Failure::Vm("the TEE's reply is not that of a keystore".into()))
}
