//! Describes what a device that boots a system will attest.

use lull_abi::Measurements;
use lull_bundle::{DEVELOPMENT_IDENTITY, Hex, Part};
use lull_manifest::Manifest;

use super::map::table;

/// The lines that `check` ends with.
pub fn describe(manifest: &Manifest, measured: &Measurements) -> String {
    let signer = match &measured.signer {
        &DEVELOPMENT_IDENTITY => "the development key, which anyone can use".into(),
        key => Hex(key).to_string(),
    };
    let vms = [Part::LINUX].into_iter().chain(manifest.tees.iter().map(|tee| tee.name.as_str()));
    let vms = vms.map(|name| format!("VM {name}")).zip(&measured.vms);
    // A Linux that is not in the bundle has zeros.
    let vms = vms.filter(|(_, digest)| **digest != [0; 32]);
    let parts =
        [("hypervisor".into(), &measured.hypervisor), ("manifest".into(), &measured.manifest)];
    let rows = parts.into_iter().chain(vms).map(|(name, digest)| [name, Hex(digest).to_string()]);
    format!(
        "Signer: {signer}\nSecurity version: {}\n\n{}",
        measured.security_version,
        table(["MEASURED", "SHA-256"], rows.collect())
    )
}
