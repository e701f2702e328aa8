//! A policy believes a token only if all is as it expects, and names each thing that is not.

use lull_attestation::{Asker, Cause, Certificate, Claims, FLAGS, Kind, Policy, Rank, Reference};
use lull_attestation::{Standing, Subject, System, Trust, attach, sign_with};
use lull_bundle::SigningKey;
use lull_ring::signature::Ed25519KeyPair;

const REFERENCE: &str = include_str!("fixtures/reference-1.json");
const OWNER: u8 = 1;
const DEVICE: u8 = 9;
const PAL: Subject = Subject { name: "slot", kind: Kind::Pal, measurement: [6; 32] };

fn key(seed: u8) -> SigningKey {
    SigningKey::from_seed(&[seed; 32])
}

fn certificate(owner: u8, device: u8) -> Certificate<'static> {
    let (name, device) = ("unit-17", key(device).public_key());
    let signature = key(owner).vouch(&Certificate::statement(&device, name));
    Certificate { key: device, name, signature }
}

/// A token and a verifier that agree.
struct Case {
    claims: Claims<'static>,
    standing: Standing,
    attached: Option<Certificate<'static>>,
    releases: Vec<Reference>,
    policy: Policy<'static>,
}

impl Case {
    fn new() -> Self {
        let (signer, nonce) = (key(OWNER).public_key(), b"a fresh nonce");
        let (hypervisor, manifest) = ([2; 32], [3; 32]);
        Self {
            claims: Claims {
                nonce,
                system: System { signer, security_version: 7, hypervisor, manifest, flags: 0 },
                subject: Subject { name: "echo", kind: Kind::Tee, measurement: [1; 32] },
                asker: Asker::Itself { data: Some(b"data"), pcrs: Some([[5; 32]; 8]) },
            },
            standing: Standing { release_key: 2, confirmed: Some(Rank { serial: 2, version: 7 }) },
            attached: Some(certificate(OWNER, DEVICE)),
            releases: vec![Reference::from_json(REFERENCE).unwrap()],
            policy: Policy {
                data: Some(b"data"),
                pcrs: &[(7, [5; 32])],
                least_version: 7,
                must_be_confirmed: true,
                ..Policy::new(Trust::Owner(signer), &[], nonce)
            },
        }
    }

    fn token(&self) -> Vec<u8> {
        let device = Ed25519KeyPair::from_seed_unchecked(&[DEVICE; 32]).unwrap();
        let token = sign_with(&self.claims, self.standing, &device).unwrap();
        self.attached.map_or(token.clone(), |it| attach(&token, &it).unwrap())
    }

    fn judge(&self, token: &[u8]) -> Vec<(Cause, String)> {
        let verdict = Policy { releases: &self.releases, ..self.policy.clone() }.judge(token);
        assert_eq!(verdict.is_verified(), verdict.mismatches.is_empty());
        verdict.mismatches.into_iter().map(|it| (it.cause, it.text)).collect()
    }
}

type Change = fn(&mut Case);

fn after(change: impl FnOnce(&mut Case)) -> Vec<(Cause, String)> {
    let mut case = Case::new();
    change(&mut case);
    case.judge(&case.token())
}

#[test]
fn a_reference_file_of_version_1_is_written_and_read_as_ever() {
    assert_eq!(Reference::from_json(REFERENCE).unwrap().to_json(), REFERENCE);
    assert!(Reference::from_json(&REFERENCE.replace("reference-1", "reference-2")).is_err());
}

#[test]
fn a_matching_token_is_verified() {
    let changes: [Change; 5] = [
        |_| (),
        |it| it.policy.trust = Trust::Device(key(DEVICE).public_key()),
        |it| it.policy.certificate = it.attached.take(),
        |it| (it.claims.subject, it.policy.pal) = (PAL, Some([6; 32])),
        |it| it.releases.insert(0, Reference { manifest: [0; 32], ..it.releases[0].clone() }),
    ];
    changes.into_iter().for_each(|change| assert_eq!(after(change), []));
}

#[test]
fn parts_of_two_allowed_releases_are_no_release() {
    let found = after(|it| {
        it.releases.push(Reference { manifest: [0; 32], ..it.releases[0].clone() });
        it.releases[0].vms[1].measurement = [0; 32];
    });
    assert_eq!(found.len(), 1);
}

