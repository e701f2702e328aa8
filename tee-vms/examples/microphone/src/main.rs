//! Lets Linux power a microphone only while an indicator is lit, and keeps a trail of it.
//!
//! Both are lines of a PL061 GPIO controller that Linux drives with its stock driver.
//! `hyp/systems/sensors.toml` reports that controller's writes here. Any call returns the trail.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

extern crate alloc;

mod lines;
mod trail;

use lines::Lines;
use lull_sdk::{Device, Driver, Error, Registers, Reply, Request, WatchedWrite};
use trail::{Entry, Trail};

lull_sdk::driver!(Guard {
    gpio: Device::named("gpio").and_then(|gpio| gpio.registers(0)).expect("a watch reports here"),
    trail: Trail::default(),
});

struct Guard {
    gpio: Registers,
    trail: Trail,
}

impl Driver for Guard {
    fn request(&mut self, _: &Request, reply: &mut Reply) -> Result<(), Error> {
        write!(reply, "{}", self.trail)
    }

    fn allow(&mut self, write: &WatchedWrite) -> bool {
        let before = Lines::read(self.gpio);
        let after = before.after(write).filter(|after| after.is_honest());
        let entry = match after.map(|after| (before.is_listening(), after.is_listening())) {
            Some((false, true)) if self.trail.has_room() => Entry::On,
            Some((true, false)) => Entry::Off,
            Some((false, true)) | None => Entry::Refused(1),
            Some(_) => return true,
        };
        self.trail.add(entry);
        !matches!(entry, Entry::Refused(_))
    }
}
