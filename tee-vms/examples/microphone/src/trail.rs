//! What has happened to the microphone. Nothing is ever dropped from it.

use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

/// Once the trail is this long, the microphone stays off. So Linux cannot push an entry out.
const CAPACITY: usize = 8192;

#[derive(Clone, Copy)]
pub enum Entry {
    On,
    Off,
    /// So many writes in a row.
    Refused(u64),
}

#[derive(Default)]
pub struct Trail(Vec<(Duration, Entry)>);

impl Trail {
    pub fn has_room(&self) -> bool {
        self.0.len() < CAPACITY
    }

    pub fn add(&mut self, entry: Entry) {
        match (self.0.last_mut(), entry) {
            (Some((_, Entry::Refused(count))), Entry::Refused(more)) => *count += more,
            _ => self.0.push((lull_sdk::uptime(), entry)),
        }
    }
}

impl fmt::Display for Trail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A later generation shows that a fault has cost the earlier entries.
        writeln!(f, "generation {}", lull_sdk::generation())?;
        self.0.iter().try_for_each(|(time, entry)| {
            write!(f, "{:.3} ", time.as_secs_f64())?;
            match entry {
                Entry::On => writeln!(f, "microphone on"),
                Entry::Off => writeln!(f, "microphone off"),
                Entry::Refused(count) => writeln!(f, "writes refused: {count}"),
            }
        })
    }
}
