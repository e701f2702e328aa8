//! See [`lull_fuzz::vault`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| lull_fuzz::vault::check(input));
