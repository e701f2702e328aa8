//! Builds systems, and the images that boards boot. It starts no machine.

pub mod boards;
pub(crate) mod clients;
pub mod cross;
pub(crate) mod ext4;
pub mod firmware;
pub mod image;
pub mod kernel;
mod libtpms;
pub mod optee;
pub mod packages;
pub mod program;
pub mod release;
pub mod rootfs;
pub mod secure_boot;
pub mod signing;
pub mod system;
pub mod usb_verifier;
pub mod user_keys;
pub(crate) mod vault;
