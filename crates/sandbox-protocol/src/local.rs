//! Between `lullctl` and the daemon, on a Unix socket of sequenced packets.
//!
//! A connection carries one [`Order`] and its [`Answer`]s. Closing it cancels the order.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::control::{MAX_REQUEST, Reply, Request};

/// Holds each daemon's socket. Only root may enter it.
pub const SOCKETS: &str = "/run/lull";
/// No packet is longer.
pub const MAX_PACKET: usize = MAX_REQUEST + 64;

/// The socket of the daemon that runs the VM `name`.
pub fn socket_path(name: &str) -> PathBuf {
    Path::new(SOCKETS).join(format!("{name}.sock"))
}

/// From `lullctl`.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Order {
    /// Passes a request to the VM, once that is up.
    Ask(Request),
    /// Asks for [`Answer::Status`].
    Status,
    /// Restarts the VM without delay. [`Reply::Done`] says that it has been reloaded.
    Restart,
}

/// From the daemon.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Answer {
    /// What the VM said.
    Reply(Reply),
    /// How the VM is doing.
    Status(Status),
    /// The order is not allowed, for this reason.
    Refused(String),
    /// The request will get no more replies. The text continues "the VM ...".
    Lost(String),
}

/// The daemon's view of its VM.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Status {
    /// Where it is in its life.
    pub phase: Phase,
    /// How often it has stopped or hung since the daemon started.
    pub failures: u64,
    /// The delay before the last or the coming restart, in milliseconds.
    pub delay_ms: u64,
    /// How often the channel was reset for what the VM wrote to it.
    pub resets: u64,
    /// The daemon's process.
    pub process: u32,
    /// The thread on whose time the VM runs.
    pub thread: u32,
}

/// Where a VM is in its life.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Phase {
    /// It runs, but its agent is not ready.
    Starting,
    /// Its agent takes requests.
    Up,
    /// It waits to be restarted.
    Stopped,
}
