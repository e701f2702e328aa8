//! The first events of a boot. The TPM extends its PCRs with them by itself, and the loader logs them.

use crate::{Digest, Event, PLATFORM_PCRS, SEPARATOR, digest_of, kind};
use alloc::string::String;
use alloc::{format, vec, vec::Vec};
use lull_abi::{BootInfo, Measurements};

/// Enough for the log of the largest system.
pub const LOG_ROOM: usize = 8192;

/// An event whose digest is that of its data.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct SystemEvent {
    /// The PCR.
    pub pcr: u8,
    kind: u32,
    data: Vec<u8>,
}

impl SystemEvent {
    /// What the PCR is extended with.
    pub fn digest(&self) -> Digest {
        digest_of(&[&self.data])
    }

    /// Adds it to `log`.
    pub fn log(&self, log: &mut crate::Log) {
        let Self { pcr, kind, ref data } = *self;
        log.append(&Event { pcr, kind, digest: self.digest(), data: &[data] });
    }
}

/// What is measured of a system with the TEEs `names`, and with `flags` in their `BootInfo`.
///
/// Users' keys are bound to the PCRs, so these lines never change.
pub fn system_events<'a>(
    system: &Measurements,
    names: impl Iterator<Item = &'a str>,
    flags: u32,
) -> Vec<SystemEvent> {
    let line =
        |pcr, text| SystemEvent { pcr, kind: kind::ACTION, data: format!("lull {text}").into() };
    let hex = |digest: &Digest| digest.iter().map(|it| format!("{it:02x}")).collect::<String>();
    let [linux, tees @ ..] = &system.vms;
    let mut events = vec![
        line(0, format!("hypervisor {}", hex(&system.hypervisor))),
        line(1, format!("manifest {}", hex(&system.manifest))),
        line(1, format!("security-version {}", system.security_version)),
    ];
    events.extend(names.zip(tees).map(|(name, tee)| line(2, format!("vm {name} {}", hex(tee)))));
    events.push(line(7, format!("signer {}", hex(&system.signer))));
    events.push(line(7, format!("flags {:#x}", flags & BootInfo::WEAKNESSES)));
    // With no Linux in the bundle, the loader has UEFI's variables to measure first.
    if *linux != Digest::default() {
        let separator = |pcr| SystemEvent { pcr, kind: kind::SEPARATOR, data: SEPARATOR.into() };
        events.extend(PLATFORM_PCRS.map(separator));
        events.push(line(4, format!("linux {}", hex(linux))));
    }
    events
}
