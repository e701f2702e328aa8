//! A key's file. It holds a private key or an HSM's URI, and perhaps the key's certificate.

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use lull_bundle::{Certificate, SigningKey};
use pkcs8::{EncryptedPrivateKeyInfo, PrivateKeyInfo, pkcs5::pbes2};

use super::hsm::{self, Hsm};
use super::{Key, Signer, passphrase};
use crate::build::user_keys::LABEL;
use crate::host::text;

/// Far more than any PEM key takes.
const LONGEST_FILE: u64 = 1 << 16;
const ENCRYPTED: &str = "ENCRYPTED PRIVATE KEY";
/// What OWASP asks of PBKDF2 with SHA-256.
const ITERATIONS: u32 = 600_000;

/// An error continues the sentence "the key ...", and never quotes the file.
pub(super) fn read(path: &Path) -> Result<Signer, String> {
    let signer = match lull_text::read(path, LONGEST_FILE) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Err("does not exist".into()),
        Err(cause) => return Err(format!("cannot be read: {cause}")),
        Ok(bytes) => parse(&bytes, || passphrase::of(&format!("{path:?}")))?,
    };
    let is_open = path.metadata().is_ok_and(|found| found.permissions().mode() & 0o077 != 0);
    if is_open && matches!(signer.key, Key::InMemory(_)) {
        eprintln!("warning: other users have access to {path:?}; give it mode 0600");
    }
    Ok(signer)
}

fn parse(bytes: &[u8], ask: impl FnOnce() -> Result<String, String>) -> Result<Signer, String> {
    const NOT_ED25519: &str = "is not an Ed25519 key";
    let text = lull_text::decode(bytes).text;
    let blocks = pem::parse_many(&text).map_err(|_| "is damaged")?;
    // A key that is certified again gets another block at its end.
    let block = |label| blocks.iter().rfind(|block| block.tag() == label).map(pem::Pem::contents);
    let in_memory = |der| SigningKey::from_pkcs8(der).map(Key::InMemory);
    let key = if let Some(der) = block(LABEL) {
        in_memory(der).ok_or(NOT_ED25519)?
    } else if let Some(der) = block(ENCRYPTED) {
        let locked = EncryptedPrivateKeyInfo::try_from(der)
            .map_err(|_| "has a cipher other than AES, or is damaged")?;
        let der = locked.decrypt(ask()?).map_err(|_| "does not open with that passphrase")?;
        Key::InMemory(SigningKey::from_pkcs8(der.as_bytes()).ok_or(NOT_ED25519)?)
    } else if let Some(uri) = text.lines().map(str::trim).find(|it| it.starts_with(hsm::SCHEME)) {
        Key::InHsm(Hsm::open(uri)?)
    } else {
        let others = [
            ("OPENSSH PRIVATE KEY", "is in OpenSSH's format, not PKCS#8"),
            ("BEGIN PRIVATE KEY", "is cut short"),
            ("PRIVATE KEY", NOT_ED25519),
            ("PUBLIC KEY", "is a public key, and signing takes the private one"),
            ("", if bytes.is_empty() { "is empty" } else { "is not a private key in PEM" }),
        ];
        let problem = others.iter().find(|(label, _)| text.contains(label));
        in_memory(bytes).ok_or(problem.map_or("", |(_, problem)| problem))?
    };
    // Without its certificate, a release key would sign as an owner of its own.
    let certificate = text.contains(Certificate::LABEL).then(|| {
        let found = block(Certificate::LABEL).and_then(Certificate::parse);
        found.ok_or("has a certificate that is damaged")
    });
    match certificate.transpose()? {
        Some(it) if Some(it.key) != key.public() => Err("has another key's certificate".into()),
        certificate => Ok(Signer { key, certificate }),
    }
}

/// The PEM file of the private key `der`, under `passphrase`.
pub fn encrypted(der: &[u8], passphrase: &str) -> Option<String> {
    let [mut salt, mut start] = [[0; 16]; 2];
    getrandom::fill(&mut salt).and_then(|()| getrandom::fill(&mut start)).ok()?;
    let scheme = pbes2::Parameters::pbkdf2_sha256_aes256cbc(ITERATIONS, &salt, &start).ok()?;
    let locked =
        PrivateKeyInfo::try_from(der).ok()?.encrypt_with_params(scheme, passphrase).ok()?;
    Some(text::pem(ENCRYPTED, locked.as_bytes()))
}

#[cfg(test)]
mod tests {
    use lull_bundle::Hex;

    use super::*;
    use crate::build::user_keys::{PKCS8_PREFIX, generate};
    use crate::host::files;
    use crate::host::text::pem;

    fn parse(bytes: &[u8]) -> Result<Signer, String> {
        super::parse(bytes, || Ok("correct horse".into()))
    }

    #[test]
    fn a_key_opens_with_its_passphrase_alone() {
        let der = [&PKCS8_PREFIX[..], &[7; 32]].concat();
        let text = encrypted(&der, "correct horse").unwrap();
        assert_eq!(parse(text.as_bytes()).unwrap().identity(), parse(&der).unwrap().identity());
        let refusal = super::parse(text.as_bytes(), || Ok("wrong".into())).unwrap_err();
        assert!(refusal.contains("passphrase"), "{refusal}");
    }

    #[test]
    fn a_release_key_signs_as_its_owner_or_not_at_all() {
        let [owner, release, other] =
            [1, 2, 3].map(|seed| pem(LABEL, &[&PKCS8_PREFIX[..], &[seed; 32]].concat()));
        let [owner, key] = [&owner, &release].map(|text| parse(text.as_bytes()).unwrap());
        let certificate = owner.certify(key.identity(), 1.try_into().unwrap()).unwrap();
        let certificate = pem(Certificate::LABEL, &certificate.to_bytes());
        let with =
            |key: &str, rest: &str| parse(format!("{key}{rest}").replace('\n', "\r\n").as_bytes());
        let certified = with(&release, &certificate).unwrap();
        assert_eq!(certified.identity(), owner.identity());
        assert!(certified.vouch(b"a statement").is_err());
        assert!(with(&other, &certificate).unwrap_err().contains("another key's"));
        assert!(with(&release, &certificate[..80]).unwrap_err().contains("damaged"));
    }

    #[test]
    fn a_new_key_is_private_reads_back_and_replaces_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("key.pem");
        let key = generate(&path).unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert!(generate(&path).unwrap_err().to_string().contains("exists"));
        assert_eq!(read(&path).unwrap().identity(), key.public_key());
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
                Hex(&parse(&bytes).unwrap().identity()).to_string(),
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
            (pem("ENCRYPTED PRIVATE KEY", b"key"), "damaged"),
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
