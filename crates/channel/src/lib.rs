//! The rings between the main Linux (the host) and an isolated Linux VM (the guest).
//!
//! Either side may write anything anywhere in the shared window at any time. So an [`Endpoint`]
//! keeps its own counts in private memory, checks each count of its peer's as it reads it, and
//! copies a message out once, before anybody looks at it.
//!
//! A side works in rounds: [`Endpoint::update`], any sends and receives, [`Endpoint::must_ring`],
//! and a wait for the doorbell if [`Endpoint::may_sleep`] allows one.

#![forbid(unsafe_code)]

mod endpoint;
mod frames;
pub mod layout;
mod ring;

pub use endpoint::{Change, Endpoint, Interest};
pub use frames::{FRAME_SIZES, FramePump};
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
