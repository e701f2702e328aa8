//! Paths from the user to a TEE that Linux can neither read nor forge.

mod console;
mod usb;
