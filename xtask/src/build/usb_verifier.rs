//! Makes and edits a verifier's folder.

use std::fs::File;
use std::path::{Path, PathBuf};

use lull_abi::Kind;
use lull_attestation::System;
use lull_bundle::{PublicKey, Role, SigningKey, Verified};
use lull_usb_channel::allowed::{Entry, HEADING};
use lull_usb_channel::{Appointment, Certificate, NAME_RULE, Stored, files as read, is_name};
use lull_usb_verifier::{ALLOWED, APPOINTMENT, KEY};
use miette::{IntoDiagnostic, Result, bail, miette};

use crate::build::signing;
use crate::host::files::{self, FileContext};
use crate::host::workspace;

/// A verifier's key, appointment and list. Nobody else edits them while this lasts.
pub struct VerifierFolder {
    path: PathBuf,
    /// The folder itself, locked.
    _lock: File,
}

impl VerifierFolder {
    /// Has `signer` appoint the verifier in `path`, which is made if need be. One that exists keeps
    /// its key and its list.
    pub fn create(path: &Path, signer: &SigningKey) -> Result<Self> {
        files::create_private_folder(path)?;
        let folder = Self::lock(path)?;
        // What this release cannot read may be a newer one's, and stays as it is.
        if path.join(ALLOWED).exists() {
            read::allowed(&path.join(ALLOWED)).into_diagnostic()?;
        }
        if path.join(APPOINTMENT).exists() {
            let help = "use the release that wrote it, or move it away to get a new one";
            let old = read::stored::<Appointment>(&path.join(APPOINTMENT));
            old.map_err(|cause| miette!(help = help, "{cause}"))?;
        }
        let key = match path.join(KEY) {
            file if file.exists() => read::key(&file).into_diagnostic()?,
            file => signing::generate(&file)?,
        };
        folder.write(APPOINTMENT, &Appointment::new(signer, key.public_key()).to_pem())?;
        if !path.join(ALLOWED).exists() {
            folder.write(ALLOWED, &format!("{HEADING}\n"))?;
        }
        Ok(folder)
    }

    /// The one in `path`.
    pub fn open(path: &Path) -> Result<Self> {
        if !path.join(ALLOWED).exists() {
            bail!(
                help = format!("make one with `{} usb init DIR`", workspace::tool_command()),
                "{path:?} is not a verifier's folder: it has no {ALLOWED}"
            );
        }
        Self::lock(path)
    }

    fn lock(path: &Path) -> Result<Self> {
        let lock = File::open(path).and_then(|folder| folder.lock().map(|()| folder));
        Ok(Self { _lock: lock.cannot("lock", path)?, path: path.to_owned() })
    }

    /// Lists a device, in place of any other of that name.
    pub fn allow_device(&self, name: &str, key: PublicKey, tolerated: u32) -> Result<()> {
        self.replace(Entry::Device { name: checked(name)?, key, tolerated })
    }

    /// Lists the TEE `name` as `bundle` has it, beside its other versions.
    pub fn allow_tee(&self, bundle: &Verified, name: &str) -> Result<()> {
        let found = &bundle.measurements;
        let tees = bundle.bundle.contents.tees.iter().zip(&found.vms[1..]);
        let native = tees.filter(|(tee, _)| tee.kind == Kind::Native && tee.role == Role::Ordinary);
        let Some((_, &measurement)) = native.clone().find(|(tee, _)| tee.name == name) else {
            let names: Vec<_> = native.map(|(tee, _)| tee.name).collect();
            bail!(
                help = format!("choose from: {}", names.join(", ")),
                "the bundle has no native TEE called {name:?}"
            );
        };
        let system = System {
            signer: found.signer,
            security_version: found.security_version,
            hypervisor: found.hypervisor,
            manifest: found.manifest,
            flags: 0,
        };
        let entry = Entry::Tee { name: name.into(), system, measurement };
        self.edit(|old| *old == entry, Some(&entry)).map(drop)
    }

    /// Lists a proxy, in place of any other of that name, and returns its certificate.
    pub fn certify(&self, name: &str, key: PublicKey) -> Result<Certificate> {
        let verifier = read::key(&self.path.join(KEY)).into_diagnostic()?;
        let appointment: Appointment =
            read::stored(&self.path.join(APPOINTMENT)).into_diagnostic()?;
        if appointment.verifier != verifier.public_key() {
            bail!(
                help = "run `usb init` on it again",
                "{:?} has another key's appointment",
                self.path
            );
        }
        self.replace(Entry::Proxy { name: checked(name)?, key })?;
        Ok(Certificate::new(&verifier, appointment, name, key))
    }

    /// Takes each `kind` of entry called `name` off the list.
    pub fn revoke(&self, kind: &str, name: &str) -> Result<()> {
        if self.edit(|old| old.kind_and_name() == (kind, name), None)? == 0 {
            bail!("{:?} lists no {kind} called {name:?}", self.path.join(ALLOWED));
        }
        Ok(())
    }

    fn replace(&self, entry: Entry) -> Result<()> {
        self.edit(|old| old.kind_and_name() == entry.kind_and_name(), Some(&entry)).map(drop)
    }

    /// Keeps all other lines and comments. Returns how many lines went.
    fn edit(&self, goes: impl Fn(&Entry) -> bool, added: Option<&Entry>) -> Result<usize> {
        let file = self.path.join(ALLOWED);
        read::allowed(&file).into_diagnostic()?;
        let old = read::text(&file).into_diagnostic()?;
        let (gone, kept): (Vec<_>, Vec<_>) =
            old.lines().partition(|line| Entry::parse(line).is_ok_and(|entry| goes(&entry)));
        let lines = kept.into_iter().map(String::from).chain(added.map(Entry::to_string));
        let new: String = lines.map(|line| line + "\n").collect();
        if new.len() as u64 > read::MAX_FILE {
            bail!(
                help = "revoke what is no longer in use",
                "{file:?} would pass its limit of 1 MiB"
            );
        }
        self.write(ALLOWED, &new).map(|()| gone.len())
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        files::replace(&self.path.join(name), |unfinished| files::write(unfinished, text))
    }
}

fn checked(name: &str) -> Result<String> {
    if !is_name(name) {
        bail!(help = NAME_RULE, "{name:?} is not a valid name");
    }
    Ok(name.into())
}
