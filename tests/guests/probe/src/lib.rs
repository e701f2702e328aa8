//! What the test guests share: caught exceptions, register canaries, debugging and random input.

#![no_std]

pub mod canaries;
pub mod catch;
pub mod debug;
pub mod fuzz;
pub mod hidden;
pub mod mailbox;

/// The next word of a command as a hexadecimal number; 0 if there is none.
pub fn number<'a>(words: &mut impl Iterator<Item = &'a str>) -> u64 {
    words
        .next()
        .and_then(|word| u64::from_str_radix(word.trim_start_matches("0x"), 16).ok())
        .unwrap_or(0)
}
