//! SHA-256 with the core's own instructions, which ring cannot detect on bare metal.

use lull_arch::registers::*;
use lull_bundle::Digest;

type Block = [u8; 64];
const INITIAL_STATE: [u32; 8] = [
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
];
/// What follows the message: a one bit, zeros, and its length in bits.
const FIRST_PADDING: u8 = 0x80;

unsafe extern "C" {
    /// From ring's assembly, of the version that `lull-ring` pins.
    #[link_name = "ring_core_0_17_14__sha256_block_data_order_hw"]
    fn compress(state: &mut [u32; 8], blocks: *const Block, count: usize);
}

pub fn digest(bytes: &[u8]) -> Digest {
    if !ID_AA64ISAR0_EL1.is_set(ID_AA64ISAR0_EL1::SHA2) {
        return lull_bundle::sha256(bytes);
    }
    let (blocks, rest) = bytes.as_chunks();
    let mut last = [[0; size_of::<Block>()]; 2];
    let last = &mut last[..(rest.len() + 1 + size_of::<u64>()).div_ceil(size_of::<Block>())];
    let (front, length) = last.as_flattened_mut().split_last_chunk_mut().expect("it has a block");
    front[..rest.len()].copy_from_slice(rest);
    front[rest.len()] = FIRST_PADDING;
    *length = (bytes.len() as u64 * 8).to_be_bytes();

    let mut state = INITIAL_STATE;
    for blocks in [blocks, last].into_iter().filter(|blocks| !blocks.is_empty()) {
        // SAFETY: the core has the instructions, and there are that many blocks: one at least.
        unsafe { compress(&mut state, blocks.as_ptr(), blocks.len()) };
    }
    zerocopy::transmute!(state.map(u32::to_be_bytes))
}
