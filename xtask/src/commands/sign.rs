//! The `sign` command, for the machine that has the key.

use std::path::PathBuf;

use lull_attestation::describe_signer;
use lull_bundle::Hex;
use miette::{Result, WrapErr, bail};

use crate::Toolchain;
use crate::build::release::{self, REFERENCE};
use crate::build::{program, secure_boot, signing};
use crate::host::files::{self, FileContext};
use crate::host::text;

/// The command's arguments.
#[derive(Debug, clap::Args)]
pub struct Sign {
    /// The bundle, which is signed in place. Its reference file goes beside it
    bundle: PathBuf,
    /// The key to sign with, or `development` [default: your own]
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
    /// Then signs it for UEFI Secure Boot, with this RSA key
    #[arg(long, value_name = "FILE", requires = "secure_boot_certificate")]
    secure_boot_key: Option<PathBuf>,
    /// That key's certificate
    #[arg(long, value_name = "FILE", requires = "secure_boot_key")]
    secure_boot_certificate: Option<PathBuf>,
}

impl Sign {
    /// Signs the bundle, and says what it has signed.
    pub fn run(&self) -> Result<()> {
        let path = &self.bundle;
        let mut bytes =
            program::read(path).map_err(|it| format!("it {it}")).cannot("sign", path)?;
        let key = signing::named_or_own(self.signing_key.as_deref())?;
        key.sign_bundle(&mut bytes).wrap_err_with(|| format!("cannot sign {path:?}"))?;
        // This finds a part that was damaged on its way here.
        let signed = lull_bundle::verify(&bytes).cannot("sign", path)?;
        if signed.file_size != bytes.len() as u64 {
            bail!(
                help = "sign what `build --unsigned` wrote",
                "{path:?} has a signature for Secure Boot, which this would break"
            );
        }
        let reference = release::reference(&signed)?;
        files::replace(path, |file| {
            files::write(file, &bytes)?;
            match self.secure_boot_key.as_ref().zip(self.secure_boot_certificate.as_ref()) {
                Some((key, certificate)) => {
                    secure_boot::sign(&Toolchain::new()?, file, key, certificate)
                }
                None => Ok(()),
            }
        })?;
        files::replace(&path.with_file_name(REFERENCE), |file| {
            files::write(file, reference.to_json())
        })?;
        text::print(&format!(
            "Signed {} for {}, and wrote {REFERENCE}.\nOwner: {}\nManifest: {}",
            signed.label.rank,
            signed.bundle.contents.board.unwrap_or("any board"),
            describe_signer(&reference.signer),
            Hex(&reference.manifest)
        ))
    }
}
