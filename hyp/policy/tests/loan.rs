//! A borrowed function's configuration space.

use lull_abi::Region;
use lull_policy::loan::{Access, Setup, Verdict, decide};
use lull_policy::pci;

const RESERVED: Region = Region::new(0x1000_0000, 0x1000_0000);

fn verdict(offset: u64, size: u8, written: Option<u64>, is_lent: bool) -> Verdict {
    decide(Access { offset, size, written }, is_lent, || [0; 16], RESERVED)
}

fn every_access() -> impl Iterator<Item = (u64, u8)> {
    (0..4096).flat_map(|offset| [1, 2, 4, 8].map(|size| (offset, size)))
}

#[test]
fn linux_reaches_nothing_of_a_lent_function() {
    for (offset, size) in every_access() {
        let verdicts = [None, Some(0)].map(|written| verdict(offset, size, written, true));
        let is_valid = size < 8 && offset.is_multiple_of(size.into());
        assert_eq!(
            verdicts,
            if is_valid { [Verdict::Absent, Verdict::Deny] } else { [Verdict::Abort; 2] }
        );
    }
}

#[test]
fn otherwise_it_reads_all_and_writes_only_the_command_and_the_bars() {
    let mut written = Vec::new();
    for offset in (0..4096).step_by(4) {
        assert_eq!(verdict(offset, 4, None, false), Verdict::Make);
        match verdict(offset, 4, Some(0x2000_0006), false) {
            Verdict::Make => written.push(offset),
            other => assert_eq!(other, Verdict::Absent),
        }
    }
    assert_eq!(written, [0x04, 0x10, 0x14, 0x18, 0x1c, 0x20, 0x24, 0x30]);
    assert_eq!(verdict(0x10, 4, Some(RESERVED.start), false), Verdict::Deny);
    assert_eq!(verdict(0x13, 1, Some(0x1f), false), Verdict::Deny);
}

#[test]
fn a_function_that_cannot_be_read_is_not_written() {
    for (offset, size) in every_access() {
        let access = Access { offset, size, written: Some(0) };
        assert_ne!(decide(access, false, || pci::ABSENT, RESERVED), Verdict::Make, "{access:?}");
    }
}

#[test]
fn only_a_write_that_may_be_made_has_the_header_read() {
    let unread = || panic!("the header was read");
    for (size, written, is_lent) in [(8, Some(0), false), (4, None, false), (4, Some(0), true)] {
        decide(Access { offset: 0x10, size, written }, is_lent, unread, RESERVED);
    }
}

#[test]
fn a_hand_over_stops_decoding_first_and_starts_it_last() {
    let header = std::array::from_fn(|word| 0xabcd_0000 | word as u32);
    let writes: Vec<_> = Setup::of(&header).writes().collect();
    assert_eq!(
        [writes[0], writes[1], writes[6], writes[7]],
        [(4, 0), (0x10, header[4]), (0x24, header[9]), (4, 1)]
    );
    assert_eq!(Setup::lent([0; 6]).writes().last(), Some((4, 0x406)));
}
