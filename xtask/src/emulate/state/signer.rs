//! The signer that a folder's data belongs to. Under any other, every TEE has another key.

use lull_bundle::{DEVELOPMENT_IDENTITY, Hex, PublicKey};
use lull_manifest::{KeyChoice, Manifest};
use miette::{Result, bail};

use super::traces::{self, Traces};
use super::{State, marker};
use crate::host::files;

pub(super) const NAME: &str = "signer";
const SIZE_LIMIT: usize = 256;

impl State {
    /// Whether the folder's data needs the development key.
    pub fn has_development_signer(&self, manifest: &Manifest) -> Result<bool> {
        Ok(match self.recorded_signer()? {
            Some(signer) => signer == DEVELOPMENT_IDENTITY,
            // That key signed when the folder was made, unless its user named another.
            None if self.version < marker::VERSION => {
                traces::of(self, &DEVELOPMENT_IDENTITY, manifest)? != Traces::OnlyOthers
            }
            None => false,
        })
    }

    /// Refuses a system that could not open the folder's data.
    pub fn check_signer(&self, signer: &PublicKey, manifest: &Manifest) -> Result<()> {
        let (folder, file) = (&self.folder.path, self.folder.file(NAME));
        let new_folder = "or give --state a new folder";
        let (owner, way_out) = match self.recorded_signer()? {
            Some(recorded) if recorded == *signer => return Ok(()),
            Some(DEVELOPMENT_IDENTITY) => (
                describe(&DEVELOPMENT_IDENTITY),
                format!("sign with `--signing-key development`, {new_folder}"),
            ),
            Some(recorded) => {
                (describe(&recorded), format!("name that key with --signing-key, {new_folder}"))
            }
            None if traces::of(self, signer, manifest)? != Traces::OnlyOthers => return Ok(()),
            None => (
                "another signer".into(),
                format!(
                    "name that signer's key, or `development`, with --signing-key, {new_folder}; \
                     if only the VMs' names have changed, put the line `{}` in {file:?}",
                    line(signer)
                ),
            ),
        };
        bail!(
            help = way_out,
            "the data in {folder:?} belongs to {owner}, and would not open under {}",
            describe(signer)
        );
    }

    /// Binds the folder to a signer that has passed [`Self::check_signer`].
    pub fn record_signer(&self, signer: &PublicKey, manifest: &Manifest) -> Result<()> {
        let is_older = self.version < marker::VERSION;
        if !self.folder.has(NAME)? {
            // An older folder may hold data that leaves no trace. A guess would shut its signer out.
            if is_older && traces::of(self, signer, manifest)? != Traces::Own {
                return Ok(());
            }
            self.folder.create(NAME, |file| files::write(file, line(signer) + "\n"))?;
        }
        if is_older { marker::write(&self.folder, marker::VERSION) } else { Ok(()) }
    }

    fn recorded_signer(&self) -> Result<Option<PublicKey>> {
        if !self.folder.has(NAME)? {
            return Ok(None);
        }
        let bytes = self.folder.read_start(NAME, SIZE_LIMIT)?;
        let text = lull_text::decode(&bytes).text;
        let mut signer = DEVELOPMENT_IDENTITY;
        let text = text.trim();
        if text != KeyChoice::DEVELOPMENT && hex::decode_to_slice(text, &mut signer).is_err() {
            bail!(
                help = "put in it `development`, or the signer's public key as `check` prints it",
                "{:?} is damaged: it names no signer",
                self.folder.file(NAME)
            );
        }
        Ok(Some(signer))
    }
}

fn line(signer: &PublicKey) -> String {
    match signer {
        &DEVELOPMENT_IDENTITY => KeyChoice::DEVELOPMENT.into(),
        key => Hex(key).to_string(),
    }
}

fn describe(signer: &PublicKey) -> String {
    match signer {
        &DEVELOPMENT_IDENTITY => "the development key".into(),
        key => format!("the signer {}", Hex(key)),
    }
}
