//! Which of Linux's writes to PCI configuration space leave the TEEs' devices undisturbed.
//!
//! A device ignores writes to its read-only bits, so no decision rests on a flag that is written.

use lull_abi::Region;

/// The first 16 words of a function's configuration space.
pub type Header = [u32; 16];

/// The header of a function that does not answer. No write to its header is allowed.
pub const ABSENT: Header = [u32::MAX; _];

/// Extended capabilities start here. They can add functions and BARs, and resize BARs.
const EXTENDED: u64 = 0x100;

const COMMAND: usize = 1;
const DECODES_MEMORY: u32 = 1 << 1;
const HEADER_TYPE: usize = 3;
const BUS_NUMBERS: usize = 6;
const WINDOW: usize = 8;
const PREFETCH_WINDOW: usize = 9;
const PREFETCH_BASE_HIGH: usize = 10;
const PREFETCH_LIMIT_HIGH: usize = 11;

/// Whether Linux may write `size` bytes of `value` at `offset` of the function that has `header`.
/// The write must be aligned, and `reserved` must be aligned to its size and larger than any BAR.
pub fn allows(header: &Header, offset: u64, size: u8, value: u64, reserved: Region) -> bool {
    let (index, shift) = ((offset / 4) as usize, 8 * (offset % 4));
    if offset >= EXTENDED || size > 4 {
        return false;
    }
    let mut after = *header;
    let Some(word) = after.get_mut(index) else { return true };
    let lanes = (((1_u64 << (8 * size)) - 1) << shift) as u32;
    *word = *word & !lanes | (value << shift) as u32 & lanes;

    let points_at_reserved = reserved.contains(Region::new(after[index].into(), 1));
    match ((header[HEADER_TYPE] >> 16) & 0x7f, index) {
        // An endpoint's BARs and its ROM, then a bridge's.
        (0, 4..=9 | 12) | (1, 4 | 5 | 14) => !points_at_reserved,
        (0, _) => true,
        // Devices take their stream IDs from the bus numbers. The top byte is a latency timer.
        (1, BUS_NUMBERS) => (header[index] ^ after[index]) << 8 == 0,
        (1, _) => after[COMMAND] & DECODES_MEMORY == 0 || !forwards(&after, reserved),
        _ => false,
    }
}

/// Whether one of a bridge's windows takes in a part of `region`.
fn forwards(bridge: &Header, region: Region) -> bool {
    let window = |word: u32, base_high: u32, limit_high: u32| {
        // A bridge may lack the upper bits of the base, which would lower it.
        let base = u64::from(base_high & 0xff) << 32 | u64::from(word & 0xfff0) << 16;
        let limit = u64::from(limit_high) << 32 | u64::from(word | 0xf_ffff);
        Region::between(base, limit.saturating_add(1))
    };
    let high = (bridge[PREFETCH_BASE_HIGH], bridge[PREFETCH_LIMIT_HIGH]);
    window(bridge[WINDOW], 0, 0).overlaps(region)
        || window(bridge[PREFETCH_WINDOW], high.0, high.1).overlaps(region)
}
