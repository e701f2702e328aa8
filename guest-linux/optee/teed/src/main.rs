//! Keeps an OP-TEE's supplicant running, and stands between it and the driver.
//!
//! The driver lets a new supplicant open its device only once OP-TEE has freed all buffers of the
//! last one, which OP-TEE cannot do while its requests wait for an answer. So this program holds
//! the device, and supplicants come and go behind it. Its own supervisor does the same for it.

mod driver;
mod keeper;
mod supplicant;

use std::convert::Infallible;
use std::env;
use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::ExitCode;

use lull_client::{Escaped, Lull};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const USAGE: &str = "usage: lull-teed NAME DEVICE [ARGUMENT...]

Runs tee-supplicant with those arguments for the OP-TEE instance NAME, whose device is
/dev/teeprivN, and starts it again whenever it ends. If descriptor 3 is that device, it uses that.";

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [flag] if flag == "-h" || flag == "--help" => {
            println!("{USAGE}");
            return ExitCode::SUCCESS;
        }
        [name, device, arguments @ ..] => {
            let Err(error) = run(&name.to_string_lossy(), device.as_ref(), arguments);
            say(error);
        }
        _ => eprintln!("{USAGE}"),
    }
    ExitCode::FAILURE
}

fn run(name: &str, device: &Path, arguments: &[OsString]) -> Result<Infallible> {
    let optee = Lull::new().open_optee(name)?;
    // A killed client can leave a file open until OP-TEE is restarted.
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    // Only this process can answer the requests that it has taken.
    std::fs::write("/proc/self/oom_score_adj", "-1000")?;
    let driver = driver::Driver::open(device)
        .map_err(|cause| format!("cannot open {}: {cause}", device.display()))?;
    let _last_will = optee.attend(driver.as_fd()).inspect_err(|cause| {
        say(format_args!("calls would hang if this program were killed: {cause}"));
    });
    keeper::serve(optee, driver, arguments)
}

/// A log that cannot be written must not stop it.
fn say(line: impl ToString) {
    let line = format!("lull-teed: {}\n", Escaped::line(line.to_string().as_bytes()));
    let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
}
