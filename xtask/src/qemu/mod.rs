//! Boots a system in QEMU, for people and for tests.
//!
//! ```no_run
//! # use std::time::Duration;
//! use lull::qemu::{Guest, Options};
//!
//! let mut guest = Guest::boot(&Options { cpus: Some(4), ..Options::default() })?;
//! let output = guest.run("nproc", Duration::from_secs(30))?;
//! assert_eq!(output.text(), "4\n");
//! # Ok::<(), miette::Report>(())
//! ```

mod agent;
mod card;
pub mod command;
mod console;
mod device;
mod emulator;
mod guest;
mod machine;
mod options;
mod qmp;
mod raspi4b;
mod screen;
mod virt;

pub use crate::boards::{Model, rpi4::Uart};
pub use crate::firmware::Firmware;
pub use agent::Output;
pub use emulator::hand_over;
pub use guest::{Guest, TimedOut};
pub use options::{DeviceSecret, Options};
pub(crate) use qmp::Qmp;
pub(crate) use screen::console_devices;
pub use screen::{SCREEN, Screen};
pub(crate) use virt::add_smmu;
