//! Tokens from a running system, before `cargo xtask verify` and before another COSE library.

use base64::prelude::{BASE64_STANDARD, Engine};
use coset::cbor::Value;
use coset::cwt::{ClaimName, ClaimsSet};
use coset::iana::{self, EnumI64};
use coset::{Algorithm, CborSerializable, CoseSign1, TaggedCborSerializable};
use lull_system_tests::verifier::{NONCE, Verifier, token};
use lull_system_tests::{Machine, assert_contains};
use lull_vault_protocol::{Refusal, Request};
use sha2::{Digest, Sha256};

pub fn check_attestation(machine: &mut Machine) {
    let verifier = Verifier::of(machine);
    let about_user = token(machine, "attest user");
    let report = verifier.verify(&about_user, NONCE, &["--vm", "user"], 0);
    assert!(report.ends_with("\nVERIFIED\n"), "{report}");
    let about_linux = token(machine, "attest linux");
    let report = verifier.verify(&about_linux, NONCE, &["--vm", "user", "--production"], 1);
    assert_contains(&report, "about `linux`, not `user`");
    assert_eq!(report.matches("MISMATCH").count(), 1, "{report}");
    assert_contains(&verifier.verify(&about_user, NONCE, &["--data-key", "token"], 2), "PEM");

    guard_36_a_replayed_token_is_rejected(&verifier, &about_user);
    guard_36_linux_cannot_bind_data(machine, &verifier, &about_user);
    only_the_keystore_vouches_for_a_key(machine, &verifier);
    another_cose_library_verifies(&about_user, &machine.ok("lullctl public-key"));

    let attest = |arguments| format!("lullctl attest {arguments}");
    assert_contains(&machine.fails(&attest("nobody --nonce 0011223344556677")), "no VM named");
    assert_contains(&machine.fails(&attest("user --nonce 0011")), "8 to 64 bytes");
    let to_terminal = attest("user --nonce 0011223344556677 >/dev/console");
    assert_contains(&machine.fails(&to_terminal), "-o FILE");
    machine.ok(&format!("lullctl attest user --nonce 0x{} -o /tmp/token", NONCE.to_uppercase()));
    assert_eq!(machine.run("cat /tmp/token").stdout, about_user);
}

fn guard_36_a_replayed_token_is_rejected(verifier: &Verifier, token: &[u8]) {
    let new_nonce = NONCE.replace('0', "1");
    assert_contains(&verifier.verify(token, &new_nonce, &[], 1), "another nonce");
    let rewritten = hex::decode(hex::encode(token).replace(NONCE, &new_nonce)).unwrap();
    assert_contains(&verifier.verify(&rewritten, &new_nonce, &[], 1), "changed or forged");
}

fn guard_36_linux_cannot_bind_data(machine: &mut Machine, verifier: &Verifier, by_linux: &[u8]) {
    // It has lost its PCRs if the vault was restarted.
    machine.ok("lullctl restart user");
    let pcr = format!("3={}", machine.call("user", "extend 3 measured"));
    let by_tee = hex::decode(machine.call("user", &format!("quote {NONCE} mine"))).unwrap();
    let expectations = ["--vm", "user", "--data", &hex::encode("mine"), "--pcr", &pcr];
    assert_contains(&verifier.verify(&by_tee, NONCE, &expectations, 0), "the VM itself");
    assert_contains(&verifier.verify(by_linux, NONCE, &expectations, 1), "no bound data");

    let request = Request::Token { nonce: &[0; 8], data: Some(b"mine"), with_pcrs: false };
    let octal: String = request.encode().iter().map(|byte| format!("\\{byte:03o}")).collect();
    let refusal = machine.fails(&format!("printf '{octal}' | lullctl call vault"));
    assert_contains(&refusal, &Refusal::NotForCaller.to_string());
}

fn only_the_keystore_vouches_for_a_key(machine: &mut Machine, verifier: &Verifier) {
    let body = BASE64_STANDARD.encode("key");
    verifier.keep("key.pem", format!("-----BEGIN PUBLIC KEY-----{body}-----END PUBLIC KEY-----"));
    let by_tee = hex::decode(machine.call("user", &format!("quote {NONCE} key"))).unwrap();
    verifier.verify(&by_tee, NONCE, &["--data-key", "key.pem", "--vm", "user"], 0);
    let report = verifier.verify(&by_tee, NONCE, &["--data-key", "key.pem"], 1);
    assert_contains(&report, "about `user`, not `keystore`");
}

/// Neither the COSE, the CBOR nor the Ed25519 code here is what the product uses.
fn another_cose_library_verifies(token: &[u8], pem: &str) {
    let der = BASE64_STANDARD.decode(pem.lines().nth(1).unwrap()).unwrap();
    let key = ed25519_compact::PublicKey::from_slice(&der[der.len() - 32..]).unwrap();
    let mut message = CoseSign1::from_tagged_slice(token).unwrap();
    assert_eq!(message.protected.header.alg, Some(Algorithm::Assigned(iana::Algorithm::EdDSA)));
    let is_signed = |message: &CoseSign1| {
        let verdict = message.verify_signature(b"", |signature, signed| {
            key.verify(signed, &ed25519_compact::Signature::from_slice(signature)?)
        });
        verdict.is_ok()
    };
    assert!(is_signed(&message));

    let claims = ClaimsSet::from_slice(message.payload.as_ref().unwrap()).unwrap().rest;
    let claim = |key: i64| {
        let name = iana::CwtClaimName::from_i64(key);
        let name = name.map_or(ClaimName::PrivateUse(key), ClaimName::Assigned);
        claims.iter().find(|(found, _)| *found == name).unwrap().1.clone()
    };
    assert_eq!(claim(10), Value::Bytes(hex::decode(NONCE).unwrap()));
    let id = Value::Bytes([&[1], &Sha256::digest(*key)[..]].concat());
    assert_eq!(claim(257), Value::Map(vec![("lull".into(), id)]));
    assert_eq!(claim(-70006), Value::Text("user".into()));

    message.payload.as_mut().unwrap()[3] ^= 1;
    assert!(!is_signed(&message));
}
