//! See [`lull_fuzz::manifest`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| lull_fuzz::manifest::check(input));
