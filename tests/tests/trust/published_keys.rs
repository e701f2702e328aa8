//! `verify` rejects what anyone could have forged, whatever the token says of itself.

use lull::emulate::qemu::{DeviceSecret, Options};
use lull_abi::BootInfo;
use lull_attestation::Unverified;
use lull_system_tests::verifier::{NONCE, Verifier, token};
use lull_system_tests::{Machine, assert_contains};

#[test]
fn a_token_under_the_published_keys_is_rejected_even_without_its_flags() {
    let folder = tempfile::tempdir().unwrap();
    let manifest = folder.path().join("lull.toml");
    let text = "version = 1\nboot.signing-key = 'development'\ntee.vault.builtin = 'vault'";
    std::fs::write(&manifest, text).unwrap();
    let machine = &mut Machine::boot(&Options {
        system: Some(manifest),
        device_secret: Some(DeviceSecret::Development),
        ..Options::default()
    });
    let (verifier, honest) = (Verifier::of(machine), token(machine, "attest linux"));
    let mut claims = Unverified::parse(&honest).unwrap().claims;
    assert_eq!(claims.system.flags, BootInfo::DEVELOPMENT_KEY | BootInfo::DEVELOPMENT_SIGNER);
    claims.system.flags = 0;

    for token in [honest.clone(), forge(&claims)] {
        let report = verifier.verify(&token, NONCE, &[], 1);
        assert_contains(&report, "MISMATCH: development device secret");
        assert_contains(&report, "MISMATCH: development signer");
        verifier.verify(&token, NONCE, &["--tolerate", "development-signer"], 1);
        let both = ["--tolerate", "development-secret,development-signer"];
        assert_contains(&verifier.verify(&token, NONCE, &both, 0), "VERIFIED, with warnings");
    }
}

/// Has the vault's code sign for a device with the published keys, as anyone can.
fn forge(claims: &lull_attestation::Claims) -> Vec<u8> {
    use zerocopy::FromZeros;

    let mut boot = BootInfo::new_zeroed();
    boot.key = lull_keys::vm_key(&lull_keys::DEVELOPMENT_SECRET, &[0; 32], "vault");
    boot.names[0] = lull_abi::Name::new("linux").unwrap();
    let measured = &mut boot.measurements;
    (measured.hypervisor, measured.manifest) = (claims.system.hypervisor, claims.system.manifest);
    measured.vms[0] = claims.subject.measurement;
    let no_counters = Err(lull_vault_protocol::Refusal::NoCounters);
    let mut vault = lull_vault::Vault::<lull_counters::MemoryFlash>::new(&boot, 1, no_counters);
    let request = lull_vault_protocol::Request::Attest { name: "linux", nonce: claims.nonce };
    let (caller, bytes) = (lull_abi::VmId::LINUX, &request.encode());
    vault.answer(lull_vault::Call { caller, is_first: true, time: 0, bytes }).unwrap().to_vec()
}
