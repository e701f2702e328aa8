//! Runs a system in QEMU, with its device's state and its emulated peers.

pub mod peers;
pub mod qemu;
pub mod state;