#[test]
fn each_mismatch_is_named_and_no_other() {
    let cases: &[(&str, Change)] = &[
        ("another device", |it| it.policy.trust = Trust::Device([0; 32])),
        ("another device", |it| it.policy.certificate = Some(certificate(OWNER, 8))),
        ("shows no certificate", |it| it.attached = None),
        ("not from this owner", |it| it.attached = Some(certificate(2, DEVICE))),
        ("not from this owner", |it| it.attached.as_mut().unwrap().name = "unit-18"),
        ("no release is allowed", |it| it.releases.clear()),
        ("another nonce", |it| it.policy.nonce = b"an old nonce"),
        ("another signer", |it| it.claims.system.signer = [0; 32]),
        ("the owner is", |it| {
            (it.claims.system.signer, it.releases[0].signer) = ([8; 32], [8; 32])
        }),
        ("another release key", |it| it.standing.release_key = 1),
        ("an older one, 7, and the bundle has 8", |it| it.releases[0].security_version = 8),
        ("too old", |it| it.policy.least_version = 8),
        ("still boots security version 9, release key 1", |it| {
            it.standing.confirmed = Some(Rank { serial: 1, version: 9 });
        }),
        ("not confirmed", |it| it.standing.confirmed = None),
        ("another hypervisor", |it| it.claims.system.hypervisor = [0; 32]),
        ("another manifest", |it| it.claims.system.manifest = [0; 32]),
        ("another image of `echo`", |it| it.claims.subject.measurement = [2; 32]),
        ("none called `other`", |it| it.claims.subject.name = "other"),
        ("about `echo`, not `linux`", |it| it.policy.vm = Some("linux")),
        ("not the TPM", |it| it.policy.must_be_tpm = true),
        ("another kind", |it| it.claims.subject.kind = Kind::Optee),
        ("an unmeasured Linux", |it| {
            it.claims.subject = Subject { name: "linux", kind: Kind::Linux, measurement: [0; 32] };
        }),
        ("an unknown PAL", |it| it.claims.subject = PAL),
        ("another PAL", |it| (it.claims.subject, it.policy.pal) = (PAL, Some([7; 32]))),
        ("not a PAL", |it| it.policy.pal = Some([1; 32])),
        ("another bound value", |it| it.policy.data = Some(b"")),
        ("another PCR 2", |it| it.policy.pcrs = &[(2, [0; 32])]),
        ("another PCR 8", |it| it.policy.pcrs = &[(8, [0; 32])]),
        ("no bound data: Linux asked", |it| {
            (it.claims.asker, it.policy.pcrs) = (Asker::Linux, &[])
        }),
        ("no PCRs", |it| (it.claims.asker, it.policy.data) = (Asker::Linux, None)),
        ("development device secret", |it| {
            it.releases[0].published_device_key = key(DEVICE).public_key();
        }),
        ("unknown flags 0x100000", |it| {
            (it.claims.system.flags, it.policy.tolerated) = (1 << 20, u32::MAX);
        }),
    ];
    for (words, change) in cases {
        let found = after(change);
        assert!(matches!(&found[..], [(_, only)] if only.contains(words)), "{words}\n{found:?}");
    }
}

#[test]
fn a_flag_is_rejected_unless_it_is_tolerated() {
    for flag in FLAGS {
        // The token admits it, or hides what the verifier can see for itself.
        for (admitted, evident) in [(flag.bit, 0), (0, flag.bit)] {
            let with = |tolerated| {
                after(|it| {
                    (it.claims.system.flags, it.releases[0].flags) = (admitted, evident);
                    it.policy.tolerated = tolerated;
                })
            };
            assert_eq!(with(flag.bit), []);
            assert!(matches!(&with(!flag.bit)[..], [(Cause::Flag, it)] if it.contains(flag.word)));
        }
    }
}

#[test]
fn no_byte_of_a_token_or_of_its_certificate_can_change() {
    let case = Case::new();
    let token = case.token();
    for at in (0..token.len()).step_by(3) {
        let mut flipped = token.clone();
        flipped[at] ^= 1 << (at % 8);
        let found = case.judge(&flipped);
        assert!(matches!(found[..], [(Cause::Token | Cause::Device, _), ..]), "{at}: {found:?}");
    }
    assert_ne!(case.judge(b""), []);
}
