//! See [`lull_fuzz::channel`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| lull_fuzz::channel::check(input));
