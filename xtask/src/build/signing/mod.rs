//! The keys that sign bundles and certificates.

mod file;
pub mod hsm;
pub mod passphrase;

use std::num::NonZeroU16;
use std::path::Path;

use lull_bundle::{Authority, Certificate, PublicKey, Signature, SigningKey};
use lull_manifest::{KeyChoice, Manifest};
use miette::{IntoDiagnostic, Result, bail, miette};

use crate::build::user_keys;
pub use crate::build::user_keys::generate;
use crate::host::workspace;
pub use file::encrypted;
use hsm::Hsm;

/// An owner's key, or a release key with its certificate.
#[derive(Debug)]
pub struct Signer {
    key: Key,
    certificate: Option<Certificate>,
}

#[derive(Debug)]
enum Key {
    InMemory(SigningKey),
    InHsm(Hsm),
    /// Another machine will sign.
    Elsewhere,
}

impl Key {
    fn public(&self) -> Option<PublicKey> {
        match self {
            Self::InMemory(key) => Some(key.public_key()),
            Self::InHsm(hsm) => Some(hsm.public_key),
            Self::Elsewhere => None,
        }
    }

    fn sign(&self, bytes: &[u8]) -> Result<Signature> {
        match self {
            Self::InMemory(key) => Ok(key.sign(bytes)),
            Self::InHsm(hsm) => hsm.sign(bytes).map_err(|problem| miette!("the key {problem}")),
            Self::Elsewhere => bail!("there is no key to sign with"),
        }
    }
}

impl From<SigningKey> for Signer {
    fn from(key: SigningKey) -> Self {
        Self { key: Key::InMemory(key), certificate: None }
    }
}

impl Signer {
    /// One that leaves bundles unsigned.
    pub const ELSEWHERE: Self = Self { key: Key::Elsewhere, certificate: None };

    /// The public half of the key itself.
    pub fn public_key(&self) -> PublicKey {
        self.key.public().unwrap_or_default()
    }

    fn authority(&self) -> Authority {
        self.certificate.map_or(Authority::Owner(self.public_key()), Authority::Certified)
    }

    /// What measurements and tokens call its owner.
    pub fn identity(&self) -> PublicKey {
        self.authority().identity()
    }

    /// Signs a bundle, in place of whoever has.
    pub fn sign_bundle(&self, file: &mut [u8]) -> Result<()> {
        if !matches!(self.key, Key::Elsewhere) {
            let (table, place) = lull_bundle::to_sign(file, &self.authority()).into_diagnostic()?;
            *place = self.key.sign(table)?;
        }
        Ok(())
    }

    /// Signs a statement that only the owner can make.
    pub fn vouch(&self, statement: &[u8]) -> Result<Signature> {
        if self.certificate.is_some() {
            bail!(
                help = "name the owner's key with --signing-key",
                "a release key signs only bundles"
            );
        }
        self.key.sign(&lull_bundle::statement_to_sign(statement))
    }

    /// Makes `key` a release key of this owner's.
    pub fn certify(&self, key: PublicKey, serial: NonZeroU16) -> Result<Certificate> {
        let signature = self.vouch(&Certificate::statement(&key, serial))?;
        let certificate = Certificate { owner: self.public_key(), key, serial, signature };
        if key == certificate.owner || !certificate.is_genuine() {
            bail!(help = help(), "a release key cannot be the owner's key or the development key");
        }
        Ok(certificate)
    }

    /// The key, if it is an owner's and this program has it.
    pub fn into_owners_key(self) -> Option<SigningKey> {
        match (self.key, self.certificate) {
            (Key::InMemory(key), None) => Some(key),
            _ => None,
        }
    }
}

/// The key that `flag` names, or else the manifest's, or else the user's own.
pub fn choose(flag: Option<&Path>, manifest: &Manifest) -> Result<Signer> {
    named(flag, manifest).unwrap_or_else(own)
}

/// The key that `flag` or else the manifest names, if one does.
pub fn named(flag: Option<&Path>, manifest: &Manifest) -> Option<Result<Signer>> {
    let in_manifest = || {
        let choice = manifest.boot.signing_key.as_ref()?;
        Some(load(choice).map_err(|message| choice.at.error(message, help()).into()))
    };
    flag.map(named_by_flag).or_else(in_manifest)
}

/// The key that `flag` names, or else the user's own.
pub fn named_or_own(flag: Option<&Path>) -> Result<Signer> {
    flag.map_or_else(own, named_by_flag)
}

/// The key in a file or in an HSM, or the development key.
pub fn named_by_flag(flag: &Path) -> Result<Signer> {
    if let Some(uri) = flag.to_str().filter(|flag| flag.starts_with(hsm::SCHEME)) {
        let hsm = Hsm::open(uri).map_err(|problem| miette!("the signing key {problem}"))?;
        return Ok(Signer { key: Key::InHsm(hsm), certificate: None });
    }
    load(&KeyChoice::new(flag)).map_err(|message| miette!(help = help(), "{message}"))
}

/// The user's own key, which is made on first use.
pub fn own() -> Result<Signer> {
    let key = load(&KeyChoice::File(user_keys::signing_key()?));
    key.map_err(|message| miette!(help = "put back your copy of it", "{message}"))
}

fn help() -> String {
    format!("make an Ed25519 key with `{} keygen FILE`", workspace::tool_command())
}

fn load(choice: &KeyChoice) -> Result<Signer, String> {
    match choice {
        KeyChoice::Development => Ok(SigningKey::development().into()),
        KeyChoice::File(path) => {
            file::read(path).map_err(|problem| format!("the signing key {path:?} {problem}"))
        }
    }
}
