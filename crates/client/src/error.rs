//! What can go wrong, in words that name the way out.

use std::io;
use std::path::{Path, PathBuf};

use crate::Escaped;

/// The result of anything in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure. Its message is safe to print: text from a TEE is escaped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message documents it")]
pub enum Error {
    #[error("this Linux is not running on Lull; boot it on the hypervisor to use TEEs")]
    NotOnLull,

    #[error("Lull's kernel module is not loaded; load lull.ko, and see `dmesg` if that fails")]
    ModuleNotLoaded,

    #[error("there is no TEE named `{}`; {}", Escaped::line(name.as_bytes()), choices(known))]
    UnknownName { name: String, known: Vec<String> },

    #[error(
        "permission denied for {}; run as root, or have root change that file's owner or mode",
        path.display()
    )]
    PermissionDenied { path: PathBuf },

    #[error("permission denied: restarting `{name}` needs CAP_SYS_ADMIN; run as root")]
    RestartDenied { name: String },

    #[error("`{name}` watches registers, so it can be restarted only after it has faulted")]
    IsWatcher { name: String },

    #[error("the manifest does not let Linux call `{name}`; allow that in the system's manifest")]
    NotAllowed { name: String },

    #[error(
        "`{name}` takes no calls; reach an OP-TEE instance through libteec, \
         and an isolated Linux through `lullctl run`"
    )]
    NotNative { name: String },

    #[error(
        "`{name}` is a slot for PALs, which only the program that loaded one can call; \
         see `lullctl load` and `lullctl pal list`"
    )]
    IsSlot { name: String },

    #[error("`{name}` stayed busy with another call, and never got this one; try again later")]
    Busy { name: String },

    #[error("the request for `{name}` is too large: the limit is 1 MiB; send it in parts")]
    TooLarge { name: String },

    #[error(
        "`{name}` has faulted; see why with `lullctl log {name}`, \
         and bring it back with `lullctl restart {name}`"
    )]
    Faulted { name: String },

    #[error(
        "`{name}`, or a service that it was using, was restarted during the call; \
         send the request again if it is safe to repeat"
    )]
    Restarted { name: String },

    #[error(
        "`{name}` claimed a reply of {length} bytes, more than a reply can hold; \
         that is a bug in the TEE: see `lullctl log {name}`"
    )]
    BadReplyLength { name: String, length: u64 },

    /// The TEE answered with an error code of its own, and a message that should be UTF-8.
    #[error("`{name}` refused the request (code {code}): {}", Escaped::line(message))]
    Refused { name: String, code: u32, message: Vec<u8> },

    #[error("this system has no pool for PALs; add a `[pals]` table to its manifest")]
    NoPool,

    #[error(
        "the pool for PALs is full: all {slots} slots are in use; \
         see whose they are with `lullctl pal list`, or raise `slots` under `[pals]`"
    )]
    PoolFull { slots: u64 },

    #[error(
        "the PAL needs {} KiB, and a slot has room for {} KiB; raise `memory` under `[pals]`",
        size.div_ceil(1024), limit / 1024
    )]
    PalTooLarge { size: u64, limit: u64 },

    #[error("the PAL's file {problem}; build it with `cargo xtask pal`")]
    BadPal { problem: String },

    #[error("the vault has not taken note of the PAL; see `lullctl list`, and restart the vault")]
    VaultUnavailable,

    /// `log` is what it logged, with the cause of the fault.
    #[error("the PAL has faulted; register it again. Its log:\n{}", Escaped::lines(log.trim_ascii_end()))]
    PalFaulted { log: Vec<u8> },

    #[error(
        "the PAL was evicted, or a service that it was using was restarted; register the PAL again"
    )]
    PalEvicted,

    #[error(
        "{} is in RAM, and this device's counters last: raising one for a file there could lock \
         out the data on its disk; mount the disk at /var/lib, or use a folder on a disk",
        Escaped::line(folder.as_os_str().as_encoded_bytes())
    )]
    StorageInRam { folder: PathBuf },

    #[error("{} is missing; mount devtmpfs on /dev and sysfs on /sys, and proc on /proc", path.display())]
    Missing { path: PathBuf },

    #[error("cannot use {}: {source}; `dmesg` may say more", path.display())]
    Io { path: PathBuf, source: io::Error },
}

impl Error {
    pub(crate) fn from_io(path: &Path, source: io::Error) -> Self {
        let path = path.to_owned();
        match source.kind() {
            io::ErrorKind::PermissionDenied => Self::PermissionDenied { path },
            io::ErrorKind::NotFound => Self::Missing { path },
            _ => Self::Io { path, source },
        }
    }
}

fn choices(known: &[String]) -> String {
    match known {
        [] => "this system has none".to_owned(),
        names => format!("this system has: {}", names.join(", ")),
    }
}
