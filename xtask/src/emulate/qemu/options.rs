//! What to boot, and on what machine.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};

use super::{Network, Screen};
use crate::build::boards::{Model, rpi4::Uart};
use crate::build::firmware::Firmware;
use crate::emulate::state::DeviceSecret;
use crate::host::debian::Tools;

/// The flags of `cargo xtask qemu`, with the same defaults. A machine setting left at `None`
/// comes from the manifest's `[machine]` table, or else has the default shown.
#[derive(Args, Clone, Debug, Default)]
pub struct Options {
    /// A system in hyp/systems, or the path of a manifest [default: default, or the board's name]
    #[arg(long, value_name = "NAME|FILE")]
    pub system: Option<PathBuf>,
    /// The machine to emulate: qemu-virt, rpi4, zcu102 or imx8mp [default: qemu-virt]
    #[arg(long, value_enum, hide_possible_values = true)]
    pub board: Option<Model>,
    /// Boots the Pi's card in this file, with its secret and its data
    #[arg(long, value_name = "FILE")]
    pub card: Option<PathBuf>,
    /// On the Pi, the console [default: pl011]
    #[arg(long, value_enum)]
    pub uart: Option<Uart>,
    /// Starts the machine from real firmware [default: QEMU loads the system itself]
    #[arg(long, value_enum)]
    pub firmware: Option<Firmware>,
    /// Boots lull.efi from a disk, and then Linux through GRUB [default firmware: uefi]
    #[arg(long, conflicts_with_all = ["bundle", "card"])]
    pub efi: bool,
    /// The interrupt controller's version [default: 3]
    #[arg(long, value_name = "2|3", value_parser = value_parser!(u8).range(2..=3))]
    pub gic: Option<u8>,
    /// The number of cores, from 1 to 16 [default: 2]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=16))]
    pub cpus: Option<u8>,
    /// QEMU's name for the core, such as cortex-a72 or max [default: cortex-a53]
    #[arg(long, value_name = "MODEL")]
    pub cpu: Option<String>,
    /// The machine's memory, such as 2G or "1536 MiB" [default: 1 GiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_memory)]
    pub memory: Option<u64>,
    /// Boots the same Linux without the hypervisor
    #[arg(long)]
    pub native: bool,
    /// Shows the screen of a system that has the trusted console
    #[arg(long, value_enum, num_args = 0..=1, default_missing_value = "window")]
    pub screen: Option<Screen>,
    /// Waits for a debugger before the first instruction
    #[arg(long)]
    pub gdb: bool,
    /// Copies a folder's contents to /host; may be repeated
    #[arg(long, value_name = "DIR")]
    pub add: Vec<PathBuf>,
    /// Mounts a folder at /share, where both sides see each other's changes
    #[arg(long, value_name = "DIR", conflicts_with = "card")]
    pub share: Option<PathBuf>,
    /// Gives Linux a network card
    #[arg(long, value_enum, num_args = 0..=1, default_missing_value = "nat")]
    #[arg(conflicts_with_all = ["bundle", "card"])]
    pub net: Option<Network>,
    /// Keeps the device secret and a disk for /var/lib in this folder, which is made if need be
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
    /// Boots a new device that keeps nothing [default: one kept for the system, except under --run]
    #[arg(long, conflicts_with = "state")]
    pub fresh: bool,
    /// As --fresh, with the published secret in place of a random one
    #[arg(long, value_enum, conflicts_with_all = ["state", "native"])]
    pub device_secret: Option<DeviceSecret>,
    /// Signs the bundle with this key, or `development` [default: the manifest's, or your own]
    #[arg(long, value_name = "FILE", conflicts_with = "native")]
    pub signing_key: Option<PathBuf>,
    /// Keeps the bundle that is booted in a file
    #[arg(long, value_name = "FILE", conflicts_with = "native")]
    pub save_bundle: Option<PathBuf>,
    /// Boots a bundle that was saved, and builds nothing
    #[arg(long, value_name = "FILE", conflicts_with_all = ["system", "native", "signing_key"])]
    pub bundle: Option<PathBuf>,
    /// Starts through UEFI from this disk, which `lullctl update` writes to. --bundle makes a new one
    #[arg(long, value_name = "FILE", requires = "state")]
    #[arg(conflicts_with_all = ["system", "native", "signing_key", "card", "efi", "net", "board"])]
    pub boot_disk: Option<PathBuf>,
    /// Starts the card as the Pi's firmware does after `lullctl update`
    #[arg(long, requires = "card", conflicts_with_all = ["system", "native", "add"])]
    pub tryboot: bool,
    /// Stops QEMU this long after it starts, and exits with status 124
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub timeout: Option<Duration>,
    /// Saves the console's text in a file
    #[arg(long, value_name = "FILE")]
    pub console_log: Option<PathBuf>,
    /// Another QEMU than the usual one. It has no flag.
    #[arg(skip)]
    pub emulator: Option<Tools>,
    /// More arguments for QEMU
    #[arg(last = true, value_name = "QEMU_ARGS")]
    pub qemu_args: Vec<OsString>,
}

impl Options {
    /// The firmware that the machine starts from.
    pub(super) fn chosen_firmware(&self) -> Option<Firmware> {
        self.firmware.or((self.efi || self.boot_disk.is_some()).then_some(Firmware::Uefi))
    }
}

fn parse_memory(text: &str) -> Result<u64, String> {
    let memory = lull_manifest::parse_machine_memory(text);
    memory.map_err(|error| format!("{}; {}", error.message(), error.help()))
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let number = text.trim().trim_end_matches('s').parse().ok();
    let duration = number.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration = duration.filter(|duration| !duration.is_zero());
    duration.ok_or("give a number of seconds above zero, such as 60")
}

/// The first of `flags` that is marked as given.
pub(super) fn first_refused<'a>(flags: &[(&'a str, bool)]) -> Option<&'a str> {
    flags.iter().find_map(|&(flag, is_given)| is_given.then_some(flag))
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Cli {
        #[command(flatten)]
        options: Options,
    }

    #[test]
    fn the_library_and_the_command_line_share_their_defaults() {
        let parsed = Cli::parse_from(["qemu"]).options;
        assert_eq!(format!("{parsed:?}"), format!("{:?}", Options::default()));
    }

    #[test]
    fn a_timeout_is_a_positive_number() {
        assert_eq!(parse_seconds("1.5"), Ok(Duration::from_millis(1500)));
        assert_eq!(parse_seconds("60s"), Ok(Duration::from_secs(60)));
        for text in ["", "0", "-1", "nan", "inf", "1e99", "soon"] {
            assert!(parse_seconds(text).is_err(), "{text}");
        }
    }
}
