//! Input events, on the channel's input ring. The numbers are those of Linux's evdev.

/// `EV_SYN`. With code 0 it ends a report.
pub const SYNC: u16 = 0;
/// `EV_KEY`: a key or button. The value is 1 for a press and 0 for a release.
pub const KEY: u16 = 1;
/// `EV_REL`: motion.
pub const MOTION: u16 = 2;

/// An event. A message is any number of them, end to end.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Event {
    /// Its type.
    pub kind: u16,
    /// The key or axis.
    pub code: u16,
    /// The state or distance.
    pub value: i32,
}

impl Event {
    /// Its size in a message, and at the end of a `struct input_event`.
    pub const SIZE: usize = 8;
    /// The size of a `struct input_event`, which starts with a time.
    pub const EVDEV_SIZE: usize = 24;
    /// Ends a report.
    pub const REPORT: Self = Self { kind: SYNC, code: 0, value: 0 };

    /// The release of a key or button.
    pub fn release(code: u16) -> Self {
        Self { kind: KEY, code, value: 0 }
    }

    /// Reads its three little-endian fields.
    pub fn from_bytes(bytes: [u8; Self::SIZE]) -> Self {
        let word = u64::from_le_bytes(bytes);
        Self { kind: word as u16, code: (word >> 16) as u16, value: (word >> 32) as i32 }
    }

    /// The inverse of [`Self::from_bytes`].
    pub fn to_bytes(self) -> [u8; Self::SIZE] {
        let value = u64::from(self.value.cast_unsigned());
        (u64::from(self.kind) | u64::from(self.code) << 16 | value << 32).to_le_bytes()
    }

    /// Reads a `struct input_event`.
    pub fn from_evdev(record: &[u8; Self::EVDEV_SIZE]) -> Self {
        Self::from_bytes(std::array::from_fn(|at| record[Self::EVDEV_SIZE - Self::SIZE + at]))
    }

    /// A `struct input_event` with no time, which makes the kernel fill one in.
    pub fn to_evdev(self) -> [u8; Self::EVDEV_SIZE] {
        let mut record = [0; Self::EVDEV_SIZE];
        record[Self::EVDEV_SIZE - Self::SIZE..].copy_from_slice(&self.to_bytes());
        record
    }
}
