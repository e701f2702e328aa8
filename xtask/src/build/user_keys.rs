//! The keys that sign a user's bundles and TAs when no other is named.

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};

use lull_bundle::SigningKey;
use miette::{Result, bail, miette};
use rsa::RsaPrivateKey;
use rsa::pkcs8::EncodePrivateKey;
use rsa::rand_core::OsRng;

use crate::host::files::{self, FileContext};
use crate::host::text;

const SIGNING_KEY: &str = "signing-key.pem";
const TA_KEY: &str = "ta-key.pem";
const TA_KEY_BITS: usize = 3072;
/// PKCS#8 up to an Ed25519 key's 32 bytes, in the form that OpenSSL writes (RFC 8410).
pub(crate) const PKCS8_PREFIX: [u8; 16] =
    [0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20];
pub(crate) const LABEL: &str = "PRIVATE KEY";

/// Where the tool keeps what cannot be made again. Creates nothing.
pub fn folder() -> Result<PathBuf> {
    if cfg!(test) {
        return Ok(folder_for_tests().join("lull"));
    }
    // XDG's specification has a relative path ignored: keys must not depend on where the tool runs.
    let setting = |name| Some(PathBuf::from(env::var_os(name)?)).filter(|path| path.is_absolute());
    let data = setting("XDG_DATA_HOME").or_else(|| Some(setting("HOME")?.join(".local/share")));
    let help = "set XDG_DATA_HOME to a folder's absolute path";
    Ok(data.ok_or_else(|| miette!(help = help, "HOME is not set"))?.join("lull"))
}

/// What the running test program uses as `XDG_DATA_HOME`. It is in Cargo's target folder.
pub fn folder_for_tests() -> PathBuf {
    env::current_exe().expect("Linux knows a program's file").with_file_name("test-data")
}

/// The file of the user's Ed25519 key, which signs bundles.
pub fn signing_key() -> Result<PathBuf> {
    provide(SIGNING_KEY)
}

/// The file of the user's RSA key, which signs TAs.
pub fn ta_key() -> Result<PathBuf> {
    provide(TA_KEY)
}

fn provide(name: &str) -> Result<PathBuf> {
    let folder = folder()?;
    if let Some(notice) = complete(&folder)? {
        eprintln!("{notice}");
    }
    Ok(folder.join(name))
}

/// Whether `folder` has both keys.
pub fn are_in(folder: &Path) -> bool {
    !lacks(folder, SIGNING_KEY) && !lacks(folder, TA_KEY)
}

/// A link to a disk that is not plugged in is no reason for a new key.
fn lacks(folder: &Path, name: &str) -> bool {
    folder.join(name).symlink_metadata().is_err()
}

/// Makes the keys that `folder` lacks, and returns what to tell the user if it made any.
fn complete(folder: &Path) -> Result<Option<String>> {
    if are_in(folder) {
        return Ok(None);
    }
    files::create_private_folder(folder)?;
    let _lock = File::open(folder).and_then(|it| it.lock().map(|()| it)).cannot("lock", folder)?;
    let mut made = Vec::new();
    // The slow one is first, so that an interrupted run leaves no key of which the user is not told.
    if lacks(folder, TA_KEY) {
        generate_ta_key(&folder.join(TA_KEY))?;
        made.push(format!("  {:?} signs your TAs", folder.join(TA_KEY)));
    }
    if lacks(folder, SIGNING_KEY) {
        generate(&folder.join(SIGNING_KEY))?;
        made.push(format!("  {:?} signs your systems", folder.join(SIGNING_KEY)));
    }
    let advice = "Back them up and keep them secret. What a device stores opens only under the \
        signing key that it was stored with.";
    Ok((!made.is_empty()).then(|| format!("Made your keys:\n{}\n{advice}", made.join("\n"))))
}

/// Makes a key in a new file, which appears whole or not at all and only its owner can read.
pub fn generate(path: &Path) -> Result<SigningKey> {
    generate_as(path, |der| Ok(text::pem(LABEL, der)))
}

/// The same, with what `encode` makes of its PKCS#8 in that file.
pub fn generate_as(
    path: &Path,
    encode: impl FnOnce(&[u8]) -> Result<String>,
) -> Result<SigningKey> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).cannot("get random bytes for", path)?;
    if !files::create_private(path, encode(&[&PKCS8_PREFIX[..], &seed].concat())?)? {
        bail!(
            help = "name a new file; a key that is lost takes the TEEs' data with it",
            "{path:?} exists, and a key never replaces a file"
        );
    }
    Ok(SigningKey::from_seed(&seed))
}

fn generate_ta_key(path: &Path) -> Result<()> {
    let key = RsaPrivateKey::new(&mut OsRng, TA_KEY_BITS).cannot("make", path)?;
    let der = key.to_pkcs8_der().cannot("write", path)?;
    files::create_private(path, text::pem(LABEL, der.as_bytes())).map(drop)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::thread;

    use super::*;

    #[test]
    fn runs_that_start_together_make_one_private_pair_and_say_so_once() {
        let parent = tempfile::tempdir().unwrap();
        let folder = &parent.path().join("share/lull");
        let notices: Vec<_> = thread::scope(|scope| {
            let runs = [(); 3].map(|()| scope.spawn(|| complete(folder).unwrap()));
            runs.into_iter().filter_map(|run| run.join().unwrap()).collect()
        });
        let [notice] = &notices[..] else { panic!("{notices:?}") };
        assert!(notice.contains("Back them up"), "{notice}");

        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        let keys = [SIGNING_KEY, TA_KEY].map(|name| folder.join(name));
        assert_eq!((mode(folder), &files::list(folder)[..]), (0o700, &keys[..]));
        for key in &keys {
            assert_eq!(mode(key), 0o600);
            assert!(notice.contains(key.to_str().unwrap()), "{notice}");
        }
    }

    #[test]
    fn a_key_that_is_damaged_or_out_of_reach_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let [signing, ta] = [SIGNING_KEY, TA_KEY].map(|name| folder.path().join(name));
        files::symlink("/media/unplugged/key.pem", &signing).unwrap();
        files::write(&ta, "").unwrap();
        assert_eq!(complete(folder.path()).unwrap(), None);
        assert!(signing.is_symlink() && files::size(&ta).unwrap() == 0);
    }
}
