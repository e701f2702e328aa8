//! Output on a UART that somebody else has set up.

use core::fmt;
use lull_abi::Uart;

/// Linux owns the UART and can stall it, so a byte is dropped after this many polls.
const PATIENCE: u32 = 100_000;

/// A mapped UART.
pub struct Console(Uart);

impl Console {
    /// # Safety
    ///
    /// `uart` must be mapped as Device memory.
    pub const unsafe fn new(uart: Uart) -> Self {
        Self(uart)
    }

    fn put(&mut self, byte: u8) {
        match self.0.width {
            1 => self.put_as::<u8>(byte),
            4 => self.put_as::<u32>(byte),
            _ => {}
        }
    }

    fn put_as<T: From<u8> + Into<u32>>(&mut self, byte: u8) {
        // SAFETY: `new`'s caller vouched for the registers.
        let status = |_| unsafe { (self.0.status as *const T).read_volatile() };
        if (0..PATIENCE).map(status).any(|status| self.0.has_room(status.into())) {
            // SAFETY: as above.
            unsafe { (self.0.data as *mut T).write_volatile(byte.into()) };
        }
    }
}

impl fmt::Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            if byte == b'\n' {
                self.put(b'\r');
            }
            self.put(byte);
        }
        Ok(())
    }
}
