//! The keys that sign bundles.

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use lull_bundle::SigningKey;
use lull_manifest::{KeyChoice, Manifest};
use miette::{Result, miette};

pub use crate::build::user_keys::generate;
use crate::build::user_keys::{self, LABEL};
use crate::host::workspace;

/// Far more than any PEM key takes.
const LONGEST_FILE: u64 = 1 << 16;

/// The key that `flag` names, or else the manifest's, or else the user's own.
pub fn choose(flag: Option<&Path>, manifest: &Manifest) -> Result<SigningKey> {
    named(flag, manifest).unwrap_or_else(own)
}

/// The key that `flag` or else the manifest names, if one does.
pub fn named(flag: Option<&Path>, manifest: &Manifest) -> Option<Result<SigningKey>> {
    let in_manifest = || {
        let choice = manifest.boot.signing_key.as_ref()?;
        Some(load(choice).map_err(|message| choice.at.error(message, help()).into()))
    };
    flag.map(named_by_flag).or_else(in_manifest)
}

/// The key in a file, or the development key.
pub fn named_by_flag(flag: &Path) -> Result<SigningKey> {
    load(&KeyChoice::new(flag)).map_err(|message| miette!(help = help(), "{message}"))
}

/// The user's own key, which is made on first use.
pub fn own() -> Result<SigningKey> {
    let key = load(&KeyChoice::File(user_keys::signing_key()?));
    key.map_err(|message| miette!(help = "put back your copy of it", "{message}"))
}

fn help() -> String {
    format!("make an Ed25519 key with `{} keygen FILE`", workspace::tool_command())
}

fn load(choice: &KeyChoice) -> Result<SigningKey, String> {
    match choice {
        KeyChoice::Development => Ok(SigningKey::development()),
        KeyChoice::File(path) => {
            read(path).map_err(|problem| format!("the signing key {path:?} {problem}"))
        }
    }
}

/// An error continues the sentence "the key ...", and never quotes the file.
fn read(path: &Path) -> Result<SigningKey, String> {
    let key = match lull_text::read(path, LONGEST_FILE) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Err("does not exist".into()),
        Err(cause) => return Err(format!("cannot be read: {cause}")),
        Ok(bytes) => parse(&bytes)?,
    };
    if path.metadata().is_ok_and(|found| found.permissions().mode() & 0o077 != 0) {
        eprintln!("warning: other users have access to {path:?}; give it mode 0600");
    }
    Ok(key)
}

fn parse(bytes: &[u8]) -> Result<SigningKey, &'static str> {
    let text = lull_text::decode(bytes).text;
    let blocks = pem::parse_many(&text).map_err(|_| "is damaged")?;
    if let Some(block) = blocks.iter().find(|block| block.tag() == LABEL) {
        return SigningKey::from_pkcs8(block.contents()).ok_or("is not an Ed25519 key");
    }
    let others = [
        ("ENCRYPTED", "has a passphrase; `openssl pkey` can write it without"),
        ("OPENSSH PRIVATE KEY", "is in OpenSSH's format, not PKCS#8"),
        ("BEGIN PRIVATE KEY", "is cut short"),
        ("PRIVATE KEY", "is not an Ed25519 key"),
        ("PUBLIC KEY", "is a public key, and signing takes the private one"),
        ("", if bytes.is_empty() { "is empty" } else { "is not a private key in PEM" }),
    ];
    let problem = others.iter().find(|(label, _)| text.contains(label));
    SigningKey::from_pkcs8(bytes).ok_or(problem.map_or("", |(_, problem)| problem))
}

#[cfg(test)]
mod tests {
    use lull_bundle::Hex;

    use super::*;
    use crate::build::user_keys::PKCS8_PREFIX;
    use crate::host::files;
    use crate::host::text::pem;

    #[test]
    fn a_new_key_is_private_reads_back_and_replaces_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("key.pem");
        let key = generate(&path).unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert!(generate(&path).unwrap_err().to_string().contains("exists"));
        assert_eq!(read(&path).unwrap().public_key(), key.public_key());
        assert_eq!(files::list(folder.path()), [path]);
        assert_ne!(generate(&folder.path().join("other")).unwrap().public_key(), key.public_key());
    }

    /// OpenSSL gives this public key for a private key of 32 sevens.
    #[test]
    fn openssls_form_reads_however_it_was_saved() {
        let der = [&PKCS8_PREFIX[..], &[7; 32]].concat();
        let text = pem("PRIVATE KEY", &der);
        let forms = [text.replace('\n', "\r\n"), format!("\u{feff}Our key\n{text}\n\n"), text];
        let wide = forms[1].encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in forms.map(String::into_bytes).into_iter().chain([der, wide]) {
            assert_eq!(
                Hex(&parse(&bytes).unwrap().public_key()).to_string(),
                "ea4a6c63e29c520abef5507b132ec5f9954776aebebe7b92421eea691446d22c"
            );
        }
    }

    #[test]
    fn each_wrong_file_is_told_apart() {
        let mut x25519 = [&PKCS8_PREFIX[..], &[7; 32]].concat();
        x25519[11] = 0x6e;
        for (file, problem) in [
            (String::new(), "is empty"),
            ("hello".into(), "not a private key"),
            (pem("PUBLIC KEY", b"key"), "is a public key"),
            (pem("ENCRYPTED PRIVATE KEY", b"key"), "passphrase"),
            (pem("OPENSSH PRIVATE KEY", b"key"), "OpenSSH"),
            (pem("RSA PRIVATE KEY", b"key"), "not an Ed25519"),
            (pem("PRIVATE KEY", &x25519), "not an Ed25519"),
            (pem(LABEL, b"key")[..32].into(), "cut short"),
            (pem(LABEL, b"key").replace("a2V5", "!"), "damaged"),
        ] {
            let found = parse(file.as_bytes()).unwrap_err();
            assert!(found.contains(problem), "{file}: {found}");
        }
        assert_eq!(read("/no/such/key".as_ref()).unwrap_err(), "does not exist");
        assert!(read("/".as_ref()).unwrap_err().contains("directory"));
    }
}
