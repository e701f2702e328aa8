//! What a release has beside its bundle.

pub mod sbom;

use lull_abi::{BootInfo, Kind as VmKind};
use lull_attestation::{Kind, Reference, Vm};
use lull_bundle::{DEVELOPMENT_IDENTITY, Part, Role, Verified};
use lull_keys::DEVELOPMENT_SECRET;
use miette::Result;

use crate::build::vault::DeviceVault;

/// The name of the reference file.
pub const REFERENCE: &str = "reference.json";

/// What a device that boots `bundle` reports.
pub fn reference(Verified { bundle, measurements, label, .. }: &Verified) -> Result<Reference> {
    let (tees, signer) = (&bundle.contents.tees, measurements.signer);
    let others = tees.iter().map(|tee| match tee.kind {
        VmKind::Native => (tee.name, Kind::Tee, tee.role),
        VmKind::Optee => (tee.name, Kind::Optee, tee.role),
        VmKind::Linux => (tee.name, Kind::IsolatedLinux, tee.role),
    });
    let all = [(Part::LINUX, Kind::Linux, Role::Ordinary)].into_iter().chain(others);
    let vms = all.zip(measurements.vms).map(|((name, kind, role), measurement)| Vm {
        name: name.into(),
        kind,
        is_slot: role == Role::PalSlot,
        is_tpm: role == Role::Tpm,
        measurement,
    });
    let vault = tees.iter().find(|tee| tee.role == Role::Vault);
    let published = vault.map(|tee| DeviceVault::new(&DEVELOPMENT_SECRET, &signer, tee.name));
    let flags = [
        (BootInfo::DEVELOPMENT_SIGNER, signer == DEVELOPMENT_IDENTITY),
        (BootInfo::PUBLISHED_TA_KEY, bundle.contents.has_published_ta_key()),
    ];
    Ok(Reference {
        signer,
        release_key: label.rank.serial,
        security_version: label.rank.version,
        hypervisor: measurements.hypervisor,
        manifest: measurements.manifest,
        flags: flags.into_iter().filter(|(_, is_so)| *is_so).map(|(flag, _)| flag).sum(),
        published_device_key: published.map(|it| it.public_key()).transpose()?.unwrap_or_default(),
        vms: vms.collect(),
    })
}
