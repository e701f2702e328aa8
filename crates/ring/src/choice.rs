//! Chooses at run time between ring's routines that use the cryptography instructions and those
//! that do not. So one image, and one digest of a PAL, serves every core.
//!
//! ring cannot detect them without an operating system. The tool compiles it as if every core had
//! them, and `build.rs` renames the routines that it then calls. These take their names.

use core::ffi::{c_int, c_void};
use lull_arch::vector::uses_cryptography;

/// A key schedule, a table or a state that only ring knows the form of.
type Opaque = *mut c_void;
/// A nonce, and then a big-endian count of blocks.
type Counter = [[u8; 4]; 4];
const BLOCK: usize = 16;

/// Defines ring's `$name`, which runs either the real one or `$other`.
macro_rules! choose {
    ($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?, else $other:ident) => {
        #[unsafe(export_name = concat!("ring_core_0_17_14__", stringify!($name)))]
        unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            unsafe extern "C" {
                #[link_name = concat!("lull_", stringify!($name))]
                fn accelerated($($argument: $type),*) $(-> $result)?;
            }
            // SAFETY: ring vouches for the arguments, which both take alike. The first runs only
            // on a core that has the instructions.
            unsafe {
                if uses_cryptography() { accelerated($($argument),*) } else { $other($($argument),*) }
            }
        }
    };
}

macro_rules! from_ring {
    ($($name:ident($($type:ty),*) $(-> $result:ty)?;)*) => {
        unsafe extern "C" {$(
            #[link_name = concat!("ring_core_0_17_14__", stringify!($name))]
            fn $name($(_: $type),*) $(-> $result)?;
        )*}
    };
}

from_ring! {
    sha256_block_data_order_nohw(Opaque, *const u8, usize);
    vpaes_set_encrypt_key(*const u8, c_int, Opaque) -> c_int;
    vpaes_ctr32_encrypt_blocks(*const u8, *mut u8, usize, Opaque, *const Counter);
    gcm_init_neon(Opaque, Opaque);
    gcm_gmult_neon(Opaque, Opaque);
    gcm_ghash_neon(Opaque, Opaque, *const u8, usize);
}

choose!(sha256_block_data_order_hw(state: Opaque, data: *const u8, blocks: usize), else sha256_block_data_order_nohw);
choose!(aes_hw_set_encrypt_key(bytes: *const u8, bits: c_int, key: Opaque) -> c_int, else vpaes_set_encrypt_key);
choose!(
    aes_hw_ctr32_encrypt_blocks(input: *const u8, output: *mut u8, blocks: usize, key: Opaque, counter: *const Counter),
    else vpaes_ctr32_encrypt_blocks
);
choose!(gcm_init_clmul(table: Opaque, hash_key: Opaque), else gcm_init_neon);
choose!(gcm_gmult_clmul(tag: Opaque, table: Opaque), else gcm_gmult_neon);
choose!(
    aes_gcm_enc_kernel(input: *const u8, bits: usize, output: *mut u8, tag: Opaque, counter: &mut Counter, key: Opaque, table: Opaque),
    else encrypt_then_hash
);
choose!(
    aes_gcm_dec_kernel(input: *const u8, bits: usize, output: *mut u8, tag: Opaque, counter: &mut Counter, key: Opaque, table: Opaque),
    else hash_then_decrypt
);

/// # Safety
///
/// As for ring's `aes_gcm_enc_kernel`: `bits` are one or more whole blocks.
unsafe fn encrypt_then_hash(
    input: *const u8,
    bits: usize,
    output: *mut u8,
    tag: Opaque,
    counter: &mut Counter,
    key: Opaque,
    table: Opaque,
) {
    // SAFETY: the caller's promise.
    unsafe {
        apply_key_stream(input, bits / 8, output, counter, key);
        gcm_ghash_neon(tag, table, output, bits / 8);
    }
}

/// # Safety
///
/// As for [`encrypt_then_hash`].
unsafe fn hash_then_decrypt(
    input: *const u8,
    bits: usize,
    output: *mut u8,
    tag: Opaque,
    counter: &mut Counter,
    key: Opaque,
    table: Opaque,
) {
    // SAFETY: the caller's promise.
    unsafe {
        gcm_ghash_neon(tag, table, input, bits / 8);
        apply_key_stream(input, bits / 8, output, counter, key);
    }
}

/// # Safety
///
/// Both buffers must hold `length` bytes, in one or more whole blocks.
unsafe fn apply_key_stream(
    input: *const u8,
    length: usize,
    output: *mut u8,
    counter: &mut Counter,
    key: Opaque,
) {
    // SAFETY: the caller's promise.
    unsafe { vpaes_ctr32_encrypt_blocks(input, output, length / BLOCK, key, counter) };
    let [.., count] = counter;
    *count = u32::from_be_bytes(*count).wrapping_add((length / BLOCK) as u32).to_be_bytes();
}
