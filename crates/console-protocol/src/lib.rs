//! What the trusted console is asked, and what its tokens say. docs/console.md has the formats.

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
