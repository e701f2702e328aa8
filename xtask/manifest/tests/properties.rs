//! Seeded property tests of the parser.

mod common;

use common::parse;
use lull_abi::VmSet;
use lull_manifest::{Size, parse_size};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

const FIXTURES: &[&str] =
    &[include_str!("fixtures/version-1.toml"), include_str!("fixtures/linux-vms.toml")];
const BYTE_ORDER_MARKS: &[&[u8]] = &[b"", b"\xff\xfe", b"\xfe\xff"];
const ODD_VALUES: &[&str] = &[
    "0",
    "-1",
    "1e9",
    "99999999999999999999999",
    "true",
    "1979-05-27",
    "''",
    "'0xffffffffffffffff'",
    r#""\u001b[2J\u009b\r\n""#,
    "[]",
    "[[]]",
    r#"["\u001b"]"#,
    "{}",
    r#"{ "\u001b" = 1 }"#,
];

/// A refusal has a line and a fix, and is short and safe to print.
fn assert_handled(bytes: &[u8]) {
    if let Err(error) = parse(bytes) {
        let shown = format!("{error}{}", error.help());
        assert!(error.place().unwrap().starts_with("/system/lull.toml:"), "{shown}");
        assert!(!error.help().is_empty());
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
        assert!(shown.lines().count() <= 3, "{shown}");
    }
}

/// Whether repeatedly removing the TEEs that no remaining TEE calls removes them all.
fn is_acyclic(callers: &[u64]) -> bool {
    let mut left: u64 = (1 << callers.len()) - 1;
    let is_free = |left: u64, tee: usize| left >> tee & 1 == 1 && callers[tee] & left == 0;
    while let Some(tee) = (0..callers.len()).find(|&tee| is_free(left, tee)) {
        left &= !(1 << tee);
    }
    left == 0
}

#[test]
fn any_value_under_any_key_is_handled() {
    for (text, line) in FIXTURES.iter().flat_map(|text| text.lines().map(move |line| (text, line)))
    {
        let Some((key, _)) = line.split_once(" = ") else { continue };
        for value in ODD_VALUES {
            assert_handled(text.replacen(line, &format!("{key} = {value}"), 1).as_bytes());
        }
    }
}

#[test]
fn deep_nesting_is_refused() {
    for value in
        ["[".repeat(100_000), "{a=".repeat(100_000), format!("{{{}a=1}}", "a.".repeat(100_000))]
    {
        assert!(parse(format!("version = 1\nx = {value}")).unwrap_err().to_string().len() < 400);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn noise_is_handled(mark in select(BYTE_ORDER_MARKS), noise: Vec<u8>) {
        assert_handled(&[mark, &noise].concat());
    }

    #[test]
    fn edits_and_cuts_are_handled(
        fixture in select(FIXTURES),
        edits in vec(any::<(Index, char)>(), 0..3),
        cut: Index,
    ) {
        let mut text: Vec<char> = fixture.chars().collect();
        for (place, character) in edits {
            *place.get_mut(&mut text) = character;
        }
        let text = String::from_iter(text);
        assert_handled(text.as_bytes());
        assert_handled(&text.as_bytes()[..cut.index(text.len())]);
    }

    #[test]
    fn exactly_the_spare_cores_can_be_given_out_once(lists in vec(vec(0..18_u8, 1..3), 1..4)) {
        let mut text = String::from("version = 1\n");
        for (vm, cores) in lists.iter().enumerate() {
            text += &format!("[tee.v{vm}]\nkind = 'linux'\ncores = {cores:?}\n");
        }
        let all = lists.concat();
        let is_valid = (1..16).filter(|core| all.contains(core)).count() == all.len();
        let masks = || lists.iter().map(|cores| cores.iter().map(|core| 1 << core).sum()).collect();
        let read = parse(text).ok().map(|manifest| {
            manifest.linux_vms().map(|(_, vm)| vm.core_mask()).collect::<Vec<u16>>()
        });
        prop_assert_eq!(read, is_valid.then(masks));
    }

    #[test]
    fn a_printed_size_reads_back(number: u64, shift in 0..64) {
        let size = number << shift;
        prop_assert_eq!(parse_size(&Size(size).to_string()), Some(size));
    }

    #[test]
    fn exactly_the_call_graphs_without_cycles_pass(calls in vec((0..6_usize, 0..6_usize), 0..7)) {
        let mut callers = [0_u64; 6];
        for (caller, service) in calls {
            callers[service] |= 1 << caller;
        }
        let mut text = String::from("version = 1\n");
        for (tee, set) in callers.iter().enumerate() {
            let names: Vec<_> = (0..6).filter(|n| set >> n & 1 == 1).map(|n| format!("t{n}")).collect();
            text += &format!("[tee.t{tee}]\nbuiltin = 'echo'\ncallers = {names:?}\n");
        }
        let read = parse(text).ok().map(|manifest| {
            manifest.tees.iter().map(|tee| tee.callers).collect::<Vec<_>>()
        });
        let expected = callers.map(|set| VmSet(set << 1)).to_vec();
        prop_assert_eq!(read, is_acyclic(&callers).then_some(expected));
    }
}
