//! See [`lull_fuzz::devicetree`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| lull_fuzz::devicetree::check(input));
