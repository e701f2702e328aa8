//! See [`lull_fuzz::calls`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| lull_fuzz::calls::check(input));
