//! What the trusted console is asked, and what its tokens say.
//!
//! # Formats
//!
//! A request is the operation, the version (1), the seconds (2 bytes, little-endian), the nonce's
//! length (1), the nonce, and the rest. Refusals have the codes from `0xffff0200` on, in the order
//! of `lull_console_protocol::Refusal`.
//!
//! | Operation | The rest | Reply |
//! |---|---|---|
//! | 0 `Confirm` | The text | A token if there is a nonce |
//! | 1 `Secret`; 5 to have it typed twice | The text | What was typed |
//! | 2 `Enrol` | | The phrase's file |
//! | 3 `Load` | That file | |
//! | 4 `Status` | | 1 if it has a phrase; then when the last prompt was drawn and when it ended, in nanoseconds (8 each) |
//! | 6 `Deferred`, with the ticket as its nonce | A request of kind 0, 1 or 5, with no nonce | The reply to that |
//! | 7 `Show`, likewise | | |
//!
//! The phrase's file is `LULLPHR`, the version (1), and a record sealed under the label `phrase`:
//! the version again, and the phrase padded to 40 bytes with NULs. The font is Noto Sans Mono, from
//! the crate `noto-sans-mono-bitmap`.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod refusal;
mod request;
mod statement;
pub mod text;

pub use refusal::Refusal;
pub use request::{Request, Status, Ticket};
pub use statement::{Asker, Statement};

/// The console's name in every manifest.
pub const NAME: &str = "console";
/// How long a prompt usually waits.
pub const DEFAULT_SECONDS: u16 = 60;
/// The longest that it can.
pub const MAX_SECONDS: u16 = 600;
/// The longest secret, in characters. Each is printable ASCII.
pub const MAX_SECRET: usize = 64;
/// The longest phrase, likewise.
pub const MAX_PHRASE: usize = 40;
/// No phrase's file is larger.
pub const MAX_PHRASE_FILE: usize = 512;
