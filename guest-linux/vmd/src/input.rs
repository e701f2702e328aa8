//! Which input events a sandbox may give the main Linux. This touches nothing outside itself.

use std::collections::BTreeSet;
use std::mem::take;
use std::ops::RangeInclusive;

use lull_sandbox_protocol::input::{Event, KEY, MOTION};
use lull_sandbox_protocol::{Passed, Settings};

/// The most that one event moves, so that no reader's sums overflow.
const MAX_MOTION: i32 = i16::MAX as i32;
const CONTROL: [u16; 2] = [29, 97];
const ALT: [u16; 2] = [56, 100];
/// Delete, and the keypad's.
const DELETE: [u16; 2] = [111, 83];

/// What an input device may report.
#[derive(Debug, Eq, PartialEq)]
pub struct Profile {
    pub name: &'static str,
    pub keys: &'static [RangeInclusive<u16>],
    pub axes: &'static [u16],
    pub repeats: bool,
}

/// Leaves out SysRq (99), Power (116), and all that sleeps, wakes or switches radios.
pub const KEYBOARD: Profile = Profile {
    name: "keyboard",
    keys: &[
        1..=83,    // Escape to the keypad's dot
        85..=98,   // Zenkaku/Hankaku to the keypad's slash
        100..=111, // Right Alt to Delete
        113..=115, // Mute and volume
        117..=119, // The keypad's = and ±, Pause
        121..=127, // The keypad's comma to Compose
        163..=166, // Next, play, previous and stop
        183..=194, // F13 to F24
    ],
    axes: &[],
    repeats: true,
};

/// Eight buttons, X and Y, and both wheels in both resolutions.
pub const MOUSE: Profile =
    Profile { name: "mouse", keys: &[0x110..=0x117], axes: &[0, 1, 6, 8, 11, 12], repeats: false };

/// The devices that the manifest gives a VM.
pub fn profiles(settings: &Settings) -> Vec<&'static Profile> {
    let all = [(Passed::Keyboard, &KEYBOARD), (Passed::Mouse, &MOUSE)].into_iter();
    all.filter_map(|(kind, profile)| settings.passes.contains(&kind).then_some(profile)).collect()
}

/// Picks one device's events out of a VM's.
pub struct Filter {
    profile: &'static Profile,
    held: BTreeSet<u16>,
    has_news: bool,
}

impl Filter {
    pub fn new(profile: &'static Profile) -> Self {
        Self { profile, held: BTreeSet::new(), has_news: false }
    }

    pub fn passes(&mut self, event: Event) -> bool {
        if event == Event::REPORT {
            return take(&mut self.has_news);
        }
        let Event { kind, code, value } = event;
        let passes = match (kind, value) {
            (KEY, 1) => self.may_press(code) && self.held.insert(code),
            (KEY, 0) => self.held.remove(&code),
            (MOTION, _) => {
                self.profile.axes.contains(&code) && (-MAX_MOTION..=MAX_MOTION).contains(&value)
            }
            _ => false,
        };
        self.has_news |= passes;
        passes
    }

    /// The events that let go of every key.
    pub fn release(&self) -> Vec<Event> {
        self.held.iter().copied().map(Event::release).chain([Event::REPORT]).collect()
    }

    /// Ctrl-Alt-Del is a power key too. A held key repeats, so its order does not matter.
    fn may_press(&self, key: u16) -> bool {
        let is_down = |keys: &[u16; 2]| keys.iter().any(|k| *k == key || self.held.contains(k));
        self.profile.keys.iter().any(|keys| keys.contains(&key))
            && ![CONTROL, ALT, DELETE].iter().all(is_down)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn press(code: u16) -> Event {
        Event { kind: KEY, code, value: 1 }
    }

    #[test]
    fn the_manifest_chooses_the_devices() {
        let names = |text| -> Vec<_> {
            profiles(&Settings::parse(text).unwrap()).iter().map(|profile| profile.name).collect()
        };
        assert_eq!(names("passes=keyboard"), ["keyboard"]);
        assert_eq!(names("passes=mouse,keyboard"), ["keyboard", "mouse"]);
        assert!(names("passes=network\nusb-classes=keyboard").is_empty());
    }

    #[test]
    fn keys_that_command_the_machine_are_dropped() {
        let mut keyboard = Filter::new(&KEYBOARD);
        // SysRq, Power, Sleep, Wake, Suspend, Bluetooth, WLAN, RF kill, Restart, a button.
        for key in [99, 116, 142, 143, 205, 237, 238, 247, 0x198, 0x110] {
            assert!(!keyboard.passes(press(key)), "{key}");
        }
        assert!(!keyboard.passes(Event::REPORT));
        assert_eq!(
            [29, 56, 111, 30].map(|key| keyboard.passes(press(key))),
            [true, true, false, true]
        );
        assert!(keyboard.passes(Event::release(56)) && keyboard.passes(press(111)));
        assert!(!keyboard.passes(press(100)));
    }

    #[test]
    fn whatever_is_sent_only_the_profile_passes_and_all_keys_come_up() {
        let mut random = fastrand::Rng::with_seed(1);
        for profile in [&KEYBOARD, &MOUSE] {
            let mut filter = Filter::new(profile);
            let mut any_event = || Event {
                kind: random.u16(..6),
                code: random.u16(..0x120),
                value: random.choice([0, 1, 1, 2, -1, i32::MIN, i32::MAX]).unwrap(),
            };
            let mut down = BTreeSet::new();
            for event in (0..100_000).map(|_| any_event()).filter(|&event| filter.passes(event)) {
                match event.kind {
                    KEY if event.value == 0 => assert!(down.remove(&event.code)),
                    KEY => {
                        assert!(profile.keys.iter().any(|keys| keys.contains(&event.code)));
                        assert!(event.value == 1 && down.insert(event.code));
                    }
                    MOTION => assert!(profile.axes.contains(&event.code) && event.value.abs() < 3),
                    _ => assert_eq!(event, Event::REPORT),
                }
            }
            assert!(!down.is_empty());
            let releases: Vec<_> = down.into_iter().map(Event::release).collect();
            assert_eq!(filter.release(), [&releases[..], &[Event::REPORT]].concat());
        }
    }
}
