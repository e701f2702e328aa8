//! [`ring`], with the assembly that its own build leaves out on bare metal.
//!
//! There it uses no optional CPU feature and needs the MMU on, and `rand::SystemRandom` links only
//! with a source, such as the one from `lull_sdk::system_random!`.

#![no_std]
#![forbid(unsafe_code)]

pub use ring::*;
