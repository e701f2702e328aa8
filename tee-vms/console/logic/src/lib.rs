//! The trusted console's logic: what a prompt shows, and what each key does. It touches no device.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod canvas;
mod dialog;
mod ending;
pub mod keys;
pub mod phrase;
pub mod screen;
mod tray;

pub use dialog::{Dialog, Kind, Prompt, SETTLING, Terminal};
pub use ending::{QUIET, outwait_typing};
pub use tray::{Deferred, Tray};
