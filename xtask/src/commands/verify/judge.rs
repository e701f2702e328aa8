//! Compares a token's claims with what the verifier expects.

use lull_abi::Measurements;
use lull_attestation::{Asker, Claims, Digest, Error, Kind, PublicKey, Subject, System};
use lull_console_protocol::Statement;
use lull_usb_channel::allowed::flag_names;

use super::report::{Weakness, signer, weaknesses};
use crate::host::text;

/// What the verifier knows and wants.
#[derive(Clone)]
pub struct Expected {
    pub key: PublicKey,
    pub bundle: Bundle,
    pub nonce: Vec<u8>,
    pub vm: Option<String>,
    pub pal: Option<Digest>,
    pub data: Option<Vec<u8>>,
    pub pcrs: Vec<(usize, Digest)>,
    /// The flags that a token may have.
    pub tolerated: u32,
}

/// What a device that boots a certain bundle reports.
#[derive(Clone)]
pub struct Bundle {
    pub measurements: Measurements,
    /// By number.
    pub vms: Vec<Vm>,
    /// The name of its TPM.
    pub tpm: Option<String>,
    /// The flags that follow from the bundle and the device's key.
    pub evident: u32,
}

#[derive(Clone)]
pub struct Vm {
    pub name: String,
    pub kind: Kind,
    pub is_slot: bool,
}

/// The weaknesses of the device, whether or not its token owns up to them.
pub fn flags(claims: &Claims, expected: &Expected) -> u32 {
    claims.system.flags | expected.bundle.evident
}

/// Why a token with a wrong key or signature is rejected. Its claims are only a hint.
pub fn not_authentic(error: Error, claims: &Claims, expected: &Expected) -> Vec<String> {
    let other_signer = other_signer(&claims.system, &expected.bundle.measurements);
    match (error, other_signer) {
        (Error::AnotherKey, None) => vec![
            "another device: the token is not signed with this key; \
             a device's key also changes with the signer, and with the vault's name"
                .into(),
        ],
        (Error::AnotherKey, Some(other_signer)) => vec![
            "another key: the token is from another device, or from this one under another signer"
                .into(),
            other_signer,
        ],
        _ => vec![error.to_string()],
    }
}

/// Each way in which authentic claims differ from what is expected.
pub fn mismatches(claims: &Claims, expected: &Expected) -> Vec<String> {
    let nonce = differing("nonce", claims.nonce, "you sent", &expected.nonce)
        .map(|difference| format!("{difference}; the token is old, or answers someone else"));
    let mut found = Vec::from_iter(nonce);
    found.extend(of_system(&claims.system, &expected.bundle.measurements));
    found.extend(of_subject(&claims.subject, expected));
    found.extend(of_additions(claims, expected));
    let refused = weaknesses(flags(claims, expected) & !expected.tolerated);
    found.extend(refused.map(|Weakness { flag, name, .. }| match flag_names(flag).next() {
        Some(word) => format!("{name}: it is not tolerated; `--tolerate {word}` accepts the risk"),
        None => format!("{name}: they cannot be tolerated"),
    }));
    found
}

fn of_system(system: &System, bundle: &Measurements) -> impl Iterator<Item = String> {
    let (running, wanted) = (system.security_version, bundle.security_version);
    let version = (running != wanted).then(|| {
        let age = if running < wanted { "an older" } else { "a newer" };
        format!(
            "another security version: the device runs {age} one, {running}, \
             and the bundle has {wanted}"
        )
    });
    let hypervisor = differing("hypervisor", &system.hypervisor, IN_BUNDLE, &bundle.hypervisor);
    let manifest = differing("manifest", &system.manifest, IN_BUNDLE, &bundle.manifest);
    [other_signer(system, bundle), version, hypervisor, manifest].into_iter().flatten()
}

fn other_signer(system: &System, bundle: &Measurements) -> Option<String> {
    let (running, wanted) = (signer(&system.signer), signer(&bundle.signer));
    (running != wanted)
        .then(|| format!("another signer: the token has {running}, and {IN_BUNDLE} {wanted}"))
}

fn of_subject(subject: &Subject, expected: &Expected) -> impl Iterator<Item = String> {
    let Subject { name, kind, measurement } = *subject;
    let other_name = expected.vm.as_ref().filter(|wanted| *wanted != name).map(|wanted| {
        format!("another VM: the token is about `{name}`, not `{}`", text::escape(wanted))
    });
    let Bundle { vms, measurements, .. } = &expected.bundle;
    let against_bundle = match vms.iter().zip(&measurements.vms).find(|(vm, _)| vm.name == name) {
        None => Some(format!("another VM: the bundle has none called `{name}`")),
        Some((vm, _)) if vm.is_slot && kind == Kind::Pal => None,
        Some((vm, _)) if vm.kind != kind => Some(format!(
            "another kind of VM: `{name}` is `{}` in the token, and `{}` in the bundle",
            kind.word(),
            vm.kind.word()
        )),
        Some(_) if kind == Kind::Linux && measurement == [0; 32] => {
            Some("an unmeasured Linux: the loader after lull.efi has started it".into())
        }
        Some((_, wanted)) => {
            differing(&format!("image of `{name}`"), &measurement, IN_BUNDLE, wanted)
        }
    };
    // The bundle says nothing of a PAL, and any program can load one.
    let against_pal = match (kind, &expected.pal) {
        (Kind::Pal, Some(wanted)) => differing("PAL", &measurement, "the file has", wanted),
        (Kind::Pal, None) => Some("an unknown PAL: give its file with --pal".into()),
        (_, Some(_)) => Some(format!("not a PAL: the token is about the VM `{name}`")),
        (_, None) => None,
    };
    [other_name, against_bundle, against_pal].into_iter().flatten()
}

/// Compares what only the subject can put in a token.
fn of_additions(claims: &Claims, expected: &Expected) -> Vec<String> {
    let missing = |what| match claims.asker {
        Asker::Linux => {
            format!("no {what}: Linux asked for this token, and only the VM can add any")
        }
        Asker::Itself { .. } => format!("no {what}: the VM put none in this token"),
    };
    let mut found = Vec::from_iter(match (claims.data(), &expected.data) {
        (_, None) => None,
        (None, Some(_)) => Some(missing("bound data")),
        (Some(data), Some(wanted)) => match (Statement::read(data), Statement::read(wanted)) {
            (Some(seen), Some(wanted)) => other_statement(seen, wanted),
            _ => differing("bound value", data, "you expect", wanted),
        },
    });
    match claims.pcrs() {
        None => found.extend(expected.pcrs.first().map(|_| missing("PCRs"))),
        Some(pcrs) => found.extend(expected.pcrs.iter().filter_map(|(index, wanted)| {
            differing(&format!("PCR {index}"), &pcrs[*index], "you expect", wanted)
        })),
    }
    found
}

fn other_statement(seen: Statement, wanted: Statement) -> Option<String> {
    if seen.text != wanted.text {
        Some(format!(
            "another text: the user saw {:?}, and you expect {:?}",
            seen.text, wanted.text
        ))
    } else {
        let (seen, wanted) = (seen.asker, wanted.asker);
        (seen != wanted)
            .then(|| format!("another asker: {seen:?} asked, and you expect {wanted:?}"))
    }
}

const IN_BUNDLE: &str = "the bundle has";

fn differing(what: &str, claimed: &[u8], source: &str, wanted: &[u8]) -> Option<String> {
    let (claimed, wanted) = (hex::encode(claimed), hex::encode(wanted));
    (claimed != wanted)
        .then(|| format!("another {what}: the token has {claimed}, and {source} {wanted}"))
}
