//! See [`lull_fuzz::bundle`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| lull_fuzz::bundle::check(input));
