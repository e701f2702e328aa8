//! See [`lull_fuzz::tees`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| lull_fuzz::tees::check(input));
