//! OP-TEE's SMC protocol, as far as a dispatcher must know it: registers only.

use core::ops::RangeInclusive;

/// What Linux's driver gets in x0 from an instance that is stopped or absent.
pub const NOT_AVAILABLE: u64 = 7;
/// SMCCC's answer to a function that nobody implements.
pub const UNKNOWN_FUNCTION: u64 = u64::MAX;

/// OP-TEE's SMC at the end of its cold boot, with its vector table in x1.
pub const BOOT_DONE: u32 = 0xbe00_0000;
/// Its SMC at the end of starting a core, with 0 in x1 for success.
pub const CORE_STARTED: u32 = 0xbe00_0001;
/// Its SMC at the end of a call, with the results in x1-x4.
pub const CALL_DONE: u32 = 0xbe00_0005;

/// The offset of the vector that starts a core.
pub const START_CORE_VECTOR: u64 = 8;
const STANDARD_CALL_VECTOR: u64 = 0;
const FAST_CALL_VECTOR: u64 = 4;

const FAST_CALL: u32 = 1 << 31;
const TRUSTED_OS_OWNERS: RangeInclusive<u32> = 50..=63;
const RETURN_FROM_RPC: u32 = 0x3200_0003;
const RPC_RESULTS: RangeInclusive<u32> = 0xffff_0000..=0xffff_fffe;

/// OP-TEE's thread number, in x3 of an RPC. The bits above it carry the generation,
/// or a call from before a restart could resume a stranger's thread.
const THREAD_BITS: u32 = 8;
const THREAD_MASK: u64 = (1 << THREAD_BITS) - 1;

/// Whether SMCCC assigns `function` to a trusted OS.
pub fn owns(function: u32) -> bool {
    TRUSTED_OS_OWNERS.contains(&((function >> 24) & 0x3f))
}

/// Whether Linux's `function` carries on with a suspended call.
#[inline]
pub fn resumes(function: u32) -> bool {
    function == RETURN_FROM_RPC
}

/// Whether OP-TEE's `status` for Linux's `function` suspends the call.
#[inline]
pub fn suspends(function: u32, status: u64) -> bool {
    function & FAST_CALL == 0 && RPC_RESULTS.contains(&(status as u32))
}

/// Turns Linux's x0-x7 into OP-TEE's, and returns the offset of the vector to enter.
/// `None` if the call belongs to an earlier generation.
#[inline]
pub fn admit(arguments: &mut [u64; 8], generation: u64) -> Option<u64> {
    let function = arguments[0] as u32;
    arguments[0] = function.into();
    if resumes(function) {
        if arguments[3] as u32 != tag(arguments[3], generation) {
            return None;
        }
        arguments[3] &= THREAD_MASK;
    }
    Some(if function & FAST_CALL == 0 { STANDARD_CALL_VECTOR } else { FAST_CALL_VECTOR })
}

/// Turns OP-TEE's x1-x4 into Linux's x0-x3.
#[inline]
pub fn results(function: u32, mut results: [u64; 4], generation: u64) -> [u64; 4] {
    if suspends(function, results[0]) {
        results[3] = tag(results[3], generation).into();
    }
    results
}

/// Linux's driver keeps only 32 bits of x3.
fn tag(thread: u64, generation: u64) -> u32 {
    (generation << THREAD_BITS | thread & THREAD_MASK) as u32
}
