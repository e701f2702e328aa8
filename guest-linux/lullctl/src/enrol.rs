//! The device's certificate: `lullctl enrol`, and its place in tokens.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use lull_attestation::Certificate;
use lull_client::Lull;
use lull_durable::{Locked, RenameFlags};

use crate::boot::Boot;
use crate::{Failure, attest, warn};

const FOLDER: &str = "/var/lib/lull";
const NAME: &str = "certificate.pem";
const MAX_PEM: u64 = 64 << 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// What `lull enrol` has written, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    vault: attest::Vault,
}

pub fn run(lull: &Lull, arguments: &Arguments, out: &mut impl Write) -> Result<(), Failure> {
    let block = read(&arguments.file).map_err(Failure::file("read", &arguments.file))?;
    let certificate =
        Certificate::parse(block.contents()).map_err(|it| Failure::Vm(it.to_string()))?;
    if certificate.key != arguments.vault.public_key(lull)? {
        return Err(Failure::Vm("the certificate is another device's".into()));
    }
    if !certificate.is_from(&Boot::read()?.signer) {
        return Err(Failure::Vm("the certificate is not from this device's owner".into()));
    }
    let text = pem::encode(&block);
    let stored = Locked::open(FOLDER.as_ref())
        .and_then(|folder| folder.store(NAME, text.as_bytes(), RenameFlags::empty()));
    stored.map_err(Failure::file("write to", FOLDER.as_ref()))?;
    Ok(writeln!(out, "This device is enrolled as {}.", certificate.name)?)
}

/// `token` with the device's certificate, if there is one that this user can read.
pub fn attached(token: Vec<u8>) -> Vec<u8> {
    let Ok(block) = read(&Path::new(FOLDER).join(NAME)) else { return token };
    let whole =
        Certificate::parse(block.contents()).and_then(|it| lull_attestation::attach(&token, &it));
    whole
        .inspect_err(|cause| warn(format!("the token has no certificate: {cause}")))
        .unwrap_or(token)
}

fn read(path: &Path) -> io::Result<pem::Pem> {
    let bytes = match path.to_str() {
        Some("-") => lull_text::read_from(io::stdin(), MAX_PEM),
        _ => lull_text::read(path, MAX_PEM),
    };
    let blocks = pem::parse_many(lull_text::decode(&bytes?).text).unwrap_or_default();
    let found = blocks.into_iter().find(|block| block.tag() == Certificate::LABEL);
    found.ok_or_else(|| io::Error::other("it holds no device's certificate"))
}
