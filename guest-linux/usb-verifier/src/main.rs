//! The verifier of the USB channel, for a machine without the host tool.

#![forbid(unsafe_code)]

use std::process::ExitCode;

use lull_text::{complain, parse_arguments};

fn main() -> ExitCode {
    let outcome = parse_arguments::<lull_usb_verifier::Serve>(2).run();
    outcome.inspect_err(|cause| complain(format!("error: {cause}"))).map_or(1, |()| 0).into()
}
