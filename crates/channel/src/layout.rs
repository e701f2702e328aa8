//! Where everything is in the window. All places and sizes here count 64-bit words.

use std::fmt;
use std::sync::atomic::AtomicU64;

/// The size of the window: 2 MiB.
pub const WINDOW_WORDS: usize = (2 << 20) / WORD;
/// The memory that both sides map.
pub type Window = [AtomicU64; WINDOW_WORDS];

pub(crate) const WORD: usize = size_of::<u64>();
/// Each side writes to a header of its own, so the two share no cache line.
const HEADER_WORDS: usize = 256;

/// One end of the channel.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Side {
    /// The main Linux.
    Host,
    /// The VM.
    Guest,
}

/// A kind of traffic. It has a ring for each direction in which it flows.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Lane {
    /// The control protocol.
    Control,
    /// Input events, from the guest only.
    Input,
    /// Ethernet frames.
    Frames,
}

impl Lane {
    /// Every lane, in the order of their rings.
    pub const ALL: [Self; 3] = [Self::Control, Self::Input, Self::Frames];

    /// The longest message, in bytes. The slot's first word holds its length.
    pub const fn capacity(self) -> usize {
        (self.slot_words() - 1) * WORD
    }

    /// How many messages `sender` can have under way: a power of two, or none.
    pub const fn slots(self, sender: Side) -> usize {
        match (self, sender) {
            (Self::Control, _) => 8,
            (Self::Input, Side::Host) => 0,
            (Self::Input, Side::Guest) => 64,
            (Self::Frames, _) => 256,
        }
    }

    /// The size of a slot.
    pub const fn slot_words(self) -> usize {
        match self {
            Self::Control => (36 << 10) / WORD,
            Self::Input => 256 / WORD,
            Self::Frames => (2 << 10) / WORD,
        }
    }

    /// The first slot of the ring that `sender` fills.
    pub const fn first_slot(self, sender: Side) -> usize {
        let kib = match (self, sender) {
            (Self::Control, Side::Host) => 64,
            (Self::Control, Side::Guest) => 384,
            (Self::Input, _) => 704,
            (Self::Frames, Side::Host) => 1024,
            (Self::Frames, Side::Guest) => 1536,
        };
        (kib << 10) / WORD
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Control => "control",
            Self::Input => "input",
            Self::Frames => "frame",
        })
    }
}

impl Side {
    /// The other end.
    pub const fn peer(self) -> Self {
        match self {
            Self::Host => Self::Guest,
            Self::Guest => Self::Host,
        }
    }

    /// The number of the session that the host offers, or that the guest has accepted.
    pub const fn session(self) -> usize {
        self as usize * HEADER_WORDS
    }

    /// Zero while this side is awake. Else what it waits for, under a count of its sleeps.
    pub const fn sleep(self) -> usize {
        self.session() + 2
    }

    /// How many messages this side has sent in this session.
    pub const fn sent(self, lane: Lane) -> usize {
        self.session() + 4 + 2 * lane as usize
    }

    /// How many messages this side has taken in this session.
    pub const fn taken(self, lane: Lane) -> usize {
        self.sent(lane) + 1
    }
}

/// The number of the last session that the guest gave up.
pub const REFUSED: usize = Side::Guest.session() + 1;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rings_fit_and_do_not_overlap() {
        let mut end = 2 * HEADER_WORDS;
        for lane in Lane::ALL {
            for sender in [Side::Host, Side::Guest] {
                assert!(lane.slots(sender).count_ones() <= 1);
                assert!(lane.first_slot(sender) >= end, "{lane}");
                end = lane.first_slot(sender) + lane.slots(sender) * lane.slot_words();
            }
        }
        assert!(end <= WINDOW_WORDS);
    }
}
