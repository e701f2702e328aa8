//! The keystore on top of the real vault's logic.

mod common;

use common::Device;
use lull_keystore::{Error, Unusable, VaultError};
use lull_keystore_protocol::{
    Algorithm, Created, MAX_FILE, MAX_NAME, Request, Stored, UNUSABLE_KEY, decode, encode,
};
use lull_ring::digest::{SHA256, digest};
use lull_vault_protocol::{Refusal, Request as VaultRequest};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const ALGORITHMS: [Algorithm; 2] = [Algorithm::Ed25519, Algorithm::P256];

/// `file` with a right checksum, as one who changes it on purpose would leave it.
fn with_checksum(mut file: Vec<u8>) -> Vec<u8> {
    file.truncate(file.len() - 32);
    [&file, digest(&SHA256, &file).as_ref()].concat()
}

#[test]
fn each_key_is_new_and_signs_after_a_reboot() {
    let name = &"n".repeat(MAX_NAME);
    for algorithm in ALGORITHMS {
        let [key, other] = [(); 2].map(|()| Device::new(1).create(name, algorithm));
        assert!(key.public.algorithm() == algorithm && key.file.len() <= MAX_FILE);
        let stored = Stored { name, file: &key.file };
        for message in [&b""[..], b"hello"] {
            assert!(Device::new(1).signs_for(stored, &key.public, message));
            assert!(!Device::new(1).signs_for(stored, &other.public, message));
        }
    }
}

/// Each line is a key's name, its public point and its file, from the device of `Device::new(1)`.
#[test]
fn files_of_version_1_still_open() {
    let lines = include_str!("fixtures/version-1.txt").lines();
    let check = |line: &str| {
        let [name, point, file] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let file = &hex::decode(file).unwrap();
        let public = Device::new(1).public(name, file).unwrap();
        assert_eq!(hex::encode(public.point()), point);
        assert!(Device::new(1).signs_for(Stored { name, file }, &public, b"hello"));
        public.algorithm()
    };
    assert_eq!(lines.map(check).collect::<Vec<_>>(), ALGORITHMS);
}

#[test]
fn a_key_works_only_on_its_device_for_its_owner_under_its_name() {
    let mut device = Device::new(1);
    let file = &device.create("work", Algorithm::Ed25519).file;
    assert_eq!(Device::new(2).public("work", file), Err(Unusable::Foreign.into()));
    assert_eq!(device.public("home", file), Err(Unusable::Renamed("work".into()).into()));
    let request = encode(&Request::Sign(Stored { name: "work", file }, b""));
    let refusal = device.0.answer("other-tee", &request).unwrap_err();
    assert_eq!((refusal.code(), refusal), (UNUSABLE_KEY, Unusable::Owner("linux".into()).into()));
    assert_eq!(
        device.ask(Request::CreateWith(
            "../a",
            Algorithm::P256,
            lull_keystore_protocol::Approval::None
        )),
        Err(Error::Name)
    );
}

#[test]
fn any_change_to_a_file_is_noticed() {
    let mut device = Device::new(1);
    let file = device.create("a", Algorithm::P256).file;
    for at in 0..file.len() {
        let mut changed = file.clone();
        changed[at] ^= 1 << (at % 8);
        assert_eq!(device.public("a", &changed), Err(Unusable::Damaged.into()));
        assert_eq!(device.public("a", &file[..at]), Err(Unusable::Damaged.into()));
        let forged = with_checksum(changed);
        assert!(forged == file || matches!(device.public("a", &forged), Err(Error::Key(_))));
    }
    let mut newer = file;
    newer[b"LULLKEY".len()] += 1;
    assert_eq!(device.public("a", &with_checksum(newer)), Err(Unusable::Newer.into()));
}

#[test]
fn a_keys_token_holds_its_public_half() {
    let mut device = Device::new(1);
    let Created { file, public, .. } = device.create("a", Algorithm::P256);
    let mut attest = |nonce| device.ask(Request::Attest(Stored { name: "a", file: &file }, nonce));
    assert_eq!(attest(b"short"), Err(VaultError::Refused(Refusal::NonceSize).into()));
    let token: Vec<u8> = decode(&attest(b"a fresh nonce").unwrap()).unwrap();
    let key = device.0.vault.ask(VaultRequest::PublicKey).unwrap().try_into().unwrap();
    let claims = lull_attestation::verify(&token, &key).unwrap();
    assert_eq!((claims.nonce, claims.data()), (&b"a fresh nonce"[..], Some(&*public.to_der())));
}

#[test]
fn without_entropy_no_key_is_made_and_ed25519_still_signs() {
    let mut device = Device::new(1);
    let [ed25519, p256] = ALGORITHMS.map(|algorithm| device.create("a", algorithm));
    device.0.flags = lull_abi::BootInfo::WEAK_SEED;
    for algorithm in ALGORITHMS {
        let refusal = VaultError::Refused(Refusal::NoEntropy).into();
        assert_eq!(
            device.ask(Request::CreateWith("b", algorithm, lull_keystore_protocol::Approval::None)),
            Err(refusal)
        );
    }
    assert!(device.signs_for(Stored { name: "a", file: &ed25519.file }, &ed25519.public, b"hi"));
    assert_eq!(device.public("a", &p256.file), Err(Unusable::NeedsEntropy.into()));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn no_made_up_request_uses_a_key(operation in 1..5_u8, name: String, file: Vec<u8>, rest: Vec<u8>) {
        let mut device = Device::new(1);
        let file = &with_checksum([b"LULLKEY\x01", &file[..], &[0; 32]].concat());
        prop_assert!(matches!(device.public(&name, file), Err(Error::Key(_))));
        prop_assert!(device.0.answer("linux", &[&[1, operation], &rest[..]].concat()).is_err());
    }
}
