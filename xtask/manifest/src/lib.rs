//! The manifest: one TOML file that names a system's VMs, their memory and who may call whom.
//!
//! Values keep their place in the file, so that a fault found later, when an image is built or
//! memory is planned, still points at the line to change. `docs/reference/manifest.md` describes the format.

#![forbid(unsafe_code)]

mod boot;
mod callers;
mod devices;
mod error;
mod files;
mod fit;
mod linux;
mod linux_vm;
mod loans;
mod login;
mod machine;
mod manifest;
mod memory;
mod optee;
mod pals;
mod read;
mod sandbox;
mod source;
mod tee;
mod tees;
mod text;
mod tpm;
mod units;
mod value;

pub use boot::{Boot, KeyChoice, SecureBoot};
pub use error::{Error, Located, Location};
pub use fit::{BootImage, LinuxImage, MIN_HEAP};
pub use linux::{Linux, Module};
pub use linux_vm::LinuxVm;
pub use login::{Login, Password};
pub use machine::{DEFAULT_MACHINE_MEMORY, Machine, parse_machine_memory};
pub use manifest::Manifest;
pub use optee::Optee;
pub use read::VERSION;
pub use sandbox::{Emulated, Parts, Sandbox};
pub use source::{FileBytes, MAX_MANIFEST_SIZE};
pub use tee::{BUILTINS, Builtin, Program, TeeSpec, check_name};
pub use units::{Size, parse_size};
