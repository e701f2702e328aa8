//! Does for a library of TPM 2.0 what a chip and its firmware would. docs/guides/tpm.md describes it.
//!
//! Linux may restart this TEE or the vault at any moment, and may keep either from running.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod commands;

use alloc::{format, vec::Vec};
use commands::Commands;
use lull_abi::BootInfo;
use lull_service::Error;
use lull_tpm_protocol::{Digest, Request, can_extend};

/// What is stored is this byte, then the library's permanent state.
const STATE_VERSION: u8 = 1;
/// How many measurements can wait for the first command. GRUB makes a few hundred.
pub const MAX_WAITING: usize = 8192;

/// The library.
pub trait Engine {
    /// Resets it, with this permanent state. With none, it makes a new TPM.
    fn power_on(&mut self, state: Option<&[u8]>) -> Result<(), Error>;

    /// Runs a command, and returns the response.
    fn execute(&mut self, command: &[u8]) -> Vec<u8>;

    /// The permanent state, if it has changed since this was last called.
    fn take_change(&mut self) -> Option<Vec<u8>>;
}

/// What the TPM needs of the vault.
#[expect(missing_docs, reason = "they are the SDK's functions")]
pub trait Vault {
    fn load(&mut self) -> Result<Vec<u8>, Error>;
    fn save(&mut self, state: &[u8]) -> Result<(), Error>;
    fn random(&mut self) -> Result<Digest, Error>;
    fn token(&mut self, nonce: &[u8], data: &[u8]) -> Result<Vec<u8>, Error>;
}

/// One generation of the TPM.
pub struct Tpm<E, V> {
    engine: E,
    vault: V,
    phase: Phase,
    /// A change that is not durable yet. No command runs, and no response leaves, until it is.
    unsaved: Option<Vec<u8>>,
}

enum Phase {
    /// No command has run. These are all the measurements since the machine started.
    Waiting(Vec<(u8, Digest)>),
    /// No command has run, and measurements have been lost.
    Forgetful,
    Running,
}

impl<E: Engine, V: Vault> Tpm<E, V> {
    /// It starts the library at the first command.
    pub fn new(engine: E, vault: V, boot: &BootInfo, generation: u64) -> Self {
        let names = boot.names[1..].iter().map_while(|name| name.get().filter(|it| !it.is_empty()));
        let events = lull_measured_boot::system_events(&boot.measurements, names, boot.flags);
        let first = events.iter().map(|event| (event.pcr, event.digest())).collect();
        let phase = if generation == 1 { Phase::Waiting(first) } else { Phase::Forgetful };
        Self { engine, vault, phase, unsaved: None }
    }

    /// Answers a [`Request`].
    pub fn answer(&mut self, request: &[u8]) -> Result<Vec<u8>, Error> {
        let malformed = || Error::new("the TPM cannot read the request; use /dev/tpmrm0");
        match Request::decode(request).ok_or_else(malformed)? {
            Request::Measure { pcr, digest } => self.measure(pcr, digest).map(|()| Vec::new()),
            Request::Command(command) => self.durably(|engine| Ok(engine.execute(command))),
            Request::Vouch { key, nonce } => {
                let public = self.durably(|engine| engine.endorsement_key(key))?;
                self.vault.token(nonce, &public)
            }
        }
    }

    fn measure(&mut self, pcr: u8, digest: &Digest) -> Result<(), Error> {
        match &mut self.phase {
            Phase::Waiting(earlier) if earlier.len() < MAX_WAITING => earlier.push((pcr, *digest)),
            // This must not fail for want of storage: loaders go on all the same.
            Phase::Running => self.engine.extend(pcr, digest)?,
            _ => self.phase = Phase::Forgetful,
        }
        Ok(())
    }

    fn durably<T>(&mut self, work: impl FnOnce(&mut E) -> Result<T, Error>) -> Result<T, Error> {
        self.start()?;
        self.save()?;
        let outcome = work(&mut self.engine);
        self.save().and(outcome)
    }

    fn save(&mut self) -> Result<(), Error> {
        if let Some(state) = self.engine.take_change() {
            self.unsaved = Some([&[STATE_VERSION], &state[..]].concat());
        }
        if let Some(state) = &self.unsaved {
            self.vault.save(state).map_err(|cause| about_state("save", &cause))?;
        }
        self.unsaved = None;
        Ok(())
    }

    fn start(&mut self) -> Result<(), Error> {
        let measurements = match &self.phase {
            Phase::Running => return Ok(()),
            Phase::Waiting(measurements) => measurements.clone(),
            // From a value that nobody has seen, no measurements lead to one that somebody has.
            Phase::Forgetful => {
                let unknown = self.vault.random()?;
                (0..24)
                    .filter(|pcr| can_extend(u32::from(*pcr)))
                    .map(|pcr| (pcr, unknown))
                    .collect()
            }
        };
        let password = self.vault.random()?;
        let stored = self.vault.load().map_err(|cause| about_state("open", &cause))?;
        let state = match &stored[..] {
            [] => self.manufacture()?,
            [STATE_VERSION, state @ ..] => state.into(),
            _ => {
                return Err(Error::new(
                    "a newer Lull has written the TPM's state; update this one",
                ));
            }
        };
        self.engine.power_on(Some(&state))?;
        self.engine.start_up()?;
        self.engine.lock_platform(&password)?;
        measurements.iter().try_for_each(|(pcr, digest)| self.engine.extend(*pcr, digest))?;
        self.phase = Phase::Running;
        Ok(())
    }

    /// Returns the state of a new TPM.
    fn manufacture(&mut self) -> Result<Vec<u8>, Error> {
        self.engine.power_on(None)?;
        self.engine.start_up()?;
        self.engine.set_factory_settings()?;
        self.engine.take_change().ok_or_else(|| Error::new("the new TPM has no state"))
    }
}

fn about_state(verb: &str, cause: &Error) -> Error {
    Error::with_code(cause.code(), format!("the TPM cannot {verb} its state: {cause}"))
}
