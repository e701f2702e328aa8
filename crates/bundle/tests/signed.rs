//! A signed bundle passes only as it was made, and what differs is named.

mod common;

use common::{HEADER_SIZE, KERNEL, LOADER, TABLE, image_header, isolated, with_devices};
use lull_abi::{MIB, Region};
use lull_bundle::{Authority, Certificate, Rank, label, to_sign, trial::Terms, write_unsigned};
use lull_bundle::{
    Contents, Error, Hex, Part, SigningKey, parts, sha256, verify, verify_with, write, write_signed,
};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use std::ops::Range;

const SIGNER: Range<usize> = 512..544;
const OWN_KERNEL: [u8; HEADER_SIZE] = image_header(0, MIB);

fn key(seed: u8) -> SigningKey {
    SigningKey::from_seed(&[seed; 32])
}

fn loader() -> Vec<u8> {
    let mut loader = LOADER.to_vec();
    loader.resize(SIGNER.end, 0);
    loader.extend([0x1000_u64, 4, 0x1004, 9].map(u64::to_le_bytes).concat());
    loader.resize(0x1000, 0);
    loader.extend(b"codeconstants");
    loader
}

fn system() -> Contents<'static> {
    let mut contents = with_devices(|_, _| {});
    contents.tees.extend([isolated("wifi", &KERNEL, 0b10), isolated("usb", &OWN_KERNEL, 0)]);
    Contents { manifest: b"version = 1\n", security_version: 7, ..contents }
}

/// The bytes of a fixture's hex dump.
fn undump(dump: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for line in dump.lines().filter(|l| !l.starts_with('#')) {
        let (offset, row) = line.split_once(':').unwrap();
        let gap = usize::from_str_radix(offset, 16).unwrap() - bytes.len();
        bytes.extend_from_slice(&vec![0; gap]);
        bytes.extend(row.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap()));
    }
    bytes
}

fn version_2() -> Vec<u8> {
    undump(include_str!("fixtures/version-2.hex"))
}

/// Up to the end of the signature.
fn table(bundle: &[u8]) -> Range<usize> {
    let size = u32::from_le_bytes(bundle[TABLE + 80..][..4].try_into().unwrap());
    TABLE..TABLE + size as usize + 64
}

fn flipped(bundle: &[u8], offset: usize, bits: u8) -> Vec<u8> {
    let mut bundle = bundle.to_vec();
    bundle[offset] ^= bits;
    bundle
}

/// The parts that are stored, by the name that each is blamed under.
fn stored_parts(bundle: &[u8]) -> Vec<(Part, Region)> {
    let mut parts = parts(bundle).unwrap();
    parts.retain(|(part, _)| *part != Part::Kernel("wifi".into()));
    assert_eq!(parts.len(), 14);
    parts
}

#[test]
fn version_2_still_verifies() {
    let bytes = version_2();
    let verified = verify(&bytes).unwrap();
    assert_eq!((verified.bundle.contents, verified.file_size), (system(), bytes.len() as u64));
}

fn certificate(owner: &SigningKey, key: &SigningKey, serial: u16) -> Certificate {
    let (key, serial) = (key.public_key(), serial.try_into().unwrap());
    let signature = owner.vouch(&Certificate::statement(&key, serial));
    Certificate { owner: owner.public_key(), key, serial, signature }
}

fn release() -> Contents<'static> {
    Contents { board: Some("rpi4"), trial: Terms { seconds: 90, is_manual: true }, ..system() }
}

fn signed_under(certificate: Certificate, key: &SigningKey) -> Vec<u8> {
    let mut file = write_unsigned(&loader(), &release()).unwrap();
    assert_eq!(verify(&file), Err(Error::Unsigned));
    let (table, signature) = to_sign(&mut file, &Authority::Certified(certificate)).unwrap();
    *signature = key.sign(table);
    file
}

#[test]
fn version_3_is_the_owners_whichever_release_key_signs_it() {
    let bytes = undump(include_str!("fixtures/version-3.hex"));
    let verified = verify(&bytes).unwrap();
    assert_eq!(verified.bundle.contents, release());
    assert_eq!(verified.measurements, verify(&version_2()).unwrap().measurements);
    assert_eq!(verified.label.rank, Rank { serial: 2, version: 7 });
    assert_eq!(label(&bytes[..table(&bytes).end]), Ok(verified.label));
    assert!(signed_under(certificate(&key(7), &key(9), 2), &key(9)) == bytes);
    for offset in table(&bytes) {
        assert!(verify(&flipped(&bytes, offset, 1)).is_err(), "{offset:#x}");
    }
}

#[test]
fn a_release_key_has_only_the_right_that_the_owner_gave_it() {
    let genuine = certificate(&key(7), &key(9), 2);
    let published = SigningKey::development();
    for (certificate, key) in [
        (Certificate { serial: 3.try_into().unwrap(), ..genuine }, &key(9)),
        (Certificate { key: key(8).public_key(), ..genuine }, &key(8)),
        (Certificate { owner: genuine.owner, ..certificate(&key(9), &key(9), 2) }, &key(9)),
        (genuine, &key(8)),
        (certificate(&key(7), &published, 2), &published),
    ] {
        assert_eq!(verify(&signed_under(certificate, key)), Err(Error::Tampered(Part::Table)));
    }
    let stored = undump(include_str!("fixtures/certificate-1.hex"));
    assert_eq!((Certificate::parse(&stored), genuine.to_bytes()), (Some(genuine), stored));

    let highest = Contents { security_version: u64::MAX, ..release() };
    let mut file = write_unsigned(&loader(), &highest).unwrap();
    assert_eq!(to_sign(&mut file, &Authority::Certified(genuine)), Err(Error::VersionTooHigh));
}

