//! Lull's packages, and a real Debian that has them. Installing it is slow, so all this needs `--full`.

mod card;
mod life;
mod packages;
mod services;

use lull::emulate::qemu::Options;
use lull::host::process;
use lull_system_tests::tool;
use std::path::Path;
use std::time::Duration;

/// A bound for what compiles or installs in the guest.
const LONG: Duration = Duration::from_secs(3600);

/// The shipped system, as the device in `state`.
fn device(state: &Path) -> Options {
    Options { system: Some("debian".into()), state: Some(state.into()), ..Options::default() }
}

/// Runs `package` into `folder`.
fn package(folder: &Path, arguments: &[&str]) {
    process::run(tool().arg("package").args(arguments).arg("--out").arg(folder)).unwrap();
}
