//! Guard 44: a release key is revoked by its successor, and only a version that has booted is confirmed.

use super::{Bench, OWNER, key};
use lull_bundle::{Authority, Certificate, Rank};
use lull_system_tests::monitor::Monitor;
use lull_vault_protocol::Request;

/// That version, signed by the owner's release key `serial`.
fn release(bench: &Bench, serial: u16, version: u64) -> Vec<u8> {
    let (owner, signer) = (key(OWNER), key(100 + serial as u8));
    let mut bundle = bench.sign(&owner, |contents| contents.security_version = version);
    let (key, serial) = (signer.public_key(), serial.try_into().unwrap());
    let signature = owner.vouch(&Certificate::statement(&key, serial));
    let certificate = Certificate { owner: owner.public_key(), key, serial, signature };
    let (table, place) =
        lull_bundle::to_sign(&mut bundle, &Authority::Certified(certificate)).unwrap();
    *place = signer.sign(table);
    bundle
}

pub fn a_revoked_keys_bundle_is_refused(bench: &Bench) {
    let (device, by_owner) = (Some("rotated"), bench.sign(&key(OWNER), |_| ()));
    let (first, _) = bench.boot(&by_owner, device);
    let stolen = release(bench, 1, Rank::MAX_CERTIFIED_VERSION);
    for bundle in [&stolen, &release(bench, 2, 5)] {
        assert_eq!(bench.boot(bundle, device).0.key, first.key);
    }
    for (bundle, serial) in [(&stolen, 1), (&by_owner, 0)] {
        let reason = format!(
            "is signed by a revoked key: that has serial {serial}, and this device has confirmed release key 2"
        );
        bench.assert_refuses(bundle, device, &reason);
    }
}

pub fn a_release_key_cannot_raise_its_own_serial(bench: &Bench) {
    let (owner, thief) = (key(OWNER), key(101));
    let mut bundle = bench.sign(&owner, |_| ());
    let (key, [given, taken]) = (thief.public_key(), [1, 9].map(|it| it.try_into().unwrap()));
    let signature = owner.vouch(&Certificate::statement(&key, given));
    let forged = Certificate { owner: owner.public_key(), key, serial: taken, signature };
    let (table, place) = lull_bundle::to_sign(&mut bundle, &Authority::Certified(forged)).unwrap();
    *place = thief.sign(table);
    bench.assert_refuses(&bundle, None, "has been tampered with: the table is not what was signed");
}

pub fn only_what_has_booted_is_confirmed(bench: &Bench) {
    let state = bench.folder.path().join("confirming");
    let options = lull::emulate::qemu::Options { state: Some(state), ..bench.options.clone() };
    let boot = |version| {
        let vault = "tee.vault = { builtin = 'vault', callers = ['linux'] }";
        Monitor::boot_beside(
            &format!("version = 1\nboot.security-version = {version}\n{vault}"),
            &options,
        )
    };
    let ask = |linux: &mut Monitor, request: Request| {
        linux.ask(&format!(
            "call-in-hex {} 1 -- {}",
            linux.address(1),
            hex::encode(request.encode())
        ))
    };
    let holds = |counter: u64| format!("reply {}", hex::encode(counter.to_le_bytes()));

    let linux = &mut boot(7);
    assert_eq!(ask(linux, Request::Confirmed), holds(0));
    lull_system_tests::assert_contains(&ask(linux, Request::Confirm { counter: 8 }), "has booted");
    assert_eq!(ask(linux, Request::Confirm { counter: 7 }), holds(7));
}
