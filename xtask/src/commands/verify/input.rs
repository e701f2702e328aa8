//! Reads what `verify` is given.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use lull_attestation::{
    Certificate, Digest, Error, FLAGS, NONCE_SIZES, Pcrs, PublicKey, Reference,
};
use lull_bundle::DEVELOPMENT_IDENTITY;
use lull_console_protocol::text::MAX_TEXT_FILE;
use lull_keystore_protocol::Approval;
use lull_manifest::KeyChoice;
use miette::{Result, miette};
use sha2::{Digest as _, Sha256};

use crate::build::{program, release};
use crate::host::files::{self, FileContext};

/// Under this name, clap takes it for one value and not for a list.
pub type Bytes = Vec<u8>;

const MAX_PEM: u64 = 64 << 10;

pub fn nonce(text: &str) -> Result<Bytes, String> {
    let nonce = crate::host::text::parse_hex(text)?;
    if !NONCE_SIZES.contains(&nonce.len()) {
        return Err(Error::NonceSize(nonce.len()).to_string());
    }
    Ok(nonce)
}

pub fn pcr(text: &str) -> Result<(usize, Digest), String> {
    let parse = || {
        let (index, value) = text.split_once('=')?;
        let index = index.parse().ok().filter(|index| *index < Pcrs::default().len())?;
        Some((index, crate::host::text::parse_hex(value).ok()?.try_into().ok()?))
    };
    parse().ok_or_else(|| "expected a number from 0 to 7, `=`, and 64 hex digits".into())
}

/// A token's flag, by the name that `--tolerate` takes.
pub fn flag(name: &str) -> Result<u32, String> {
    let name = name.trim().to_lowercase();
    let found = FLAGS.into_iter().find(|flag| flag.word == name).map(|flag| flag.bit);
    found.ok_or_else(|| format!("expected one of {}", FLAGS.map(|flag| flag.word).join(", ")))
}

pub fn approval(text: &str) -> Result<Approval, String> {
    let mut all = [Approval::None, Approval::Confirm, Approval::Pin].into_iter();
    all.find(|approval| approval.word() == text).ok_or_else(|| "expected `confirm` or `pin`".into())
}

/// The text of a prompt, from a file.
pub fn text(path: &Path) -> Result<String> {
    text_of(path, MAX_TEXT_FILE as u64)
}

/// The text of a file, or of standard input for `-`.
fn text_of(path: &Path, limit: u64) -> Result<String> {
    let bytes = match path.to_str() {
        Some("-") => lull_text::read_from(io::stdin(), limit),
        _ => lull_text::read(path, limit),
    };
    Ok(lull_text::decode(&bytes.cannot("read", path)?).text)
}

/// The start of a file, or of standard input for `-`.
pub fn read_at_most(path: &Path, limit: usize) -> Result<Bytes> {
    let input: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path).cannot("read", path)?),
    };
    let mut bytes = Vec::new();
    input.take(limit as u64).read_to_end(&mut bytes).cannot("read", path)?;
    Ok(bytes)
}

/// The `SubjectPublicKeyInfo` in a PEM file.
pub fn pem(path: &Path) -> Result<Bytes> {
    der_in(&text_of(path, MAX_PEM)?).ok_or_else(|| {
        miette!(
            help = "`lullctl key public NAME --format pem` prints one",
            "{} holds no public key in PEM form",
            path.display()
        )
    })
}

fn der_in(text: &str) -> Option<Bytes> {
    block_in(text, "PUBLIC KEY")
}

fn block_in(text: &str, label: &str) -> Option<Bytes> {
    let mut blocks = pem::parse_many(text).ok()?.into_iter();
    blocks.find(|block| block.tag() == label).map(pem::Pem::into_contents)
}

/// The key that `argument` spells in hex, or else the one in that file.
pub fn public_key(argument: &Path) -> Result<PublicKey> {
    let from_hex = |text: &str| crate::host::text::parse_hex(text).ok()?.try_into().ok();
    let from_pem = |text: &str| {
        let der = der_in(text)?;
        let key = *der.last_chunk()?;
        (lull_keystore_protocol::PublicKey::Ed25519(key).to_der() == der).then_some(key)
    };
    if let Some(key) = argument.to_str().and_then(from_hex) {
        return Ok(key);
    }
    let text = text_of(argument, MAX_PEM)?;
    from_pem(&text).or_else(|| from_hex(&text)).ok_or_else(|| {
        miette!(
            help = "`lullctl public-key` prints a device's, and `cargo xtask keygen` that of a new key",
            "{} holds no Ed25519 public key, in PEM form or in hex",
            argument.display()
        )
    })
}

/// An owner, as a token names it.
pub fn owner(argument: &Path) -> Result<PublicKey> {
    match KeyChoice::new(argument) {
        KeyChoice::Development => Ok(DEVELOPMENT_IDENTITY),
        KeyChoice::File(_) => public_key(argument).map(lull_bundle::identity),
    }
}

/// What a device should report of the bundle in `path`.
pub fn bundle(path: &Path) -> Result<Reference> {
    let file = files::read(path)?;
    let verified = lull_bundle::verify(&file)
        .map_err(|cause| miette!("cannot use the bundle {}: {cause}", path.display()))?;
    release::reference(&verified)
}

pub fn reference(path: &Path) -> Result<Reference> {
    Reference::from_json(&text_of(path, MAX_PEM)?).map_err(|cause| {
        miette!(help = "`build` and `sign` write one", "{path:?} is no reference file: {cause}")
    })
}

/// The bytes of a device's certificate.
pub fn certificate(path: &Path) -> Result<Bytes> {
    let found = block_in(&text_of(path, MAX_PEM)?, Certificate::LABEL);
    found.ok_or_else(|| {
        miette!(help = "`enrol` prints one", "{path:?} holds no device's certificate")
    })
}

/// A PAL's identity: the hash of its flat image, which the file holds or is the ELF form of.
pub fn pal(path: &Path) -> Result<Digest> {
    let file = files::read(path)?;
    let image = if file.starts_with(b"\x7fELF") { program::flatten_file(path)? } else { file };
    Ok(Sha256::digest(image).into())
}
