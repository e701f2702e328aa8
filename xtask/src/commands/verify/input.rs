//! Reads what `verify` is given.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use lull_abi::{BootInfo, Kind as VmKind};
use lull_attestation::{Digest, Error, Kind, NONCE_SIZES, Pcrs, PublicKey};
use lull_bundle::{Contents, DEVELOPMENT_IDENTITY, Role};
use lull_console_protocol::text::MAX_TEXT_FILE;
use lull_keys::DEVELOPMENT_SECRET;
use lull_keystore_protocol::Approval;
use miette::{Result, miette};
use sha2::{Digest as _, Sha256};

use super::judge::{Bundle, Vm};
use crate::build::program;
use crate::emulate::vault::DeviceVault;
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
    lull_usb_channel::allowed::flag(&name).map_err(|expected| format!("expected {expected}"))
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
    let mut blocks = pem::parse_many(text).ok()?.into_iter();
    blocks.find(|block| block.tag() == "PUBLIC KEY").map(pem::Pem::into_contents)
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

/// What a device with the public key `device` should report of the bundle in `path`.
pub fn bundle(path: &Path, device: &PublicKey) -> Result<Bundle> {
    let file = files::read(path)?;
    let verified = lull_bundle::verify(&file)
        .map_err(|cause| miette!("cannot use the bundle {}: {cause}", path.display()))?;
    let linux = Vm { name: "linux".into(), kind: Kind::Linux, is_slot: false };
    let others = verified.bundle.contents.tees.iter().map(|tee| Vm {
        name: tee.name.into(),
        kind: match tee.kind {
            VmKind::Native => Kind::Tee,
            VmKind::Optee => Kind::Optee,
            VmKind::Linux => Kind::IsolatedLinux,
        },
        is_slot: tee.role == Role::PalSlot,
    });
    let vms = [linux].into_iter().chain(others).collect();
    let evident = evident_flags(&verified.bundle.contents, &verified.measurements.signer, device)?;
    let tpm = verified.bundle.contents.tees.iter().find(|tee| tee.role == Role::Tpm);
    let tpm = tpm.map(|tee| tee.name.into());
    Ok(Bundle { measurements: verified.measurements, vms, tpm, evident })
}

/// The flags that need no token's word. Whoever forges a token leaves them out of it.
fn evident_flags(contents: &Contents, signer: &PublicKey, device: &PublicKey) -> Result<u32> {
    let vault = contents.tees.iter().find(|tee| tee.role == Role::Vault);
    let published = vault.map(|tee| DeviceVault::new(&DEVELOPMENT_SECRET, signer, tee.name));
    let published = published.map(|vault| vault.public_key()).transpose()?;
    let flags = [
        (BootInfo::DEVELOPMENT_KEY, published == Some(*device)),
        (BootInfo::DEVELOPMENT_SIGNER, *signer == DEVELOPMENT_IDENTITY),
        (BootInfo::PUBLISHED_TA_KEY, contents.has_published_ta_key()),
    ];
    Ok(flags.into_iter().filter(|(_, is_so)| *is_so).map(|(flag, _)| flag).sum())
}

/// A PAL's identity: the hash of its flat image, which the file holds or is the ELF form of.
pub fn pal(path: &Path) -> Result<Digest> {
    let file = files::read(path)?;
    let image = if file.starts_with(b"\x7fELF") { program::flatten_file(path)? } else { file };
    Ok(Sha256::digest(image).into())
}
