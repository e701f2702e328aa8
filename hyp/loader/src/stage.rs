//! Leaves word of how far the boot has come, for a machine that dies with no console.
//!
//! The record lies at a fixed distance from the bundle's start, where it outlasts a reset that keeps
//! RAM. A loader that gets to its end wipes it with all else.

use core::fmt::{self, Arguments, Write};
use lull_abi::Region;

const SIZE: u64 = 256;

/// The part of the record that is still to be written.
struct Rest(Region);

impl Write for Rest {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes().take(self.0.size as usize) {
            // SAFETY: `loader.ld` sets the record aside, and single bytes suit an MMU that is off.
            unsafe { (self.0.start as *mut u8).write_volatile(byte) };
            self.0 = Region::between(self.0.start + 1, self.0.end());
        }
        Ok(())
    }
}

/// Records what the loader is about to do.
pub fn begin(stage: &str) {
    record(format_args!("{stage}"));
}

/// Replaces the record.
pub fn record(text: Arguments) {
    let place = Region::new(crate::memory::code().end(), SIZE);
    let _ = write!(Rest(place), "lull: {text}{:1$}", "", SIZE as usize);
    lull_arch::cache::flush(place);
}
