//! Boots a system in QEMU, for people and for tests.
//!
//! ```no_run
//! # use std::time::Duration;
//! use lull::emulate::qemu::{Guest, Options};
//!
//! let mut guest = Guest::boot(&Options { cpus: Some(4), ..Options::default() })?;
//! let output = guest.run("nproc", Duration::from_secs(30))?;
//! assert_eq!(output.text(), "4\n");
//! # Ok::<(), miette::Report>(())
//! ```

mod agent;
mod boot_disk;
mod card;
mod console;
pub mod debian;
mod device;
mod emulator;
mod guest;
mod host_access;
mod interactive;
mod machine;
mod options;
mod qmp;
mod raspi4b;
mod screen;
mod soc;
mod stand_in;
mod virt;

pub use crate::build::boards::{Model, rpi4::Uart};
pub use crate::build::firmware::Firmware;
pub use crate::emulate::state::DeviceSecret;
pub use agent::{Output, check_command};
pub use guest::{Guest, TimedOut};
pub use host_access::Network;
pub use interactive::{SHUTDOWN_LIMIT, interact};
pub use options::Options;
pub(crate) use qmp::Qmp;
pub(crate) use screen::console_devices;
pub use screen::{SCREEN, Screen};
pub use virt::add_smmu;
