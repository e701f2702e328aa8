//! The log ring, against a vector that forgets nothing.

use lull_abi::LOG_CHUNK;
use lull_policy::log::{CAPACITY, Chunk, Log};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[test]
fn only_an_open_line_is_ended() {
    let mut log = Log::EMPTY;
    log.end_line();
    log.append(b"open");
    log.end_line();
    log.end_line();
    let chunk = log.read(0);
    assert_eq!(&chunk.bytes[..chunk.count], b"open\n");
}

fn any_length() -> impl Strategy<Value = usize> {
    prop_oneof![0..2 * LOG_CHUNK, 0..2 * CAPACITY]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_guest_writes_the_hypervisors_mark_and_nothing_else_is_changed(
        before in CAPACITY - 8..CAPACITY + 8,
        writes in prop::collection::vec("(lull|lu|ll|l|:|\n| ){0,6}", 1..12),
    ) {
        let mut log = Log::EMPTY;
        log.append(&vec![b'.'; before]);
        writes.iter().for_each(|text| log.append_from_guest(text.as_bytes()));
        let mut kept = String::new();
        while let Chunk { count: count @ 1.., bytes, .. } = log.read((before + kept.len()) as u64) {
            kept += str::from_utf8(&bytes[..count]).unwrap();
        }
        prop_assert_eq!(kept, writes.concat().replace("lull:", "lull\\:"));
    }

    #[test]
    fn a_read_gives_the_nearest_bytes_that_are_kept(
        writes in prop::collection::vec((any_length(), 0..4 * CAPACITY), 1..8),
    ) {
        let (mut log, mut all) = (Log::EMPTY, Vec::new());
        for (length, somewhere) in writes {
            // A prime period never lines up with the ring.
            let bytes: Vec<u8> = (all.len()..).take(length).map(|at| (at % 251) as u8).collect();
            log.append(&bytes);
            all.extend(bytes);

            let oldest = all.len().saturating_sub(CAPACITY);
            let edges = [oldest, CAPACITY - 5, all.len().saturating_sub(5), all.len()];
            for asked in [0, somewhere, usize::MAX].into_iter().chain(edges) {
                let position = asked.clamp(oldest, all.len());
                let count = LOG_CHUNK.min(all.len() - position);
                let mut bytes = [0; LOG_CHUNK];
                bytes[..count].copy_from_slice(&all[position..][..count]);
                let expected = Chunk { position: position as u64, count, bytes };
                prop_assert_eq!(log.read(asked as u64), expected);
            }
        }
    }
}
