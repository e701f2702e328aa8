//! The key that an instance's TAs are signed with. Its private half is never copied.

use std::fmt;
use std::path::{Path, PathBuf};

use lull_manifest::{KeyChoice, Located};
use miette::{Result, miette};
use rsa::pkcs1::{self, DecodeRsaPrivateKey};
use rsa::pkcs8::{DecodePrivateKey, SubjectPublicKeyInfoRef};
use rsa::traits::PublicKeyParts;
use rsa::{BigUint, RsaPrivateKey, RsaPublicKey};

use crate::build::user_keys;
use crate::host::files;

/// OP-TEE refuses signatures made with a shorter key.
const LEAST_BITS: usize = 2048;
/// What the core has room for.
pub(super) const MOST_BITS: usize = 16384;
/// Far more than any PEM key takes.
const LONGEST_FILE: u64 = 1 << 20;

/// An RSA key in a PEM file.
#[derive(Clone)]
pub(super) struct Key {
    pub path: PathBuf,
    pub public: RsaPublicKey,
    pub private: Option<RsaPrivateKey>,
    /// Whether it is the key that OP-TEE publishes with its source.
    pub is_development: bool,
}

impl Key {
    /// The key that the manifest names, or else the user's own. `source` is OP-TEE's.
    pub fn new(choice: Option<&Located<KeyChoice>>, source: &Path) -> Result<Self> {
        let Some(Located { value, at }) = choice else { return Self::users_own() };
        let key = match value {
            KeyChoice::Development => Self::read(&source.join("keys/default_ta.pem"))
                .map(|key| Self { is_development: true, ..key }),
            KeyChoice::File(path) => Self::read_unpublished(path),
        };
        let help = format!(
            "make one with `openssl genrsa -out ta-key.pem 4096`, or write \"{}\" for OP-TEE's",
            KeyChoice::DEVELOPMENT
        );
        Ok(key.map_err(|message| at.error(message, help))?)
    }

    pub fn users_own() -> Result<Self> {
        let help = "put back your copy of it, or remove it to have a new one made";
        Self::read_unpublished(&user_keys::ta_key()?).map_err(|it| miette!(help = help, "{it}"))
    }

    fn read_unpublished(path: &Path) -> Result<Self, String> {
        let key = Self::read(path)?;
        if lull_bundle::has_published_ta_key(&key.public.n().to_bytes_be()) {
            let path = path.display();
            return Err(format!("`{path}` is a key that OP-TEE publishes, so anyone can use it"));
        }
        Ok(key)
    }

    fn read(path: &Path) -> Result<Self, String> {
        // Opening a pipe would wait for ever, and make needs the file again.
        let text = path.is_file().then(|| lull_text::read_text(path, LONGEST_FILE).ok()).flatten();
        let Some((public, private)) = text.as_deref().and_then(decode) else {
            return Err(format!(
                "`{}` is not an RSA key of {LEAST_BITS} bits or more, in PEM with no passphrase",
                path.display()
            ));
        };
        Ok(Self { path: path.to_owned(), public, private, is_development: false })
    }

    /// A link to the key in a folder of the cache, whose path make can take.
    pub fn link_in(&self, folder: &Path) -> Result<PathBuf> {
        let link = folder.join("ta-key.pem");
        files::discard(&link);
        files::symlink(&self.path, &link).map(|()| link)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

/// A key from its two big-endian numbers, if OP-TEE would take it.
pub(super) fn public_key(modulus: &[u8], exponent: &[u8]) -> Option<RsaPublicKey> {
    let [modulus, exponent] = [modulus, exponent].map(BigUint::from_bytes_be);
    let is_usable = modulus.bits() >= LEAST_BITS && exponent.bits() <= u32::BITS as usize;
    RsaPublicKey::new_with_max_size(modulus, exponent, MOST_BITS).ok().filter(|_| is_usable)
}

fn decode(text: &str) -> Option<(RsaPublicKey, Option<RsaPrivateKey>)> {
    let mut blocks = pem::parse_many(text).ok()?.into_iter();
    let der = blocks.find(|block| block.tag().ends_with(" KEY"))?.into_contents();
    let private = RsaPrivateKey::from_pkcs8_der(&der).ok();
    if let Some(key) = private.or_else(|| RsaPrivateKey::from_pkcs1_der(&der).ok()) {
        return Some((public_key(&key.n().to_bytes_be(), &key.e().to_bytes_be())?, Some(key)));
    }
    let wrapped = SubjectPublicKeyInfoRef::try_from(&der[..]);
    let bare = wrapped.map_or(&der[..], |info| info.subject_public_key.raw_bytes());
    let key = pkcs1::RsaPublicKey::try_from(bare).ok()?;
    Some((public_key(key.modulus.as_bytes(), key.public_exponent.as_bytes())?, None))
}

#[cfg(test)]
mod tests {
    use rsa::pkcs1::{EncodeRsaPrivateKey, EncodeRsaPublicKey};
    use rsa::pkcs8::{EncodePrivateKey, EncodePublicKey};

    use super::*;
    use crate::host::text::pem;

    #[test]
    fn every_usual_form_of_a_key_is_read_however_it_was_saved() {
        let Key { public, private, .. } = Key::users_own().unwrap();
        let private = private.unwrap();
        for (pem, can_sign) in [
            (pem("PRIVATE KEY", private.to_pkcs8_der().unwrap().as_bytes()), true),
            (pem("RSA PRIVATE KEY", private.to_pkcs1_der().unwrap().as_bytes()), true),
            (pem("PUBLIC KEY", public.to_public_key_der().unwrap().as_bytes()), false),
            (pem("RSA PUBLIC KEY", public.to_pkcs1_der().unwrap().as_bytes()), false),
        ] {
            for saved in [format!("Our key\n{}\r\n", pem.replace('\n', "\r\n")), pem] {
                let (found, private) = decode(&saved).unwrap();
                assert_eq!((&found, private.is_some()), (&public, can_sign));
                assert!(decode(&saved[..saved.len() / 2]).is_none());
            }
        }
    }

    #[test]
    fn a_key_that_the_core_could_not_use_is_refused() {
        assert!(public_key(&[0xff; 256], &[1, 0, 1]).is_some());
        assert!(public_key(&[0xff; 255], &[1, 0, 1]).is_none());
        assert!(public_key(&[0xff; MOST_BITS / 8 + 1], &[1, 0, 1]).is_none());
        assert!(public_key(&[0xff; 256], &[1, 0, 0, 0, 1]).is_none());
    }
}
