//! `cargo xtask usb`: sets up and runs the USB channel's verifier. See docs/guides/usb-channel.md.

mod desk;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use lull_bundle::PublicKey;
use lull_usb_channel::Stored;
use miette::{Result, bail, miette};

use crate::Toolchain;
use crate::build::program;
use crate::build::signing;
use crate::build::usb_verifier::VerifierFolder;
use crate::commands::verify;
use crate::host::{files::FileContext, text};
pub use desk::{Desk, QUESTION, keystrokes};

/// The command's subcommands.
#[derive(clap::Subcommand, Debug)]
pub enum Usb {
    /// Makes a verifier's folder, and has the bundles' signer appoint it
    Init {
        /// The folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The key that signs your bundles, or `development` [default: your own]
        #[arg(long, value_name = "FILE")]
        signing_key: Option<PathBuf>,
    },
    /// Adds a device to the verifier's list
    AllowDevice {
        /// The verifier's folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// What the proxy calls the device
        name: String,
        /// Its public key: a PEM file from `lullctl public-key`, or 64 hex digits
        #[arg(long, value_name = "PUBLIC_KEY")]
        key: PathBuf,
        /// Flags that its tokens may have, such as unconfined-dma
        #[arg(long, value_name = "FLAG,...", value_delimiter = ',', value_parser = verify::flag)]
        tolerate: Vec<u32>,
    },
    /// Adds a TEE, as a bundle has it
    AllowTee {
        /// The verifier's folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The TEE's name in the manifest
        name: String,
        /// The bundle
        #[arg(long, value_name = "FILE")]
        bundle: PathBuf,
    },
    /// Adds a proxy, and prints its certificate
    Certify {
        /// The verifier's folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// What to call the proxy
        name: String,
        /// Its public key: the 64 hex digits from `keygen`, or a PEM file
        #[arg(long, value_name = "PUBLIC_KEY")]
        key: PathBuf,
    },
    /// Takes a device, a proxy or every version of a TEE off the list
    Revoke {
        /// The verifier's folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// What it is
        #[arg(value_parser = ["device", "tee", "proxy"])]
        kind: String,
        /// Its name
        name: String,
    },
    /// Runs the verifier
    Serve(lull_usb_verifier::Serve),
    /// Switches on the emulated proxy of a running `qemu`, and gives you its console and keyboard
    Desk {
        /// The proxy's folder, if several are running
        #[arg(value_name = "DIR")]
        folder: Option<PathBuf>,
    },
}

impl Usb {
    /// Runs the subcommand.
    pub fn run(&self) -> Result<()> {
        match self {
            Self::Init { folder, signing_key } => {
                let key = signing::named_or_own(signing_key.as_deref())?.into_owners_key();
                let key =
                    key.ok_or(miette!("only the owner's key, in a file, appoints a verifier"))?;
                VerifierFolder::create(folder, &key).map(drop)
            }
            Self::AllowDevice { folder, name, key, tolerate } => {
                let tolerated = tolerate.iter().fold(0, |all, flag| all | flag);
                VerifierFolder::open(folder)?.allow_device(name, public_key(key)?, tolerated)
            }
            Self::AllowTee { folder, name, bundle } => {
                let bytes = program::read(bundle).map_err(|problem| format!("it {problem}"));
                let bytes = bytes.cannot("use the bundle", bundle)?;
                let verified = lull_bundle::verify(&bytes).cannot("use the bundle", bundle)?;
                VerifierFolder::open(folder)?.allow_tee(&verified, name)
            }
            Self::Certify { folder, name, key } => {
                let certificate = VerifierFolder::open(folder)?.certify(name, public_key(key)?)?;
                text::print(certificate.to_pem().trim_end())
            }
            Self::Revoke { folder, kind, name } => VerifierFolder::open(folder)?.revoke(kind, name),
            Self::Serve(serve) => serve.run().map_err(|cause| miette!("{cause}")),
            Self::Desk { folder: Some(folder) } => Desk::open(folder)?.attend(),
            Self::Desk { folder: None } => Desk::open(&desk::find(&Toolchain::new()?)?)?.attend(),
        }
    }
}

/// The Ed25519 key that `argument` spells in hex, or else the one in that file.
fn public_key(argument: &Path) -> Result<PublicKey> {
    let key = verify::public_key(argument)?;
    if key == lull_bundle::DEVELOPMENT_IDENTITY {
        bail!("{argument:?} is no Ed25519 public key: zeros stand for the development key");
    }
    Ok(key)
}
