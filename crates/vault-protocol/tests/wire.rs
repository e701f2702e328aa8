//! The bytes of each request, which PALs that are already built depend on.

use lull_vault_protocol::{MAX_LABEL, MAX_RANDOM, PcrPolicy, Refusal, Request};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn samples() -> Vec<(Request<'static>, Vec<u8>)> {
    let policy = PcrPolicy::ANY.present(0).unwrap().value(7, [9; 32]).unwrap();
    let seal =
        [&b"\x07\x01\x01\0\0\0l\x01\0\0\0\0\0\0\x02"[..], &[9; 32], b"\x01\x05\0\0\0\x01\0\0\0d"];
    let short: [(_, &[u8]); _] = [
        (Request::PublicKey, b"\x01\x01"),
        (Request::Attest { name: "v", nonce: b"n" }, b"\x02\x01\x01\0\0\0v\x01\0\0\0n"),
        (
            Request::Token { nonce: b"n", data: Some(b"d"), with_pcrs: false },
            b"\x03\x01\x01\0\0\0n\x01\x01\0\0\0d\0",
        ),
        (Request::ReadPcrs, b"\x04\x01"),
        (Request::Extend { index: 7, data: b"d" }, b"\x05\x01\x07\x01\0\0\0d"),
        (Request::Random { length: 258 }, b"\x06\x01\x02\x01\0\0"),
        (
            Request::Unseal { label: "l", is_guarded: true, sealed: b"s" },
            b"\x08\x01\x01\0\0\0l\x01\x01\0\0\0s",
        ),
        (Request::Commit { label: "l", sealed: b"s" }, b"\x09\x01\x01\0\0\0l\x01\0\0\0s"),
        (Request::Latest { label: "" }, b"\x0a\x01\0\0\0\0"),
        (Request::ReadCounter, b"\x0b\x01"),
        (Request::IncrementCounter, b"\x0c\x01"),
        (Request::Raise { label: "l", value: 258 }, b"\x0d\x01\x01\0\0\0l\x02\x01\0\0\0\0\0\0"),
        (Request::Identify { slot: 4 }, b"\x0e\x01\x04"),
    ];
    let long = [
        (
            Request::RegisterFor { digest: [9; 32], user: 258 },
            [&[15, 1][..], &[9; 32], &[2, 1, 0, 0]].concat(),
        ),
        (Request::Register { digest: [9; 32] }, [&[0, 1][..], &[9; 32]].concat()),
        (Request::Seal { label: "l", policy, replaces: Some(5), data: b"d" }, seal.concat()),
    ];
    short.into_iter().map(|(request, bytes)| (request, bytes.to_vec())).chain(long).collect()
}

#[test]
fn each_request_has_its_bytes_and_no_others() {
    for (request, bytes) in samples() {
        assert_eq!((request.encode(), Request::decode(&bytes)), (bytes.clone(), Ok(request)));
        for length in 0..bytes.len() {
            assert_eq!(Request::decode(&bytes[..length]), Err(Refusal::Malformed), "{request:?}");
        }
        assert_eq!(Request::decode(&[&bytes[..], &[0]].concat()), Err(Refusal::Malformed));
        assert_eq!(Request::decode(&[&[bytes[0], 2], &bytes[2..]].concat()), Err(Refusal::Version));
    }
}

#[test]
fn limits_are_exact() {
    let refusal = |request: Request| Request::decode(&request.encode()).err();
    let label = |length| refusal(Request::Latest { label: &"x".repeat(length) });
    assert_eq!([label(MAX_LABEL), label(MAX_LABEL + 1)], [None, Some(Refusal::LabelSize)]);
    let random = |length| refusal(Request::Random { length: length as u32 });
    assert_eq!([random(MAX_RANDOM), random(MAX_RANDOM + 1)], [None, Some(Refusal::RandomSize)]);
    assert_eq!(refusal(Request::Extend { index: 8, data: b"" }), Some(Refusal::NoSuchPcr));
    assert_eq!(PcrPolicy::ANY.present(8), Err(Refusal::NoSuchPcr));
}

#[test]
fn each_refusal_has_its_documented_code() {
    let page = include_str!("../../../docs/reference/vault.md");
    let refusals: Vec<_> = (0xffff_0100..0xffff_0200).filter_map(Refusal::from_code).collect();
    assert!(refusals.len() > 20);
    for refusal in refusals {
        let entry = format!("`{refusal:?}` ({})", refusal.code() & 0xff);
        assert!(page.contains(&entry), "docs/reference/vault.md lacks {entry}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(8), ..ProptestConfig::default() })]

    #[test]
    fn whatever_is_read_is_written_the_same(sample: prop::sample::Index, place: prop::sample::Index, byte in 0..16_u8) {
        let mut bytes = sample.get(&samples()).1.clone();
        *place.get_mut(&mut bytes) = byte;
        if let Ok(request) = Request::decode(&bytes) {
            prop_assert_eq!(request.encode(), &bytes[..]);
        }
    }
}
