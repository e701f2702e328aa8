//! Tokens read back as they were written, and in no other form.

use lull_attestation::{
    Asker, Claims, Error, Kind, MAX_DATA, MAX_TOKEN, PublicKey, Subject, System, Unverified, sign,
    verify,
};
use lull_attestation::{Certificate, Rank, Standing, attach, sign_with};
use lull_ring::signature::{Ed25519KeyPair, KeyPair};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use proptest::{collection::vec, option, sample};

fn key(seed: u8) -> (Ed25519KeyPair, PublicKey) {
    let pair = Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap();
    let public = pair.public_key().as_ref().try_into().unwrap();
    (pair, public)
}

fn example() -> Claims<'static> {
    Claims {
        nonce: b"a fresh nonce",
        system: System {
            signer: [1; 32],
            security_version: 7,
            hypervisor: [2; 32],
            manifest: [3; 32],
            flags: 0b101,
        },
        subject: Subject { name: "keystore", kind: Kind::Tee, measurement: [4; 32] },
        asker: Asker::Itself {
            data: Some(b"a public key"),
            pcrs: Some([0, 1, 2, 3, 4, 5, 6, 7].map(|byte| [byte; 32])),
        },
    }
}

fn fixture() -> Vec<u8> {
    hex::decode(include_str!("fixtures/version-1.hex").replace('\n', "")).unwrap()
}

/// The fixture with the first `from` replaced by `to`, which is as long.
fn edited(from: &[u8], to: &[u8]) -> Vec<u8> {
    let mut token = fixture();
    let at = token.windows(from.len()).position(|window| window == from).unwrap();
    token[at..at + from.len()].copy_from_slice(to);
    token
}

#[test]
fn version_1_still_verifies() {
    assert_eq!(verify(&fixture(), &key(9).1), Ok(example()));
}

#[test]
fn version_2_holds_the_devices_standing_and_certificate() {
    let stored = hex::decode(include_str!("fixtures/version-2.hex").replace('\n', "")).unwrap();
    let ((pair, key), owner) = (key(9), lull_bundle::SigningKey::from_seed(&[1; 32]));
    let standing = Standing { release_key: 2, confirmed: Some(Rank { serial: 1, version: 6 }) };
    let signature = owner.vouch(&Certificate::statement(&key, "unit-17"));
    let certificate = Certificate { key, name: "unit-17", signature };
    let token = sign_with(&example(), standing, &pair).unwrap();
    assert_eq!(hex::encode(attach(&token, &certificate).unwrap()), hex::encode(&stored));

    let read = Unverified::parse(&stored).unwrap();
    assert_eq!((read.verify(&key), read.standing), (Ok(example()), standing));
    assert!(read.certificate == Some(certificate) && certificate.is_from(&owner.public_key()));
    assert_eq!(
        attach(&token, &Certificate { key: [1; 32], ..certificate }),
        Err(Error::AnotherKey)
    );
}

#[test]
fn each_refusal_names_its_cause() {
    let refusal = |token: &[u8]| verify(token, &key(9).1).unwrap_err();
    assert_eq!(verify(&fixture(), &key(8).1), Err(Error::AnotherKey));
    assert_eq!(refusal(&edited(b"fresh", b"stale")), Error::Signature);
    assert_eq!(refusal(&edited(b"lull-1", b"lull-3")), Error::Profile);
    assert_eq!(refusal(&edited(b"keystore", b"\x1b[2Jtore")), Error::Name);
    assert_eq!(refusal(&edited(b"\xa1\x01\x27", b"\xa1\x01\x26")), Error::Algorithm);
    assert_eq!(refusal(&fixture()[1..]), Error::NotAToken);
    assert_eq!(refusal(&[fixture(), vec![0]].concat()), Error::Damaged("envelope"));
}

#[test]
fn no_token_is_cut_short_or_has_a_bit_flipped_unnoticed() {
    let (token, public) = (fixture(), key(9).1);
    for at in 0..token.len() {
        assert!(Unverified::parse(&token[..at]).is_err());
        let mut flipped = token.clone();
        flipped[at] ^= 1 << (at % 8);
        assert!(verify(&flipped, &public).is_err(), "byte {at}");
    }
}

#[test]
fn what_linux_asked_for_cannot_hold_data() {
    let mut token = edited(b"\x64self", b"\x65linu");
    let end = token.windows(4).position(|window| window == b"linu").unwrap() + 4;
    token.insert(end, b'x');
    // The low byte of the payload's size.
    token[9] += 1;
    assert_eq!(Unverified::parse(&token).unwrap_err(), Error::Damaged("claims"));
}

#[test]
fn sizes_are_bounded() {
    let (pair, public) = key(9);
    let with = |nonce, data| {
        let (nonce, data) = (vec![0; nonce], vec![0; data]);
        let name = "n".repeat(31);
        let largest = Claims {
            nonce: &nonce,
            system: System { security_version: u64::MAX, flags: u32::MAX, ..example().system },
            subject: Subject { name: &name, kind: Kind::IsolatedLinux, measurement: [0; 32] },
            asker: Asker::Itself { data: Some(&data), pcrs: Some([[0; 32]; 8]) },
        };
        let confirmed = Some(Rank { serial: u16::MAX, version: u64::MAX });
        let token = sign_with(&largest, Standing { release_key: u16::MAX, confirmed }, &pair)?;
        attach(&token, &Certificate { key: public, name: &"n".repeat(64), signature: [0; 64] })
    };
    assert!(with(64, MAX_DATA).unwrap().len() <= MAX_TOKEN);
    assert_eq!(with(7, 0), Err(Error::NonceSize(7)));
    assert_eq!(with(65, 0), Err(Error::NonceSize(65)));
    assert_eq!(with(8, MAX_DATA + 1), Err(Error::DataSize(MAX_DATA + 1)));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(9711),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn claims_read_back(
        nonce in vec(any::<u8>(), 8..=64),
        (signer, hypervisor, manifest, measurement) in any::<([u8; 32], [u8; 32], [u8; 32], [u8; 32])>(),
        (security_version, flags, by_linux) in any::<(u64, u32, bool)>(),
        name in "[a-z][a-z0-9_-]{0,30}",
        kind in sample::select(Kind::ALL.to_vec()),
        data in option::of(vec(any::<u8>(), 0..=MAX_DATA)),
        pcrs in any::<Option<[[u8; 32]; 8]>>(),
    ) {
        let claims = Claims {
            nonce: &nonce,
            system: System { signer, security_version, hypervisor, manifest, flags },
            subject: Subject { name: &name, kind, measurement },
            asker: if by_linux { Asker::Linux } else { Asker::Itself { data: data.as_deref(), pcrs } },
        };
        let (pair, public) = key(nonce[0]);
        let token = sign(&claims, &pair).unwrap();
        prop_assert_eq!(verify(&token, &public), Ok(claims));
    }

    #[test]
    fn no_splice_is_accepted(at: sample::Index, cut in 0..40_usize, new in vec(any::<u8>(), 0..40)) {
        let mut token = fixture();
        let at = at.index(token.len());
        token.splice(at..(at + cut).min(token.len()), new);
        prop_assert_eq!(verify(&token, &key(9).1).is_ok(), token == fixture());
    }
}
