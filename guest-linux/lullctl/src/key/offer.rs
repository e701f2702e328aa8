//! The keys that the SSH agent offers. It remembers what each file holds, so that the keystore's
//! work for a signature does not grow with their number.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use lull_keystore_protocol::{Description, PublicKey, Signature, Stored};

use super::formats::{certifies, ssh_certificate, ssh_key, ssh_strings};
use super::keys::Keys;
use super::ssh_agent::Identities;
use crate::{Failure, warn};

/// By its name: a key's file, and what is in it unless it is unusable.
type Known = BTreeMap<String, (Vec<u8>, Option<Description>)>;

pub struct Offer<'a> {
    keys: &'a Keys,
    known: Mutex<Known>,
}

impl<'a> Offer<'a> {
    pub fn new(keys: &'a Keys) -> Self {
        Self { keys, known: Mutex::default() }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The keys that can sign now.
    fn refresh(&self) -> Result<Vec<(String, PublicKey)>, Failure> {
        let (folder, mut known) = (&self.keys.folder, self.known());
        let (mut current, mut unknown) = (Known::new(), Vec::new());
        for name in folder.names()? {
            let Ok(file) = folder.read(&name) else { continue };
            match known.get(&name) {
                // A key with a PIN can be blocked or revoked while its file stays the same.
                Some(entry @ (same, found))
                    if *same == file
                        && found.as_ref().is_none_or(|key| key.tries_left.is_none()) =>
                {
                    current.insert(name, entry.clone());
                }
                _ => unknown.push((name, file)),
            }
        }
        let stored: Vec<_> = unknown.iter().map(|(name, file)| Stored { name, file }).collect();
        let described = self.keys.describe_all(&stored)?;
        for ((name, file), found) in unknown.into_iter().zip(described) {
            current.insert(name, (file, found.ok().filter(|key| key.tries_left != Some(0))));
        }
        *known = current;
        let usable = known.iter().filter_map(|(name, (_, found))| Some((name, found.as_ref()?)));
        Ok(usable.map(|(name, key)| (name.clone(), key.public.clone())).collect())
    }
}

impl Identities for Offer<'_> {
    fn list(&self) -> Result<Vec<(Vec<u8>, String)>, Failure> {
        let mut identities = Vec::new();
        for (name, key) in self.refresh()? {
            identities.push((ssh_key(&key), name.clone()));
            match self.keys.folder.certificate(&name).map(|line| ssh_certificate(&line, &key)) {
                Some(Some(certificate)) => identities.push((certificate, name)),
                Some(None) => warn(format_args!("{name}-cert.pub is no certificate for `{name}`")),
                None => {}
            }
        }
        Ok(identities)
    }

    fn sign(&self, identity: &[u8], message: &[u8]) -> Result<Option<Signature>, Failure> {
        let is_it = |key: &PublicKey| ssh_key(key) == identity || certifies(identity, key);
        let remembered = self.known().iter().find_map(|(name, (file, found))| {
            let is_wanted = found.as_ref().is_some_and(|key| is_it(&key.public));
            (is_wanted && self.keys.folder.read(name).ok()? == *file).then(|| name.clone())
        });
        let name = match remembered {
            None => self.refresh()?.into_iter().find(|(_, key)| is_it(key)).map(|(name, _)| name),
            found => found,
        };
        name.map(|name| self.keys.sign(&name, message)).transpose()
    }

    fn source(&self) -> Vec<u8> {
        // The folder need not exist yet.
        let folder = &self.keys.folder.0;
        let whole = folder.canonicalize().or_else(|_| path::absolute(folder));
        let whole = whole.unwrap_or_else(|_| folder.clone());
        ssh_strings(&[
            whole.components().as_path().as_os_str().as_bytes(),
            self.keys.tee.as_bytes(),
        ])
    }
}
