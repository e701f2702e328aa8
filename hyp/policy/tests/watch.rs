//! Linux's writes to watched pages.

use lull_abi::{Event, PAGE, Region, VmId};
use lull_handoff::{MAX_WATCHES, Watch, Watched};
use lull_policy::pci::{self, Header};
use lull_policy::trap::Syndrome;
use lull_policy::watch::{Verdict, Write, decide};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const GPIO: u64 = 0x903_0000;
const RESERVED: Region = Region::new(0x1000_0000, 0x1000_0000);

/// Offset 0x10 is denied, 0x14 has fixed bits, and 0x20 to 0x2f are reported.
fn watched() -> Watched {
    let rule = |offset, size, kind| Watch {
        registers: Region::new(GPIO + offset, size),
        base: GPIO,
        kind,
        ..Watch::default()
    };
    let mut watched = Watched {
        pages: [Region::default(); MAX_WATCHES],
        watches: [Watch::default(); MAX_WATCHES],
        pci_reserved: RESERVED,
    };
    watched.pages[0] = Region::new(GPIO, PAGE);
    watched.watches[..3].copy_from_slice(&[
        rule(0x10, 4, Watch::DENY),
        Watch { fixed_bits: !0x0f, fixed_value: 0x80, ..rule(0x14, 4, Watch::FILTER) },
        Watch { watcher: 3, watchers_index: 1, ..rule(0x20, 16, Watch::FILTER) },
    ]);
    watched
}

fn write(offset: u64, size: u8, value: u64) -> Write {
    Write { address: GPIO + offset, size, value }
}

#[test]
fn each_rule_has_its_verdict() {
    let watched = watched();
    let decide = |write| decide(&watched, write, |_| panic!("this is no PCI device"));
    let plain = |write| Verdict::Make { write, question: None };
    assert_eq!(decide(write(0x0f, 1, 7)), plain(write(0x0f, 1, 7)));
    assert_eq!(decide(write(0x13, 1, 0)), Verdict::Deny(&watched.watches[0]));
    assert_eq!(decide(write(0x14, 1, 0x85)), plain(write(0x14, 4, 0x85)));
    assert_eq!(decide(write(0x14, 4, 0x05)), Verdict::Deny(&watched.watches[1]));
    for outside in [write(PAGE, 4, 0), write(0x0e, 4, 0), Write { address: 0, size: 1, value: 0 }] {
        assert_eq!(decide(outside), Verdict::Abort);
    }
    let Verdict::Make { question: Some(question), .. } = decide(write(0x28, 8, 9)) else {
        panic!()
    };
    assert_eq!(question.watcher, VmId::new(3).unwrap());
    assert_eq!(question.event, Event::Write { device: 1, offset: 0x28, size: 8, value: 9 });
}

#[test]
fn only_a_described_store_with_a_permission_fault_is_emulated() {
    const STRH_W7: u64 = 0x9347_004f;
    assert_eq!(Syndrome(STRH_W7).refused_store(), Some((7, 2)));
    let (described, read, walk, translation) = (1 << 24, 1 << 6, 1 << 7, 0b1000);
    for flipped in [described, read, walk, translation] {
        assert_eq!(Syndrome(STRH_W7 ^ flipped).refused_store(), None);
    }
}

fn bridge() -> Header {
    let mut header = [0; 16];
    (header[3], header[6]) = (1 << 16, 0x01_01_00);
    header
}

#[test]
fn linux_can_size_and_place_its_bars_and_windows() {
    let allows = |header: &Header, offset, value| pci::allows(header, offset, 4, value, RESERVED);
    for value in [0xffff_ffff, 0x2000_0000, 0x80, 0] {
        assert!(allows(&[0; 16], 0x10, value));
    }
    assert!(allows(&[0; 16], 0x44, 0x1000_0000), "a capability is no BAR");
    assert!(!allows(&[0; 16], 0x100, 0));
    assert!(allows(&bridge(), 0x18, 0x4001_0100), "the latency timer");

    // A window of 1 GiB above 4 GiB passes over the reserved addresses while it is half written.
    let mut header = bridge();
    assert!(allows(&header, 0x24, 0x3ff1_0001));
    header[9] = 0x3ff1_0001;
    assert!(!allows(&header, 0x04, 0b10));
    (header[10], header[11]) = (0x80, 0x80);
    assert!(allows(&header, 0x04, 0b10));
}

/// Whether a bridge with `header` takes an access to `address`.
fn claims(header: &Header, address: u64) -> bool {
    let inside = |word: u32, high: [u32; 2]| {
        let megabyte = |high: u32, low: u32| u64::from(high) << 12 | u64::from(low & 0xffff) >> 4;
        (megabyte(high[0], word)..=megabyte(high[1], word >> 16)).contains(&(address >> 20))
    };
    header[1] & 0b10 != 0
        && (inside(header[8], [0, 0]) || inside(header[9], [header[10], header[11]]))
}

fn any_write(offsets: std::ops::Range<u64>) -> impl Strategy<Value = (u64, u8, u64)> {
    let value = prop_oneof![
        any::<u64>(),
        0..4_u64,
        (0..4_u64, 0..4_u64).prop_map(|(a, b)| a << 12 | b << 28)
    ];
    (offsets, 0..4_u32, value).prop_map(|(offset, order, value)| {
        (offset >> order << order, 1 << order, value & (u64::MAX >> (64 - (8 << order))))
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 512,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_write_that_is_made_breaks_a_rule((offset, size, value) in any_write(0..0x38)) {
        let watched = watched();
        if let Verdict::Make { write, question } = decide(&watched, write(offset, size, value), |_| [0; 16]) {
            let touches = |index: usize| {
                watched.watches[index].registers.overlaps(Region::new(write.address, write.size.into()))
            };
            prop_assert!(!touches(0));
            prop_assert!(!touches(1) || (write.size == 4 && write.value & !0x0f == 0x80));
            prop_assert_eq!(question.is_some(), touches(2));
        }
    }

    #[test]
    fn no_series_of_writes_renumbers_a_bridge_or_moves_it_over_the_tees(
        writes in prop::collection::vec(any_write(0..0x40), 0..60),
    ) {
        let mut header = bridge();
        for (offset, size, value) in writes {
            // The header type cannot be written.
            if pci::allows(&header, offset, size, value, RESERVED) && offset / 4 != 3 {
                let mut bytes = header[offset as usize / 4].to_le_bytes();
                bytes[offset as usize % 4..][..size.into()].copy_from_slice(&value.to_le_bytes()[..size.into()]);
                header[offset as usize / 4] = u32::from_le_bytes(bytes);
            }
            prop_assert_eq!(header[6] & 0xff_ffff, 0x01_01_00);
            prop_assert!([4, 5, 14].iter().all(|&bar| header[bar] >> 28 != 1));
            prop_assert!((0..256).all(|step| !claims(&header, RESERVED.start + (step << 20))));
        }
    }
}
