//! See [`lull_fuzz::token`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| lull_fuzz::token::check(input));