#[test]
fn measurements_are_digests_of_what_is_loaded() {
    let all = |parts: [&[u8]; 3]| sha256(&parts.map(sha256).concat());
    let measured = verify(&version_2()).unwrap().measurements;
    assert_eq!((measured.signer, measured.security_version), (key(7).public_key(), 7));
    assert_eq!(measured.hypervisor, all([b"code", b"constants", b"the runtime"]));
    assert_eq!(measured.manifest, sha256(b"version = 1\n"));
    let vms = [
        all([&KERNEL, b"the initrd", b"console=ttyAMA0"]),
        sha256(b"echo's image"),
        sha256(b"OP-TEE's image"),
        all([&KERNEL, b"its initrd", b"quiet"]),
        all([&OWN_KERNEL, b"its initrd", b"quiet"]),
        [0; 32],
    ];
    assert_eq!(measured.vms[..vms.len()], vms);
}

#[test]
fn the_development_key_is_the_signer_of_unsigned_systems() {
    let bytes = write(&loader(), &system()).unwrap();
    assert_eq!(verify(&bytes).unwrap().measurements.signer, [0; 32]);
}

#[test]
fn a_shared_kernel_is_hashed_once() {
    let mut times = 0;
    let hash = |part: &[u8]| {
        times += usize::from(part == KERNEL);
        sha256(part)
    };
    verify_with(&version_2(), hash).unwrap();
    assert_eq!(times, 1);
}

#[test]
fn a_changed_part_is_named() {
    let bytes = version_2();
    for (part, range) in stored_parts(&bytes) {
        for offset in [range.start, range.end() - 1] {
            let changed = flipped(&bytes, offset as usize, 1);
            assert_eq!(verify(&changed), Err(Error::Tampered(part.clone())));
        }
    }
    for offset in table(&bytes) {
        let refusal = verify(&flipped(&bytes, offset, 0x80)).unwrap_err();
        assert!(matches!(refusal, Error::Tampered(Part::Table) | Error::Version(_)), "{offset:#x}");
    }
    // The size in memory, and where the loader's code is.
    for offset in [18, SIGNER.end] {
        assert_eq!(verify(&flipped(&bytes, offset, 1)), Err(Error::Tampered(Part::LoaderHeader)));
    }
    let end = table(&bytes).end;
    assert_eq!(verify(&flipped(&bytes, end, 1)), Err(Error::Tampered(Part::Padding(end as u64))));
}

#[test]
fn a_cut_is_named_in_a_file_and_in_memory() {
    let bytes = version_2();
    let cuts = stored_parts(&bytes).into_iter().map(|(part, range)| (part, range.start as usize));
    let in_table = [TABLE, TABLE + 9, TABLE + 100, TABLE + 400, table(&bytes).end - 8];
    let cuts =
        cuts.filter(|(_, length)| *length > TABLE).chain(in_table.map(|at| (Part::Table, at)));
    for (part, length) in cuts.chain([(Part::EndMark, bytes.len() - 1)]) {
        let mut cut = bytes[..length].to_vec();
        assert_eq!(verify(&cut), Err(Error::Truncated(part.clone())), "{length:#x}");
        cut.resize(10 * MIB as usize, 0);
        assert_eq!(verify(&cut), Err(Error::Truncated(part)), "{length:#x}");
    }
}

#[test]
fn a_loader_trusts_only_its_own_signer() {
    let mut bytes = write_signed(&loader(), &system(), &key(8)).unwrap();
    assert_eq!(verify(&bytes).unwrap().measurements.signer, key(8).public_key());
    bytes[..TABLE].copy_from_slice(&version_2()[..TABLE]);
    let refusal = verify(&bytes).unwrap_err().to_string();
    let [signer, trusted] = [8, 7].map(|seed| Hex(&key(seed).public_key()).to_string());
    assert!(refusal.ends_with(&format!("{signer}, and its loader trusts only {trusted}")));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Only the platform can vouch for the rest of the loader, which `verify` does not act on.
    #[test]
    fn a_flipped_byte_is_refused_or_is_the_loaders_and_unused(
        place: Index,
        within in prop::sample::select(&[HEADER_SIZE, 600, 0x1_0010, usize::MAX][..]),
        bits in 1..=u8::MAX,
    ) {
        let bytes = version_2();
        let offset = place.index(within.min(bytes.len()));
        if let Ok(verified) = verify(&flipped(&bytes, offset, bits)) {
            prop_assert!(offset < TABLE && !SIGNER.contains(&offset));
            prop_assert_eq!(verified, verify(&bytes).unwrap());
        }
    }

    #[test]
    fn a_later_key_outranks_every_version_of_an_earlier_one(
        pairs in prop::array::uniform2((
            prop_oneof![0..3_u16, Just(u16::MAX)],
            prop_oneof![0..3_u64, Just(Rank::MAX_CERTIFIED_VERSION)],
        )),
    ) {
        let [offered, least] = pairs.map(|(serial, version)| Rank { serial, version });
        let stored = Rank::of_counter(least.counter());
        prop_assert_eq!(stored, least);
        prop_assert_eq!(offered.check(stored).is_ok(), pairs[0] >= pairs[1]);
    }

    #[test]
    fn any_cut_is_refused(place: Index) {
        let bytes = version_2();
        let length = HEADER_SIZE + place.index(bytes.len() - HEADER_SIZE);
        prop_assert!(matches!(verify(&bytes[..length]), Err(Error::Truncated(_))));
    }
}
