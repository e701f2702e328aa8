//! The firmware that starts Lull on real machines, from Debian.

pub mod tf_a;
pub mod u_boot;

use std::path::PathBuf;

use miette::Result;

use crate::Toolchain;
use crate::host::debian::{Dependencies, GUEST_ARCH, SUITE};

/// What runs before Lull.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Firmware {
    /// Trusted Firmware-A, which stays at EL3 and provides PSCI
    #[value(alias = "tfa", alias = "atf")]
    TfA,
    /// U-Boot, with its `booti` command
    #[value(alias = "uboot")]
    UBoot,
    /// EDK2, which starts an EFI application
    #[value(alias = "edk2")]
    Uefi,
}

/// The file or folder at `path` in one of Debian's packages for the Arm machine.
pub fn packaged(toolchain: &Toolchain, package: &str, path: &str) -> Result<PathBuf> {
    Ok(unpacked(toolchain, SUITE, package)?.join(path))
}

/// The folder that holds such a package from `suite`.
pub fn unpacked(toolchain: &Toolchain, suite: &str, package: &str) -> Result<PathBuf> {
    toolchain.debian().unpacked(suite, GUEST_ARCH, &[package], Dependencies::Omitted)
}
