//! The rings between the main Linux (the host) and an isolated Linux VM (the guest).
//!
//! Either side may write anything anywhere in the shared window at any time. So an [`Endpoint`]
//! keeps its own counts in private memory, checks each count of its peer's as it reads it, and
//! copies a message out once, before anybody looks at it.
//!
//! A side works in rounds: [`Endpoint::update`], any sends and receives, [`Endpoint::must_ring`],
//! and a wait for the doorbell if [`Endpoint::may_sleep`] allows one.
//!
//! # Layout
//!
//! The window holds a header for each side and five rings of fixed slots. All numbers are
//! little-endian and have 64 bits. Nothing in it is an address.
//!
//! | Offset | Written by | Holds |
//! |---|---|---|
//! | 0 | The main Linux | Its header |
//! | 2 KiB | The VM | Its header |
//! | 64 KiB | The main Linux | Control messages: 8 slots of 36 KiB |
//! | 384 KiB | The VM | Control messages: 8 slots of 36 KiB |
//! | 704 KiB | The VM | Input events: 64 slots of 256 bytes |
//! | 1024 KiB | The main Linux | Ethernet frames: 256 slots of 2 KiB |
//! | 1536 KiB | The VM | Ethernet frames: 256 slots of 2 KiB |
//!
//! | In a header | Holds |
//! |---|---|
//! | 0 | The session that the main Linux offers, or that the VM has accepted |
//! | 8 | The VM's only: the last session that it gave up |
//! | 16 | 0 while awake. Asleep: a count of sleeps from bit 8, and what to ring for: a message (bits 0-2) or room (bits 4-6) for control, input and frames |
//! | 32, 48, 64 | How many control, input and frame messages it has sent in this session |
//! | 40, 56, 72 | How many it has taken |
//!
//! A slot holds a length and then the message. Message N is in slot N modulo the number of slots.
//!
//! - **Nothing is read twice.** Each side keeps its own counts in private memory. It copies a
//!   message out once, and parses the copy.
//! - **Corruption resets the rings.** A count that falls or outruns its ring, a length beyond its
//!   slot, or a malformed message ends the session. The VM keeps running.
//! - **Each start begins a session.** The window is not cleared at a restart, so the main Linux
//!   zeroes its counts and offers a new number, and the VM zeroes its own and accepts. A new agent
//!   first gives up the session that it finds accepted.
//! - **A doorbell rings once for each sleep**, and never for a side that is awake.
//! - **A full ring stops its sender.** Frames then queue in the sender's kernel. Each request may
//!   get 16 replies of 8 KiB before the daemon grants more, so a slow reader holds up only itself.
//!
//! Frames of 14 to 1518 bytes pass, and larger ones to a VM that asks for them.
//! An input event is evdev's type, code and value, in 8 bytes.
//! Control messages are in postcard's format, and each session starts with both sides' version,
//! which is 2. The daemon passes a sandbox's own messages to `lullctl` unread, for at most 64
//! requests at once.

#![forbid(unsafe_code)]

mod endpoint;
mod frames;
pub mod layout;
mod ring;

pub use endpoint::{Change, Endpoint, Interest};
pub use frames::{FRAME_SIZES, FramePump, Framing};
pub use layout::{Lane, Side, Window};

/// Why a session ended. What was in its rings is lost.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message documents it")]
pub enum Cause {
    #[error("the other side began a new session")]
    Renewed,
    #[error("the session's number was overwritten")]
    BadSession,
    #[error("the {lane} ring has the impossible index {index}")]
    BadIndex { lane: Lane, index: u64 },
    #[error("a slot of the {lane} ring has the impossible length {length}")]
    BadLength { lane: Lane, length: u64 },
}
