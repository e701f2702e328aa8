//! Orders for `rogue-vm`, and its replies, in its window. Both ends run with their MMU off.

use core::fmt;

/// The longest order or reply.
pub const CAPACITY: usize = 512;

const ORDERED: u64 = 1;
const TAKEN: u64 = 2;
const ANSWERED: u64 = 3;

#[repr(C)]
struct Shared {
    state: u64,
    length: usize,
    text: [u8; CAPACITY],
}

/// One end. Text that is written to it becomes the next order or reply.
pub struct Mailbox(*mut Shared);

impl Mailbox {
    /// # Safety
    ///
    /// `window` must be a window that nothing else uses.
    pub unsafe fn at(window: u64) -> Self {
        Self(window as *mut Shared)
    }

    /// Sends an order.
    pub fn order(&mut self, text: &str) {
        self.take_text(&mut [0; _]);
        let _ = fmt::Write::write_str(self, text);
        self.set_state(ORDERED);
    }

    /// The reply, if it is there.
    pub fn reply<'a>(&mut self, buffer: &'a mut [u8; CAPACITY]) -> Option<&'a str> {
        (self.state() == ANSWERED).then(|| self.take_text(buffer))
    }

    /// Waits for an order.
    pub fn take_order<'a>(&mut self, buffer: &'a mut [u8; CAPACITY]) -> &'a str {
        while self.state() != ORDERED {}
        self.set_state(TAKEN);
        self.take_text(buffer)
    }

    /// Sends the reply, unless that has been done.
    pub fn finish(&mut self) {
        if self.state() == TAKEN {
            self.set_state(ANSWERED);
        }
    }

    fn take_text<'a>(&mut self, buffer: &'a mut [u8; CAPACITY]) -> &'a str {
        // SAFETY: by the state, it is this end's turn.
        let shared = unsafe { &mut *self.0 };
        *buffer = shared.text;
        str::from_utf8(&buffer[..core::mem::take(&mut shared.length)]).unwrap_or_default()
    }

    fn state(&self) -> u64 {
        // SAFETY: the promise of `at`.
        let state = unsafe { (&raw const (*self.0).state).read_volatile() };
        lull_arch::dsb();
        state
    }

    fn set_state(&mut self, state: u64) {
        lull_arch::dsb();
        // SAFETY: as above.
        unsafe { (&raw mut (*self.0).state).write_volatile(state) };
    }
}

impl fmt::Write for Mailbox {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: by the state, it is this end's turn.
        let shared = unsafe { &mut *self.0 };
        let room = shared.text[shared.length..].get_mut(..text.len()).ok_or(fmt::Error)?;
        room.copy_from_slice(text.as_bytes());
        shared.length += text.len();
        Ok(())
    }
}
