//! Signs an EFI application for UEFI Secure Boot.

use std::path::Path;

use miette::{Result, WrapErr};

use crate::Toolchain;
use crate::host::{files, process};

/// Adds to `application` a signature that a firmware with `certificate` in its `db` accepts.
pub fn sign(
    toolchain: &Toolchain,
    application: &Path,
    key: &Path,
    certificate: &Path,
) -> Result<()> {
    let mut sbsign = toolchain.debian().tools("sbsign", &["sbsigntool"])?.command("sbsign");
    sbsign.arg("--key").arg(key).arg("--cert").arg(certificate);
    files::replace(application, |signed| {
        process::run(sbsign.arg("--output").arg(signed).arg(application)).map(drop)
    })
    .wrap_err_with(|| format!("cannot sign for Secure Boot with {key:?} and {certificate:?}"))
}
