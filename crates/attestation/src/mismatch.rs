//! Each way in which a token can differ from what its verifier expects.

use crate::{Asker, Claims, Flag, Kind, Policy, PublicKey, Reference, Subject, System};
use crate::{Rank, Trust, Unverified};
use alloc::{format, string::String, vec, vec::Vec};

/// One reason to reject a token.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Mismatch {
    /// What it is about.
    pub cause: Cause,
    /// One line for people.
    pub text: String,
}

/// What can be wrong.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[cfg_attr(feature = "json", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Cause {
    /// It is malformed, or its signature is wrong.
    Token,
    /// Its device is not trusted.
    Device,
    /// It answers another nonce.
    Nonce,
    /// The device runs no allowed release.
    Release,
    /// It runs too old a one, or would still boot one.
    Version,
    /// It is about another VM or PAL.
    Subject,
    /// The VM has bound other data.
    Data,
    /// A PCR differs.
    Pcr,
    /// A flag is not tolerated.
    Flag,
}

impl Cause {
    pub(crate) fn because(self, text: String) -> Mismatch {
        Mismatch { cause: self, text }
    }

    fn each(self, texts: impl IntoIterator<Item = Option<String>>) -> Vec<Mismatch> {
        texts.into_iter().flatten().map(|text| self.because(text)).collect()
    }
}

const IN_BUNDLE: &str = "the bundle has";

/// An owner, for people.
pub fn describe_signer(key: &PublicKey) -> String {
    if *key == [0; _] { "the development key".into() } else { hex::encode(key) }
}

/// Why a token that names another key is rejected. Its claims are only a hint.
pub(crate) fn of_key(system: &System, releases: &[Reference]) -> Vec<Mismatch> {
    let other =
        releases.iter().map(|it| other_signer(system, IN_BUNDLE, &it.signer)).min().flatten();
    let text = match other {
        None => {
            "another device: the token is not signed with this key; \
             a device's key also changes with the signer, and with the vault's name"
        }
        Some(_) => {
            "another key: the token is from another device, or from this one under another signer"
        }
    };
    Cause::Device.each([Some(text.into()), other])
}

/// Each way in which an authentic token differs from `release` and `policy`.
pub(crate) fn all(
    token: &Unverified,
    flags: u32,
    release: &Reference,
    policy: &Policy,
) -> Vec<Mismatch> {
    let claims = &token.claims;
    let nonce = differing("nonce", claims.nonce, "you sent", policy.nonce)
        .map(|difference| format!("{difference}; the token is old, or answers someone else"));
    let refused = flags & !policy.tolerated;
    let known = Flag::among(refused).map(|Flag { name, word, .. }| {
        Some(format!("{name}: it is not tolerated; `--tolerate {word}` accepts the risk"))
    });
    let unknown = Some(Flag::unknown(flags)).filter(|&bits| bits != 0);
    let unknown = unknown.map(|bits| format!("unknown flags {bits:#x}: they cannot be tolerated"));
    [
        Cause::Nonce.each([nonce]),
        of_release(token, release, policy),
        of_version(token, policy),
        of_subject(&claims.subject, release, policy),
        of_additions(claims, policy),
        Cause::Flag.each(known.chain([unknown])),
    ]
    .concat()
}

fn of_release(token: &Unverified, release: &Reference, policy: &Policy) -> Vec<Mismatch> {
    let system = &token.claims.system;
    let (running, wanted) = (system.security_version, release.security_version);
    let version = (running != wanted).then(|| {
        let age = if running < wanted { "an older" } else { "a newer" };
        format!("another security version: the device runs {age} one, {running}, and {IN_BUNDLE} {wanted}")
    });
    let (running, wanted) = (token.standing.release_key, release.release_key);
    let key = (running != wanted)
        .then(|| format!("another release key: the token has {running}, and {IN_BUNDLE} {wanted}"));
    let owner = match &policy.trust {
        Trust::Owner(owner) => other_signer(system, "the owner is", owner),
        Trust::Device(_) => None,
    };
    Cause::Release.each([
        other_signer(system, IN_BUNDLE, &release.signer).or(owner),
        key,
        version,
        differing("hypervisor", &system.hypervisor, IN_BUNDLE, &release.hypervisor),
        differing("manifest", &system.manifest, IN_BUNDLE, &release.manifest),
    ])
}

