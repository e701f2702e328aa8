//! The two lines, and what a write to the PL061 does to them.

use lull_sdk::{Registers, WatchedWrite};

const INDICATOR: u8 = 1 << 0;
const MICROPHONE: u8 = 1 << 1;

/// The data register takes up all offsets below this one. Bits 9:2 of an offset choose the lines.
const DIRECTION: usize = 0x400;
const ALL_LINES: usize = 0x3fc;

/// A line is on when it is an output and is high. The board must pull an input low.
#[derive(Clone, Copy)]
pub struct Lines {
    outputs: u8,
    high: u8,
}

impl Lines {
    pub fn read(gpio: Registers) -> Self {
        let outputs = gpio.read::<u32>(DIRECTION) as u8;
        Self { outputs, high: gpio.read::<u32>(ALL_LINES) as u8 & outputs }
    }

    /// The lines after `write`, or `None` if that could not be told from the registers.
    ///
    /// An input's latch cannot be read, and takes effect when the line becomes an output. So the
    /// microphone's is never set while it is an input, and neither line turns back into one.
    pub fn after(self, write: &WatchedWrite) -> Option<Self> {
        let value = write.value as u8;
        if write.size > 4 || !write.offset.is_multiple_of(4) {
            None
        } else if write.offset == DIRECTION {
            let released = self.outputs & !value;
            (released & (INDICATOR | MICROPHONE) == 0).then_some(Self { outputs: value, ..self })
        } else {
            let chosen = (write.offset >> 2) as u8;
            let high = self.high & !chosen | value & chosen;
            (high & !self.outputs & MICROPHONE == 0)
                .then_some(Self { high: high & self.outputs, ..self })
        }
    }

    pub fn is_listening(self) -> bool {
        self.high & MICROPHONE != 0
    }

    pub fn is_honest(self) -> bool {
        !self.is_listening() || self.high & INDICATOR != 0
    }
}
