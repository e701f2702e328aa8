use clap::Parser;
use lull_abi::Measurements;
use lull_attestation::{Asker, Claims, Kind, Subject, System, sign};
use lull_ring::signature::{Ed25519KeyPair, KeyPair};
use lull_usb_channel::allowed::FLAGS;

use super::judge::{Bundle, Vm};
use super::*;

fn device() -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[9; 32]).unwrap()
}

fn matching() -> (Claims<'static>, Expected) {
    let (signer, security_version, hypervisor, manifest) = ([1; 32], 7, [2; 32], [3; 32]);
    let claims = Claims {
        nonce: b"a fresh nonce",
        system: System { signer, security_version, hypervisor, manifest, flags: 0 },
        subject: Subject { name: "echo", kind: Kind::Tee, measurement: [1; 32] },
        asker: Asker::Itself { data: Some(b"a\nVERIFIED"), pcrs: Some([[5; 32]; 8]) },
    };
    let vm = |name: &str, kind| Vm { name: name.into(), kind, is_slot: name == "slot" };
    let vms = std::array::from_fn(|id| [id as u8; 32]);
    let expected = Expected {
        key: device().public_key().as_ref().try_into().unwrap(),
        bundle: Bundle {
            measurements: Measurements { signer, security_version, hypervisor, manifest, vms },
            vms: vec![vm("linux", Kind::Linux), vm("echo", Kind::Tee), vm("slot", Kind::Tee)],
            tpm: None,
            evident: 0,
        },
        nonce: claims.nonce.into(),
        vm: None,
        pal: None,
        data: claims.data().map(Vec::from),
        pcrs: vec![(7, [5; 32])],
        tolerated: 0,
    };
    (claims, expected)
}

type Change = fn(&mut Claims, &mut Expected);

fn after(change: Change) -> (String, bool) {
    let (mut claims, mut expected) = matching();
    change(&mut claims, &mut expected);
    examine(&sign(&claims, &device()).unwrap(), &expected)
}

const PAL: Subject = Subject { name: "slot", kind: Kind::Pal, measurement: [6; 32] };