fn other_signer(system: &System, source: &str, wanted: &PublicKey) -> Option<String> {
    let (running, wanted) = (describe_signer(&system.signer), describe_signer(wanted));
    (running != wanted)
        .then(|| format!("another signer: the token has {running}, and {source} {wanted}"))
}

fn of_version(token: &Unverified, policy: &Policy) -> Vec<Mismatch> {
    let (version, least) = (token.claims.system.security_version, policy.least_version);
    let too_old = (version < least)
        .then(|| format!("too old: the device runs security version {version}, below {least}"));
    let running = Rank { serial: token.standing.release_key, version };
    let unconfirmed = match token.standing.confirmed {
        Some(confirmed) if confirmed >= running => None,
        Some(confirmed) => Some(format!("not confirmed: the device still boots {confirmed}")),
        None => Some("not confirmed: the token does not say that older bundles are refused".into()),
    };
    Cause::Version.each([too_old, unconfirmed.filter(|_| policy.must_be_confirmed)])
}

fn of_subject(subject: &Subject, release: &Reference, policy: &Policy) -> Vec<Mismatch> {
    let Subject { name, kind, measurement } = *subject;
    let other_name = policy.vm.filter(|wanted| *wanted != name).map(|wanted| {
        format!("another VM: the token is about `{name}`, not `{}`", wanted.escape_debug())
    });
    let against_release = match release.vms.iter().find(|vm| vm.name == name) {
        None => Some(format!("another VM: {IN_BUNDLE} none called `{name}`")),
        Some(vm) if policy.must_be_tpm && !vm.is_tpm => {
            Some(format!("another VM: the token is about `{name}`, which is not the TPM"))
        }
        Some(vm) if vm.is_slot && kind == Kind::Pal => None,
        Some(vm) if vm.kind != kind => Some(format!(
            "another kind of VM: `{name}` is `{}` in the token, and `{}` in the bundle",
            kind.word(),
            vm.kind.word()
        )),
        Some(_) if kind == Kind::Linux && measurement == [0; 32] => {
            Some("an unmeasured Linux: the loader after lull.efi has started it".into())
        }
        Some(vm) => {
            differing(&format!("image of `{name}`"), &measurement, IN_BUNDLE, &vm.measurement)
        }
    };
    // The bundle says nothing of a PAL, and any program can load one.
    let against_pal = match (kind, &policy.pal) {
        (Kind::Pal, Some(wanted)) => differing("PAL", &measurement, "the file has", wanted),
        (Kind::Pal, None) => Some("an unknown PAL: give its file with --pal".into()),
        (_, Some(_)) => Some(format!("not a PAL: the token is about the VM `{name}`")),
        (_, None) => None,
    };
    Cause::Subject.each([other_name, against_release, against_pal])
}

/// Compares what only the subject can put in a token.
fn of_additions(claims: &Claims, policy: &Policy) -> Vec<Mismatch> {
    let missing = |what| match claims.asker {
        Asker::Linux => {
            format!("no {what}: Linux asked for this token, and only the VM can add any")
        }
        Asker::Itself { .. } => format!("no {what}: the VM put none in this token"),
    };
    let data = policy.data.and_then(|wanted| match claims.data() {
        Some(data) => differing("bound value", data, "you expect", wanted),
        None => Some(missing("bound data")),
    });
    let pcrs = match claims.pcrs() {
        None => vec![policy.pcrs.first().map(|_| missing("PCRs"))],
        Some(pcrs) => Vec::from_iter(policy.pcrs.iter().map(|(index, wanted)| {
            let found = pcrs.get(*index).map_or(&[][..], |pcr| pcr);
            differing(&format!("PCR {index}"), found, "you expect", wanted)
        })),
    };
    [Cause::Data.each([data]), Cause::Pcr.each(pcrs)].concat()
}

fn differing(what: &str, claimed: &[u8], source: &str, wanted: &[u8]) -> Option<String> {
    let (claimed, wanted) = (hex::encode(claimed), hex::encode(wanted));
    (claimed != wanted)
        .then(|| format!("another {what}: the token has {claimed}, and {source} {wanted}"))
}
