//! The `keygen` command.

use std::path::PathBuf;

use lull_bundle::Hex;
use lull_manifest::KeyChoice;
use miette::{Result, bail};

use crate::build::user_keys::generate;
use crate::host::text;

/// The command's arguments.
#[derive(Debug, clap::Args)]
pub struct Keygen {
    /// Where to write the private key
    #[arg(value_name = "FILE", default_value = "signing-key.pem")]
    file: PathBuf,
}

impl Keygen {
    /// Writes a new key, and prints its public half.
    pub fn run(&self) -> Result<()> {
        if KeyChoice::new(&self.file) == KeyChoice::Development {
            bail!(help = "choose another name", "`development` stands for the published key");
        }
        let key = generate(&self.file)?;
        let file = text::shell_word(&self.file.to_string_lossy());
        eprintln!(
            "Wrote {file}. Keep it secret and keep a copy: the TEEs' keys depend on it.\n\
             Sign with `--signing-key {file}`, or `signing-key` in the manifest's `[boot]`.\n\
             Its public key is:"
        );
        text::print(&Hex(&key.public_key()).to_string())
    }
}
