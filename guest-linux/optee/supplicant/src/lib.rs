//! What passes between Linux's OP-TEE driver and tee-supplicant, and the decisions of `lull-teed`,
//! which stands between them. docs/guides/optee.md says why.

#![forbid(unsafe_code)]

pub mod message;
mod relay;

pub use message::Message;
pub use relay::{Buffer, Output, Relay};

/// The variable that gives the supplicant's shim the descriptor of `/dev/teeprivN`.
pub const DEVICE_VARIABLE: &str = "LULL_TEE_DEVICE";
