use clap::Parser;
use lull_attestation::{Asker, Claims, FLAGS, Kind, Reference, Subject, System, Vm, sign};
use lull_ring::signature::{Ed25519KeyPair, KeyPair};

use super::*;
use crate::host::files;

/// The report on a token with `flags` that `change` has been at, and whether it is verified.
fn verify(flags: u32, change: fn(&mut [u8]), arguments: &str) -> (String, bool) {
    #[derive(Parser)]
    struct Cli {
        #[command(flatten)]
        verify: Verify,
    }
    let (signer, security_version, hypervisor, manifest) = ([1; 32], 7, [2; 32], [3; 32]);
    let (kind, measurement) = (Kind::Tee, [4; 32]);
    let claims = Claims {
        nonce: &[0; 8],
        system: System { signer, security_version, hypervisor, manifest, flags },
        subject: Subject { name: "echo", kind, measurement },
        asker: Asker::Itself { data: Some(b"a\nVERIFIED"), pcrs: None },
    };
    let vms = vec![Vm { name: "echo".into(), kind, is_slot: false, is_tpm: false, measurement }];
    let (release_key, flags, published_device_key) = Default::default();
    let reference = Reference {
        signer,
        release_key,
        security_version,
        hypervisor,
        manifest,
        flags,
        published_device_key,
        vms,
    };
    let device = Ed25519KeyPair::from_seed_unchecked(&[9; 32]).unwrap();
    let mut token = sign(&claims, &device).unwrap();
    change(&mut token);

    let folder = tempfile::tempdir().unwrap();
    files::write(&folder.path().join("t"), token).unwrap();
    let as_saved = format!("\u{feff}{}", reference.to_json().replace('\n', "\r\n"));
    files::write(&folder.path().join("r"), as_saved).unwrap();
    let (at, key, nonce) =
        (folder.path().display(), hex::encode(device.public_key()), "00".repeat(8));
    let line = format!("verify {at}/t --key {key} --reference {at}/r --nonce {nonce} {arguments}");
    Cli::parse_from(line.split_whitespace()).verify.check().unwrap()
}

#[test]
fn a_matching_token_is_verified_and_its_data_stays_on_one_line() {
    let (report, is_verified) = verify(0, |_| (), "");
    assert!(is_verified && report.ends_with("\n\nVERIFIED"), "{report}");
    assert!(report.contains(r#""a\nVERIFIED""#), "{report}");
}

#[test]
fn a_flag_is_rejected_unless_it_is_tolerated_by_name() {
    let all = FLAGS.map(|flag| flag.word).join(",");
    for (name, flag) in FLAGS.map(|flag| (flag.word, flag.bit)) {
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
            let (report, is_verified) = verify(flag, |_| (), &arguments);
            assert_eq!(is_verified, is_accepted, "{arguments}\n{report}");
            assert!(report.contains("\nWARNING: ") && !report.contains("unknown"), "{report}");
            assert_eq!(report.contains(&format!("`--tolerate {name}`")), !is_accepted);
            assert_eq!(report.contains("\nVERIFIED, with warnings: "), is_accepted);
        }
    }
}

#[test]
fn a_forged_tokens_claims_are_marked_for_people_and_kept_from_programs() {
    let forge = |token: &mut [u8]| *token.last_mut().unwrap() ^= 1;
    let (report, is_verified) = verify(0, forge, "");
    assert!(!is_verified && report.contains("WITHOUT PROOF") && report.contains("forged"));

    let json = |(report, _): (String, bool)| report.parse::<serde_json::Value>().unwrap();
    let forged = json(verify(0, forge, "--json"));
    assert!(forged["verified"] == false && forged["claims"].is_null(), "{forged}");
    let old = json(verify(0, |_| (), "--json --least-version 8"));
    assert!(old["mismatches"][0]["cause"] == "version" && old["claims"]["vm"] == "echo", "{old}");
    assert_eq!(json(verify(0, |_| (), "--json --least-version 7"))["verified"], true);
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
