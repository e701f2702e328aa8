//! The values are those of the SMMUv3's manual.

use lull_smmu::{Refusal, TRANSLATED, stream_entry};

#[test]
fn a_stream_entry_translates_40_bits_at_stage_2_and_records_faults() {
    let entry = stream_entry(TRANSLATED, 5, 0x7fe1_2000);
    assert_eq!(entry[..4], [0xd, 1 << 44, 0x040a_3558_0000_0005, 0x7fe1_2000]);
}

#[test]
fn events_are_told_in_words() {
    for (record, stream, words) in [
        ([0x18_0000_0010, 0, 0x1234, 0], 0x18, "DMA write to 0x1234"),
        ([0x100_0000_0013, 1 << 35, 0x1234, 0], 0x100, "DMA read from 0x1234"),
        ([0x700_0000_0002, 0, 0, 0], 0x700, "all DMA"),
    ] {
        let refusal = Refusal::decode(record);
        assert_eq!((refusal.stream, refusal.to_string().as_str()), (stream, words));
    }
}