#[test]
fn a_matching_token_is_verified_and_its_data_stays_on_one_line() {
    let (report, is_verified) = after(|_, _| ());
    assert!(is_verified && report.ends_with("\n\nVERIFIED"), "{report}");
    assert!(report.contains(r#""a\nVERIFIED""#), "{report}");
    assert!(after(|token, wanted| (token.subject, wanted.pal) = (PAL, Some([6; 32]))).1);
}

#[test]
fn each_mismatch_is_named_and_no_other() {
    let cases: [(&str, Change); 18] = [
        ("another device", |_, wanted| wanted.key = [0; 32]),
        ("another nonce", |_, wanted| wanted.nonce[0] ^= 1),
        ("another signer", |token, _| token.system.signer = [0; 32]),
        ("an older one, 6, and the bundle has 7", |token, _| token.system.security_version = 6),
        ("another hypervisor", |token, _| token.system.hypervisor = [0; 32]),
        ("another manifest", |token, _| token.system.manifest = [0; 32]),
        ("another image of `echo`", |token, _| token.subject.measurement = [2; 32]),
        ("none called `other`", |token, _| token.subject.name = "other"),
        ("about `echo`, not `linux`", |_, wanted| wanted.vm = Some("linux".into())),
        ("another kind", |token, _| token.subject.kind = Kind::Optee),
        ("an unmeasured Linux", |token, _| {
            token.subject = Subject { name: "linux", kind: Kind::Linux, measurement: [0; 32] };
        }),
        ("an unknown PAL", |token, _| token.subject = PAL),
        ("another PAL", |token, wanted| (token.subject, wanted.pal) = (PAL, Some([7; 32]))),
        ("not a PAL", |_, wanted| wanted.pal = Some([1; 32])),
        ("another bound value", |_, wanted| wanted.data = Some(vec![])),
        ("another PCR 2", |_, wanted| wanted.pcrs.push((2, [0; 32]))),
        ("no bound data: Linux asked", |token, wanted| {
            (token.asker, wanted.pcrs) = (Asker::Linux, vec![]);
        }),
        ("no PCRs", |token, wanted| (token.asker, wanted.data) = (Asker::Linux, None)),
    ];
    for (words, change) in cases {
        let (report, is_verified) = after(change);
        let mismatches: Vec<_> = report.lines().filter(|it| it.starts_with("MISMATCH")).collect();
        assert!(!is_verified && report.ends_with("\nREJECTED"), "{report}");
        assert!(matches!(mismatches[..], [only] if only.contains(words)), "{words}\n{report}");
    }
}

/// The flags that `arguments` tolerate.
fn tolerated(arguments: &str) -> u32 {
    #[derive(Parser)]
    struct Cli {
        #[command(flatten)]
        verify: Verify,
    }
    let line = format!("verify t --key k --bundle b --nonce 0011223344556677 {arguments}");
    Cli::parse_from(line.split_whitespace()).verify.tolerated()
}

#[test]
fn a_flag_is_rejected_unless_it_is_tolerated_by_name() {
    let all = FLAGS.map(|(name, _)| name).join(",");
    for (name, flag) in FLAGS {
        let others =
            format!("--tolerate {}", all.replace(name, "").replace(",,", ",").trim_matches(','));
        let is_a_key =
            ["development-secret", "development-signer", "published-ta-key"].contains(&name);
        for (arguments, is_accepted) in [
            (String::new(), false),
            ("--production".into(), false),
            (others, false),
            (format!("--tolerate {name}"), true),
            (format!("--tolerate {name} --production"), !is_a_key),
            (format!("--tolerate {all} --strict"), false),
        ] {
            // The token admits it, or hides what the verifier can see for itself.
            for (admitted, evident) in [(flag, 0), (0, flag)] {
                let (mut claims, mut expected) = matching();
                (claims.system.flags, expected.bundle.evident) = (admitted, evident);
                expected.tolerated = tolerated(&arguments);
                let (report, is_verified) = examine(&sign(&claims, &device()).unwrap(), &expected);
                assert_eq!(is_verified, is_accepted, "{arguments}\n{report}");
                assert!(report.contains("\nWARNING: ") && !report.contains("unknown"), "{report}");
                assert_eq!(report.contains(&format!("`--tolerate {name}`")), !is_accepted);
                assert_eq!(report.contains("\nVERIFIED, with warnings: "), is_accepted);
            }
        }
    }
}

#[test]
fn an_unknown_flag_is_always_rejected() {
    let (report, is_verified) = after(|token, wanted| {
        token.system.flags = 1 << 20;
        wanted.tolerated = FLAGS.map(|(_, flag)| flag).iter().sum();
    });
    assert!(!is_verified && report.contains("MISMATCH: unknown flags 0x100000"), "{report}");
}

#[test]
fn a_forged_or_empty_token_is_rejected() {
    let (claims, expected) = matching();
    let mut token = sign(&claims, &device()).unwrap();
    *token.last_mut().unwrap() ^= 1;
    let (report, is_verified) = examine(&token, &expected);
    assert!(!is_verified && report.contains("WITHOUT PROOF") && report.contains("forged"));
    assert!(!examine(b"", &expected).1);
}

#[test]
fn hex_is_taken_as_people_type_it() {
    for text in ["00ffAb", "0x00FFAB", "00:ff:ab", " 00 ff-ab\n"] {
        assert_eq!(crate::host::text::parse_hex(text).unwrap(), [0, 0xff, 0xab]);
    }
    assert!(["abc", "0g", "é0"].iter().all(|text| crate::host::text::parse_hex(text).is_err()));
    assert!(input::nonce("00ff").unwrap_err().contains("8 to 64 bytes"));
    assert_eq!(input::pcr(&format!("7={}", "01".repeat(32))), Ok((7, [1; 32])));
    assert!(input::pcr(&format!("8={}", "01".repeat(32))).is_err());
}
