//! Facts about a VM.

use std::fs;
use std::io;
use std::path::Path;

use crate::{Error, ExitCause, Kind, Result, State, uapi};

/// A TEE's description.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Info {
    /// Its name in the manifest.
    pub name: String,
    /// Its place in the manifest, from 1.
    pub id: u64,
    /// The protocol that it speaks.
    pub kind: Kind,
    /// What it is doing.
    pub state: State,
    /// Its private memory, in bytes.
    pub memory: u64,
    /// 1 at boot, and one more after each restart.
    pub generation: u64,
    /// How many calls it has been given.
    pub calls: u64,
}

impl Info {
    /// Reads the TEE's `folder` in sysfs.
    pub(crate) fn read(name: String, folder: &Path) -> Result<Self> {
        let number = |file| attribute(&folder.join(file), |text| text.parse().ok());
        Ok(Self {
            name,
            id: number("id")?,
            kind: attribute(&folder.join("kind"), parse_kind)?,
            state: attribute(&folder.join("state"), parse_state)?,
            memory: number("memory")?,
            generation: number("generation")?,
            calls: number("calls")?,
        })
    }
}

/// A kind as sysfs and `lullctl` spell it.
pub fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Native => "native",
        Kind::Optee => "optee",
        Kind::Linux => "linux",
    }
}

/// A state as sysfs and `lullctl` spell it.
pub fn state_name(state: State) -> &'static str {
    match state {
        State::Ready => "ready",
        State::Running => "running",
        State::Faulted => "faulted",
        State::Restarting => "restarting",
    }
}

fn parse_kind(text: &str) -> Option<Kind> {
    (1..).map_while(|number| Kind::try_from(number).ok()).find(|&kind| kind_name(kind) == text)
}

fn parse_state(text: &str) -> Option<State> {
    (0..).map_while(|number| State::try_from(number).ok()).find(|&state| state_name(state) == text)
}

fn attribute<T>(path: &Path, parse: impl Fn(&str) -> Option<T>) -> Result<T> {
    let unknown = |text: &str| io::Error::other(format!("unknown value {text:?}"));
    fs::read_to_string(path)
        .and_then(|text| parse(text.trim_end()).ok_or_else(|| unknown(&text)))
        .map_err(|error| Error::from_io(path, error))
}

/// How often a VM has left for the hypervisor since boot.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Exits([u64; ExitCause::COUNT]);

impl Exits {
    /// The exits for one cause.
    pub fn count(&self, cause: ExitCause) -> u64 {
        self.0[cause as usize]
    }
}

impl From<uapi::Exits> for Exits {
    fn from(exits: uapi::Exits) -> Self {
        Self(std::array::from_fn(|cause| exits.count[cause]))
    }
}
