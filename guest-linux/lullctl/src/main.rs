//! Calls and manages Lull's TEEs from Linux's shell.

#![deny(unsafe_code)]

mod attest;
mod boot;
mod bt;
mod call;
mod confirm;
mod console;
mod daemon;
mod enrol;
mod key;
mod load;
mod log;
mod machine;
#[cfg(feature = "manual")]
mod manual;
mod output;
mod pal;
mod ping;
mod relay;
mod run;
mod selftest;
mod status;
mod storage;
mod table;
mod update;
mod usb;
mod vm;
mod wifi;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use lull_client::{Escaped, Lull};
use lull_durable as durable;
use lull_text::{complain, parse_arguments};

/// Calls and manages the TEEs of the Lull hypervisor.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Lists the TEEs and their states
    List {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Counts each VM's exits to the hypervisor, by cause
    Stats {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Says what this machine protects the TEEs from, and what it does not
    Machine {
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
    /// Tries every core, calls, restarts and denials, and writes a report that holds no secret
    Selftest(selftest::Arguments),
    /// Calls a TEE's method, or sends it standard input, and prints the reply
    Call {
        /// The TEE
        name: String,
        /// A method of its interface [default: standard input is the request]
        method: Option<String>,
        /// Its arguments as an object, or - for standard input
        #[arg(default_value = "{}")]
        json: String,
    },
    /// Keeps TEEs' sealed storage on the disk, until it is killed
    Storage(storage::Arguments),
    /// Registers a PAL, calls it with standard input, and unregisters it
    Load(load::Arguments),
    /// Lists the PALs with their owners, or evicts one
    #[command(subcommand)]
    Pal(pal::Command),
    /// Times empty calls into a TEE
    Ping {
        /// The TEE
        name: String,
        /// How many calls to make
        #[arg(short, long, value_name = "N", default_value = "10")]
        count: NonZeroU32,
    },
    /// Prints a TEE's log, or the hypervisor's
    Log {
        /// The TEE, or `lull` for the hypervisor
        #[arg(default_value = log::HYPERVISOR)]
        name: String,
    },
    /// Wipes and reloads a TEE, and fails the calls that are using it
    Restart {
        /// The TEE
        name: String,
    },
    /// Runs a command in an isolated Linux VM, and exits with its status
    Run {
        /// The VM. Its table in the manifest must say `commands = true`
        name: String,
        /// A line for the VM's shell, or a program and its arguments
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<OsString>,
    },
    /// Waits until an isolated Linux VM is up
    Wait {
        /// The VM
        name: String,
        /// Fail after so many seconds
        #[arg(short, long, value_name = "SECONDS")]
        timeout: Option<NonZeroU32>,
    },
    /// Says whether an isolated Linux VM is up, and how often it has failed
    Status {
        /// The VM
        name: String,
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
    /// Writes a signed token that says what this device runs, for `lull verify`
    Attest(attest::Arguments),
    /// Prints the key that verifies this device's tokens, in PEM form
    PublicKey(attest::Vault),
    /// Keeps the certificate by which this device's owner vouches for that key
    #[command(alias = "enroll")]
    Enrol(enrol::Arguments),
    /// Installs a bundle beside the running one, for one trial boot
    Update(update::Arguments),
    /// Makes and uses keys that never leave the keystore
    Key(key::Arguments),
    /// Has the user approve a text on the trusted console, and can write a token that proves it
    Confirm(confirm::Arguments),
    /// Manages the phrase by which the user knows the trusted console
    Console(console::Arguments),
    /// Asks the Bluetooth sandbox
    Bt(bt::Arguments),
    /// Asks the USB sandbox
    Usb(usb::Arguments),
    /// Connects a TEE to a USB device at a proxy, and prints the TEE's result
    Relay(relay::Arguments),
    /// Finds and joins networks through the WiFi sandbox
    Wifi(wifi::Arguments),
    #[cfg(feature = "manual")]
    #[command(hide = true)]
    Manual { share: PathBuf },
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Lull(#[from] lull_client::Error),
    #[error(transparent)]
    Console(#[from] lull_console_protocol::Refusal),
    #[error("cannot read the request from standard input: {0}")]
    Input(io::Error),
    #[error("cannot write to standard output: {0}")]
    Output(#[from] io::Error),
    /// The text may be a sandbox's.
    #[error("{}", Escaped::line(.0.as_bytes()))]
    Vm(String),
    #[error("cannot {action} {}: {cause}", Escaped::line(path.as_os_str().as_encoded_bytes()))]
    File { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("cannot use the key `{name}`: {cause}")]
    UnusableKey { name: String, cause: String },
}

impl Failure {
    fn file(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { action, path: path.into(), cause }
    }
}

fn warn(text: impl std::fmt::Display) {
    let text = text.to_string();
    complain(format!("warning: {}", Escaped::line(text.as_bytes())));
}

fn main() -> ExitCode {
    let cli: Cli = parse_arguments(1);
    match run(cli.command, &mut BufWriter::new(io::stdout().lock())) {
        Ok(status) => status,
        // The reader has all that it wants, as with `lullctl log | head`.
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            ExitCode::SUCCESS
        }
        Err(failure) => {
            complain(format!("error: {failure}"));
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command, out: &mut impl Write) -> Result<ExitCode, Failure> {
    let lull = Lull::new();
    match command {
        Command::List { json } => status::list(&lull.list()?, json, out)?,
        Command::Stats { json } => status::stats(&status::count_exits(&lull)?, json, out)?,
        Command::Machine { json } => machine::show(&boot::Machine::read()?, json, out)?,
        Command::Selftest(arguments) => return selftest::run(&lull, &arguments, out),
        Command::Call { name, method: None, .. } => call::run(&lull, &name, out)?,
        Command::Call { name, method: Some(method), json } => {
            call::run_method(&lull, &name, &method, &json, out)?
        }
        Command::Storage(arguments) => storage::serve(&lull, &arguments)?,
        Command::Load(arguments) => load::run(&lull, &arguments, out)?,
        Command::Pal(command) => pal::run(&lull, command, out)?,
        Command::Ping { name, count } => ping::run(&lull, &name, count, out)?,
        Command::Log { name } => log::run(&lull, &name, out)?,
        Command::Restart { name } => vm::restart(&lull, &name)?,
        Command::Run { name, command } => return run::run(&name, &command, out),
        Command::Wait { name, timeout } => vm::wait(&name, timeout)?,
        Command::Status { name, json } => vm::status(&name, json, out)?,
        Command::Attest(arguments) => attest::token(&lull, &arguments, out)?,
        Command::PublicKey(vault) => attest::public_key(&lull, &vault, out)?,
        Command::Enrol(arguments) => enrol::run(&lull, &arguments, out)?,
        Command::Update(arguments) => update::run(&lull, &arguments, out)?,
        Command::Key(arguments) => key::run(arguments, out)?,
        Command::Confirm(arguments) => confirm::run(&lull, &arguments, out)?,
        Command::Console(arguments) => console::run(&lull, &arguments, out)?,
        Command::Bt(arguments) => bt::run(arguments, out)?,
        Command::Usb(arguments) => usb::run(&arguments, out)?,
        Command::Relay(arguments) => relay::run(&lull, &arguments, out)?,
        Command::Wifi(arguments) => wifi::run(arguments, out)?,
        #[cfg(feature = "manual")]
        Command::Manual { share } => {
            manual::write(<Cli as clap::CommandFactory>::command(), &share)?
        }
    }
    out.flush()?;
    // A public key or a PAL's sealed data is as often kept with `>` as with `-o`.
    durable::sync_if_supported(io::stdout())?;
    Ok(ExitCode::SUCCESS)
}
