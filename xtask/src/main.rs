//! The `lull` command, which `cargo xtask` runs.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use lull::Toolchain;
use lull::build::cross::Target;
use lull::commands;
use lull::host::{process, workspace};
use miette::Result;

/// Builds, boots and tests Lull systems.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Builds a system and boots it to a root shell, fetching whatever that takes
    Qemu(Box<commands::qemu::Arguments>),
    /// Checks a manifest and prints who owns which memory, devices and interrupts
    Check(commands::check::Check),
    /// Makes the crate of a new TEE, with a manifest that boots it
    NewTee(commands::new_tee::NewTee),
    /// Builds a TEE's crate into a PAL, which any program can register
    Pal(commands::pal::Pal),
    /// Adds functions, files and lines to the crash reports in a TEE's log
    #[command(visible_alias = "symbolise")]
    Symbolize(commands::symbolize::Symbolize),
    /// Makes a key to sign bundles with, and prints its public half
    Keygen(commands::keygen::Keygen),
    /// Prints the public half of a signing key
    PublicKey(commands::keygen::PublicKey),
    /// Has the owner's key certify a release key, and prints the certificate
    Certify(commands::certify::Certify),
    /// Has the owner's key certify a device, and prints the certificate
    #[command(alias = "enroll")]
    Enrol(commands::certify::Enrol),
    /// Writes a release: a bundle, its reference file and its bill of materials
    Build(commands::build::Build),
    /// Signs a bundle that was built elsewhere
    Sign(commands::sign::Sign),
    /// Writes the images that a Raspberry Pi 4 or a HiKey boots from
    Image(commands::image::Image),
    /// Puts those images on an SD card or a HiKey
    Flash(commands::flash::Flash),
    /// Writes Debian packages that put a system under an installed Debian
    Package(commands::package::Package),
    /// Packs this tool and prebuilt systems in a tarball that needs no Rust
    Dist(commands::dist::Dist),
    /// Checks an attestation token against the devices and releases that you allow
    Verify(Box<commands::verify::Verify>),
    /// Sets up and runs the USB channel's verifier, and attends the emulated proxy
    #[command(subcommand)]
    Usb(commands::usb::Usb),
    /// Runs the test suites
    Test(commands::suites::Arguments),
    /// Proves the hypervisor's claims, and checks what silicon needs
    Prove(commands::suites::Prove),
    /// Fuzzes the parsers and the runtime's decisions
    Fuzz(commands::fuzz::Arguments),
    /// Counts what Linux and TEE calls cost on Lull and on its peers
    Bench(commands::bench::Arguments),
    /// Counts the code that runs at EL2
    Tcb,
    /// Shows what is present, missing and cached, and changes nothing
    Doctor,
    /// Moves the cache to Debian's current packages, security updates included
    Refresh,
    /// Runs Cargo for one of the Arm machine's targets
    Cross {
        /// aarch64-unknown-none-softfloat, aarch64-unknown-none or aarch64-unknown-linux-gnu
        triple: Target,
        /// Cargo's subcommand and arguments
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
}

fn main() -> Result<ExitCode> {
    miette::set_hook(Box::new(|_| Box::new(lull::host::text::EscapingHandler)))?;
    let Cli { command } = lull_text::parse_arguments(2);
    // These two leave the cache alone: one changes nothing, and the other may run under sudo.
    if !matches!(command, Command::Doctor | Command::Flash(_)) {
        lull::host::source::unpack()?;
    }
    match command {
        Command::Qemu(arguments) => Ok(commands::qemu::main(*arguments)),
        Command::Check(check) => check.run().map(|()| ExitCode::SUCCESS),
        Command::NewTee(new_tee) => new_tee.run().map(|()| ExitCode::SUCCESS),
        Command::Pal(pal) => pal.run().map(|()| ExitCode::SUCCESS),
        Command::Symbolize(symbolize) => symbolize.run().map(|()| ExitCode::SUCCESS),
        Command::Keygen(keygen) => keygen.run().map(|()| ExitCode::SUCCESS),
        Command::PublicKey(command) => command.run().map(|()| ExitCode::SUCCESS),
        Command::Certify(command) => command.run().map(|()| ExitCode::SUCCESS),
        Command::Enrol(command) => command.run().map(|()| ExitCode::SUCCESS),
        Command::Build(command) => command.run().map(|()| ExitCode::SUCCESS),
        Command::Sign(command) => command.run().map(|()| ExitCode::SUCCESS),
        Command::Image(image) => image.run().map(|()| ExitCode::SUCCESS),
        Command::Flash(flash) => flash.run().map(|()| ExitCode::SUCCESS),
        Command::Package(package) => package.run().map(|()| ExitCode::SUCCESS),
        Command::Dist(dist) => dist.run().map(|()| ExitCode::SUCCESS),
        Command::Verify(verify) => Ok(verify.run()),
        Command::Usb(usb) => usb.run().map(|()| ExitCode::SUCCESS),
        Command::Test(arguments) => commands::suites::main(&arguments).map(exit_code),
        Command::Prove(prove) => prove.run().map(exit_code),
        Command::Fuzz(arguments) => commands::fuzz::main(&arguments).map(exit_code),
        Command::Bench(arguments) => commands::bench::main(&arguments).map(exit_code),
        Command::Tcb => commands::tcb::main().map(exit_code),
        Command::Doctor => commands::doctor::main().map(exit_code),
        Command::Refresh => commands::refresh::main().map(|()| ExitCode::SUCCESS),
        Command::Cross { triple, arguments } => {
            let mut cargo = Toolchain::new()?.cross_cargo(triple, workspace::root())?;
            process::run_visibly(cargo.current_dir(".").args(arguments)).map(exit_code)
        }
    }
}

fn exit_code(succeeded: bool) -> ExitCode {
    ExitCode::from(u8::from(!succeeded))
}
