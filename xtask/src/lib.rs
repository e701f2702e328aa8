//! Lull's host tool: fetches what a system needs, builds it and boots it in QEMU.

pub mod bench;
pub mod boards;
pub mod cache;
pub mod cross;
pub mod debian;
pub mod dist;
pub mod doctor;
pub mod files;
pub mod firmware;
pub mod flash;
pub mod fuzz;
pub mod image;
pub mod kernel;
pub mod new_tee;
pub mod optee;
pub mod pal;
pub mod peers;
pub mod process;
pub mod progress;
pub mod python;
pub mod qemu;
pub mod rootfs;
pub mod signing;
pub mod state;
pub mod suites;
pub mod symbolize;
pub mod system;
mod table;
pub mod tcb;
pub mod text;
pub mod toolchain;
pub mod usb;
pub mod user_keys;
pub mod verify;
pub mod workspace;

pub use toolchain::Toolchain;
