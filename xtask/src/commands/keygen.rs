//! The commands `keygen` and `public-key`.

use std::path::PathBuf;

use lull_bundle::Hex;
use lull_manifest::KeyChoice;
use miette::{Result, bail, miette};

use crate::build::signing::{self, hsm, passphrase};
use crate::build::user_keys::{generate, generate_as};
use crate::host::text;

/// The arguments of `keygen`.
#[derive(Debug, clap::Args)]
pub struct Keygen {
    /// Where to write the private key, or the pkcs11: URI under which an HSM is to make it
    #[arg(value_name = "FILE", default_value = "signing-key.pem")]
    file: PathBuf,
    /// Asks for a passphrase, and encrypts the file with it
    #[arg(long)]
    passphrase: bool,
}

impl Keygen {
    /// Makes a new key, and prints its public half.
    pub fn run(&self) -> Result<()> {
        let refusal = |problem| miette!("the new key {problem}");
        if KeyChoice::new(&self.file) == KeyChoice::Development {
            bail!(help = "choose another name", "`development` stands for the published key");
        }
        if let Some(uri) = self.file.to_str().filter(|it| it.starts_with(hsm::SCHEME)) {
            let key = hsm::Hsm::generate(uri).map_err(refusal)?.public_key;
            eprintln!("The HSM has made the key. Its public key is:");
            return text::print(&Hex(&key).to_string());
        }
        let lock = |der: &[u8]| {
            let locked = signing::encrypted(der, &passphrase::new().map_err(refusal)?);
            locked.ok_or(miette!("cannot encrypt the new key"))
        };
        let key =
            if self.passphrase { generate_as(&self.file, lock) } else { generate(&self.file) }?;
        let file = text::shell_word(&self.file.to_string_lossy());
        eprintln!(
            "Wrote {file}. Keep it secret and keep a copy: the TEEs' keys depend on it.\n\
             Sign with `--signing-key {file}`, or `signing-key` in the manifest's `[boot]`.\n\
             Its public key is:"
        );
        text::print(&Hex(&key.public_key()).to_string())
    }
}

/// The arguments of `public-key`.
#[derive(Debug, clap::Args)]
pub struct PublicKey {
    /// A signing key [default: your own]
    #[arg(value_name = "FILE")]
    key: Option<PathBuf>,
}

impl PublicKey {
    /// Prints the key's public half.
    pub fn run(&self) -> Result<()> {
        text::print(&Hex(&signing::named_or_own(self.key.as_deref())?.public_key()).to_string())
    }
}
