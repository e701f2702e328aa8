//! Between the daemon and the agent, on the channel's control rings.
//!
//! A session starts with `Hello` each way and [`ToVm::Welcome`]. Requests follow [`FromVm::Ready`].

use serde::{Deserialize, Serialize};

use crate::{Malformed, decode};

/// The version of this protocol and of the roles'. `Hello` is the same in every version.
pub const VERSION: u32 = 2;
/// The most data that a VM can store, in bytes.
pub const MAX_STORED: usize = 32 << 10;
/// The longest file that the main Linux keeps for a VM: that data, and room to seal it.
pub const MAX_FILE: usize = MAX_STORED + 64;
/// The longest command or role's request, in bytes.
pub const MAX_REQUEST: usize = 32 << 10;
/// The most bytes in one reply.
pub const MAX_REPLY: usize = 8 << 10;
/// How many replies a request may get before it needs [`ToVm::Credit`].
pub const CREDIT: u32 = 16;

/// From the daemon.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum ToVm {
    /// The daemon's [`VERSION`].
    Hello(u32),
    /// What a new generation needs to know.
    Welcome {
        /// The file that the main Linux keeps for the VM. Empty if there is none.
        stored: Vec<u8>,
        /// The address of the main Linux's network interface, if the VM has one.
        mac_address: Option<[u8; 6]>,
    },
    /// A request and its number.
    Request(u64, Request),
    /// The request of this number may get so many more replies.
    Credit(u64, u32),
    /// Nobody waits for the request of this number any longer.
    Cancel(u64),
    /// Asks for [`FromVm::Pong`].
    Ping,
    /// Answers [`FromVm::Store`]: the file is durable, or why it is not.
    Stored(Result<(), String>),
    /// Why the [`ToVm::Welcome`] that follows lacks the VM's file.
    Unreadable(String),
}

/// From the agent.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum FromVm {
    /// The agent's [`VERSION`].
    Hello(u32),
    /// The role has started.
    Ready,
    /// A reply to the request of this number.
    Reply(u64, Reply),
    /// Replaces the VM's file. No other may follow before [`ToVm::Stored`].
    Store(Vec<u8>),
    /// Whether the network link is up.
    Link(bool),
    /// Answers [`ToVm::Ping`].
    Pong,
}

/// What a user asks of a VM.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Request {
    /// Only asks for [`Reply::Done`].
    Nothing,
    /// Runs a shell command.
    Run(Vec<u8>),
    /// An encoded request of the named sandbox's [`Protocol`](crate::Protocol).
    Own(String, Vec<u8>),
}

/// Part of what a VM answers.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Reply {
    /// Ends a request that succeeded.
    Done,
    /// Ends a request that failed, with the reason.
    Failed(String),
    /// Part of a command's standard output.
    Stdout(Vec<u8>),
    /// Part of its standard error.
    Stderr(Vec<u8>),
    /// Its exit status, or 128 plus the signal that killed it.
    Exit(u8),
    /// An encoded reply of the role's [`Protocol`](crate::Protocol).
    Own(Vec<u8>),
}

impl FromVm {
    /// Decodes a message, and checks its size.
    pub fn parse(bytes: &[u8]) -> Result<Self, Malformed> {
        match decode(bytes)? {
            Self::Reply(_, reply) if reply.size() > MAX_REPLY => Err(Malformed),
            Self::Store(data) if data.len() > MAX_FILE => Err(Malformed),
            message => Ok(message),
        }
    }
}

impl Request {
    /// The bytes that count towards [`MAX_REQUEST`].
    pub fn size(&self) -> usize {
        match self {
            Self::Nothing => 0,
            Self::Run(bytes) => bytes.len(),
            Self::Own(name, bytes) => name.len() + bytes.len(),
        }
    }
}

impl Reply {
    /// The bytes that count towards [`MAX_REPLY`].
    pub fn size(&self) -> usize {
        match self {
            Self::Done | Self::Exit(_) => 0,
            Self::Failed(text) => text.len(),
            Self::Stdout(bytes) | Self::Stderr(bytes) | Self::Own(bytes) => bytes.len(),
        }
    }

    /// Whether no other follows it.
    pub fn is_last(&self) -> bool {
        matches!(self, Self::Done | Self::Failed(_))
    }
}
