//! The configuration space that an isolated Linux sees in place of a function's own.
//!
//! The real one would let it move its BARs over other VMs' devices. The stand-in is plain memory,
//! so EL2 emulates nothing: a BAR there reads back as all ones, which Linux takes for no BAR, and
//! an Enhanced Allocation capability says where the registers are.

use super::Function;
use alloc::{vec, vec::Vec};
use lull_abi::DeviceInfo;

const HEADER_WORDS: usize = 16;
const MEMORY_AND_DMA: u32 = 0b110;
const HAS_CAPABILITIES: u32 = 1 << 20;
const MULTI_FUNCTION: u32 = 1 << 23;
const PIN_A: u32 = 1 << 8;

const ENHANCED_ALLOCATION: u32 = 0x14;
/// An enabled entry for memory, with no second choice of type, and a base and a size to follow.
const MEMORY_ENTRY: u32 = 1 << 31 | 0xff << 16 | 2;

/// The first words of it. The rest are zeros.
pub(super) fn configuration(function: &Function, seen: &DeviceInfo) -> Vec<u32> {
    let [vendor, device] = function.pci_id.map(u32::from);
    let mut words = vec![0; HEADER_WORDS];
    words[..4].copy_from_slice(&[
        vendor | device << 16,
        MEMORY_AND_DMA | HAS_CAPABILITIES,
        function.class,
        MULTI_FUNCTION,
    ]);
    words[11] = function.subsystem;
    words[13] = 4 * HEADER_WORDS as u32;
    words[15] = function.interrupt.map_or(0, |_| PIN_A);

    let bars = || (0_u32..).zip(seen.registers).filter(|(_, bar)| bar.size > 0);
    words.push(ENHANCED_ALLOCATION | (bars().count() as u32) << 16);
    for (index, bar) in bars() {
        words.extend([MEMORY_ENTRY | index << 4, bar.start as u32, (bar.size - 1) as u32 & !3]);
    }
    words
}
