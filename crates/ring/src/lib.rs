//! [`ring`], with the assembly that its own build leaves out on bare metal.
//!
//! There it needs the MMU on, and `rand::SystemRandom` links only with a source, such as the one
//! from `lull_sdk::system_random!`. It uses the AES and SHA-256 instructions if the core has them.

#![no_std]

#[cfg(target_os = "none")]
mod choice;

pub use ring::*;
