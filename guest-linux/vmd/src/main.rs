//! Runs one isolated Linux VM from the main Linux, and stands between the two.
//!
//! The VM is hostile. Nothing that it sends may stop this program, or make it use more than a
//! fixed amount of memory or disk.

#![deny(unsafe_code)]

mod clients;
mod daemon;
mod input;
mod life;
mod limit;
mod log;
mod runner;
mod session;
mod store;
#[allow(unsafe_code)]
mod sys;
mod tap;
mod uinput;

use std::convert::Infallible;
use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::process::ExitCode;
use std::{env, io};

use anyhow::{Context, Result, bail};
use lull_client::{Escaped, Lull};
use lull_sandbox_protocol::{Settings, local};

use daemon::Daemon;
use log::Log;

const USAGE: &str = "usage: lull-vmd NAME

Runs the isolated Linux VM NAME, as /etc/lull/vms/NAME describes it, until it is killed.";

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(|word| word.to_string_lossy()).collect();
    match arguments.as_slice() {
        [flag] if flag == "-h" || flag == "--help" => {
            println!("{USAGE}");
            return ExitCode::SUCCESS;
        }
        [name] => {
            let Err(error) = run(name);
            eprintln!("lull-vmd: {}", Escaped::line(format!("{error:#}").as_bytes()));
        }
        _ => eprintln!("{USAGE}"),
    }
    ExitCode::FAILURE
}

fn run(name: &str) -> Result<Infallible> {
    // Also makes sure that the name is fit for a path.
    Lull::new().info(name)?;
    let settings =
        Settings::read(&Path::new(Settings::FOLDER).join(name)).map_err(anyhow::Error::msg)?;
    let _lock = lock(name)?;
    let log = Log::new(Path::new("/var/log/lull").join(format!("{name}.log")));
    let served = Daemon::new(name, settings, &log).and_then(Daemon::serve);
    served.inspect_err(|error| log.write(format_args!("the daemon ends: {error:#}")))
}

/// Keeps a second daemon from taking the first one's socket and channel.
fn lock(name: &str) -> Result<File> {
    let path = local::socket_path(name).with_extension("lock");
    let file = create_private_folder(Path::new(local::SOCKETS)).and_then(|()| File::create(&path));
    let file = file.with_context(|| format!("cannot create {}", path.display()))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("`{name}` has a daemon already"),
        locked => locked.map(|()| file).with_context(|| format!("cannot lock {}", path.display())),
    }
}

/// Creates a folder for root alone, and any parents as usual.
fn create_private_folder(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
