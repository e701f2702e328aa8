//! Reads a user's files, and shows text that may be hostile. The host tool and the programs in
//! Linux both use it.

#![forbid(unsafe_code)]

#[cfg(feature = "clap")]
mod arguments;
mod escape;
mod input;

#[cfg(feature = "clap")]
pub use arguments::{complain, parse_arguments};
pub use escape::Escaped;
pub use input::{Text, decode, read, read_from, read_text};
