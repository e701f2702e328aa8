//! Lull's packages, and a real Debian that has them. Installing it is slow, so all this needs `--full`.

mod card;
mod life;
mod luks;
mod packages;
mod services;

use lull::emulate::qemu::Options;
use lull::host::process;
use lull_system_tests::{Machine, tool};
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

/// Runs a command that must succeed, and returns its output.
#[track_caller]
fn long(linux: &mut Machine, command: &str) -> String {
    let output = linux.guest.run(command, LONG).unwrap();
    assert_eq!(output.status, 0, "{command}\n{}{}", output.text(), output.error_text());
    output.text()
}

#[track_caller]
fn apt(linux: &mut Machine, arguments: &str) {
    long(linux, &format!("DEBIAN_FRONTEND=noninteractive apt-get --yes {arguments}"));
}
