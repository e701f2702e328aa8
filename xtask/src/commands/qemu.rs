//! `cargo xtask qemu`.

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::ExitCode;
use std::time::Duration;

use miette::Result;

use crate::emulate::qemu::{Guest, Options, SHUTDOWN_LIMIT, TimedOut, check_command, interact};

// The statuses of timeout(1), which commands seldom use for anything else.
const TIMED_OUT: u8 = 124;
const COMMAND_NOT_RUN: u8 = 125;

/// The command's arguments.
#[derive(clap::Args, Debug)]
pub struct Arguments {
    /// Runs a command in Linux's shell, passes on its output and exit status, and powers off
    #[arg(long, value_name = "CMD", allow_hyphen_values = true)]
    run: Option<OsString>,
    #[command(flatten)]
    options: Options,
}

/// Boots the system, and reports any failure itself.
pub fn main(arguments: Arguments) -> ExitCode {
    let (outcome, failed) = match &arguments.run {
        Some(command) => (run(arguments.options, command), COMMAND_NOT_RUN),
        None => (interact(&arguments.options).map(|()| 0), 1),
    };
    ExitCode::from(outcome.unwrap_or_else(|failure| {
        eprintln!("Error: {failure:?}");
        if failure.is::<TimedOut>() { TIMED_OUT } else { failed }
    }))
}

fn run(mut options: Options, command: &OsStr) -> Result<u8> {
    let command = command.as_encoded_bytes();
    check_command(command)?;
    options.qemu_args.insert(0, "-no-reboot".into());
    let mut guest = Guest::boot(&options)?;
    let status = guest.stream(command, Duration::MAX, &mut io::stdout(), &mut io::stderr())?;
    // The command's status stands, whatever Linux does next.
    if let Err(failure) = guest.power_off(SHUTDOWN_LIMIT) {
        eprintln!("warning: {failure}");
    }
    Ok(status)
}
