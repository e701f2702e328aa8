//! The display and the keyboard together, for the length of a loan.

use crate::display::Display;
use crate::keyboard::Keyboard;
use core::time::Duration;
use lull_console::canvas::{Area, Canvas, Colour};
use lull_console::keys::Event;
use lull_console::{Terminal, outwait_typing, screen};
use lull_sdk::{Error, loan};

pub struct Desk {
    display: Display,
    keyboard: Keyboard,
}

impl Desk {
    /// Finds the devices, and returns them if this generation has started with them.
    pub fn start() -> Result<Self, Error> {
        let mut desk = Display::find().and_then(|display| {
            let keyboard = Keyboard::find()?;
            Ok(Self { display, keyboard })
        });
        if loan::is_held() {
            // Without both devices, no generation has shown a prompt.
            desk.iter_mut().for_each(Self::end_cut_prompt);
            desk.iter_mut().for_each(Self::scrub);
            loan::give_back()?;
        }
        desk
    }

    /// Runs `work` while Linux is without the devices.
    pub fn borrow<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        loan::borrow()?;
        let outcome = self.keyboard.start().and_then(|()| {
            self.display.set_mode();
            work(self)
        });
        self.scrub();
        loan::give_back()?;
        outcome
    }

    /// The display's memory is all that outlasts a restart or a reset, and Linux has not had it since.
    fn end_cut_prompt(&mut self) {
        if screen::is_in_use(self.display.last_pixel()) && self.keyboard.start().is_ok() {
            self.display.set_mode();
            outwait_typing(self);
        }
    }

    fn scrub(&mut self) {
        screen::scrub(self);
        self.keyboard.stop();
    }
}

impl Canvas for Desk {
    fn fill(&mut self, area: Area, colour: Colour) {
        self.display.fill(area, colour);
    }

    fn put(&mut self, left: usize, top: usize, pixels: &[Colour]) {
        self.display.put(left, top, pixels);
    }
}

impl Terminal for Desk {
    fn event(&mut self) -> Option<Event> {
        self.keyboard.event()
    }

    fn now(&self) -> Duration {
        lull_sdk::uptime()
    }

    fn wait(&mut self) {
        lull_sdk::wait_for_tick();
    }
}
