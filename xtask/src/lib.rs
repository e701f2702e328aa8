//! Lull's host tool: fetches what a system needs, builds it and boots it in QEMU.
//!
//! Each group of modules uses only those before it: [`host`], [`build`], [`emulate`], [`commands`].

pub mod build;
pub mod commands;
pub mod emulate;
pub mod host;

pub use host::toolchain::Toolchain;
