//! The verifier of the USB channel, for a machine without the host tool.

#![forbid(unsafe_code)]

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let outcome = lull_usb_verifier::Serve::parse().run();
    outcome.inspect_err(|cause| eprintln!("error: {cause}")).map_or(1, |()| 0).into()
}
