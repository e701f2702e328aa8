//! The commands by which an owner vouches for a key: `certify` and `enrol`.

use std::num::NonZeroU16;
use std::path::PathBuf;

use lull_attestation::Certificate;
use miette::Result;

use super::verify::public_key;
use crate::build::signing;
use crate::host::text;

/// The arguments of `certify`.
#[derive(Debug, clap::Args)]
pub struct Certify {
    /// The release key's public half: a PEM file, or 64 hex digits
    #[arg(value_name = "PUBLIC_KEY")]
    key: PathBuf,
    /// A number from 1 to 65535, higher than that of each key that it is to revoke
    #[arg(long, value_name = "N")]
    serial: NonZeroU16,
    /// The owner's key [default: your own]
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
}

impl Certify {
    /// Prints the certificate.
    pub fn run(&self) -> Result<()> {
        let key = public_key(&self.key)?;
        let certificate =
            signing::named_or_own(self.signing_key.as_deref())?.certify(key, self.serial)?;
        text::print(text::pem(lull_bundle::Certificate::LABEL, &certificate.to_bytes()).trim_end())
    }
}

/// The arguments of `enrol`.
#[derive(Debug, clap::Args)]
pub struct Enrol {
    /// The device's key: a PEM file from `lullctl public-key`, or 64 hex digits
    #[arg(value_name = "PUBLIC_KEY")]
    key: PathBuf,
    /// What verifiers are to call the device, such as its serial number
    #[arg(long, value_parser = name)]
    name: String,
    /// The owner's key [default: your own]
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
}

impl Enrol {
    /// Prints the certificate.
    pub fn run(&self) -> Result<()> {
        let (key, name) = (public_key(&self.key)?, &self.name);
        let owner = signing::named_or_own(self.signing_key.as_deref())?;
        let signature = owner.vouch(&Certificate::statement(&key, name))?;
        let bytes = Certificate { key, name, signature }.to_bytes();
        text::print(text::pem(Certificate::LABEL, &bytes).trim_end())
    }
}

fn name(text: &str) -> Result<String, &'static str> {
    Certificate::is_name(text).then(|| text.into()).ok_or("use 1 to 64 of A-Z a-z 0-9 . _ - : @")
}
