//! The input devices that the main Linux gets from a sandbox.

use std::fs::File;
use std::io::{self, Write};

use anyhow::{Context, Result};
use lull_sandbox_protocol::input::{Event, KEY, MOTION};

use crate::input::{Filter, Profile};
use crate::sys::{self, Ability};

/// `EV_REP`: the kernel repeats held keys.
const REPEAT: u16 = 0x14;

/// It lasts as long as the daemon, and nothing about it comes from the VM.
pub struct InputDevice {
    file: File,
    filter: Filter,
}

impl InputDevice {
    pub fn new(vm: &str, profile: &'static Profile) -> Result<Self> {
        let file = File::options().write(true).open("/dev/uinput");
        let file = file.context("cannot open /dev/uinput, which needs the module `uinput`")?;
        let name = format!("Lull {vm} {}", profile.name);
        create(&file, &name, profile)
            .with_context(|| format!("cannot create the input device `{name}`"))?;
        Ok(Self { file, filter: Filter::new(profile) })
    }

    /// Reports those of `events` that the filter passes.
    pub fn report(&mut self, events: impl Iterator<Item = Event>) {
        let passed = events.filter(|&event| self.filter.passes(event));
        let records: Vec<_> = passed.flat_map(Event::to_evdev).collect();
        // The kernel takes any whole events from a device that exists.
        let _ = self.file.write_all(&records);
    }

    pub fn release_keys(&mut self) {
        self.report(self.filter.release().into_iter());
    }
}

fn create(file: &File, name: &str, profile: &Profile) -> io::Result<()> {
    let kinds = [(KEY, true), (MOTION, !profile.axes.is_empty()), (REPEAT, profile.repeats)];
    for (kind, _) in kinds.into_iter().filter(|(_, has)| *has) {
        sys::add_ability(file, Ability::Kind, kind)?;
    }
    for key in profile.keys.iter().cloned().flatten() {
        sys::add_ability(file, Ability::Key, key)?;
    }
    for &axis in profile.axes {
        sys::add_ability(file, Ability::Axis, axis)?;
    }
    sys::create_input(file, name)
}
