//! Linux ends a prompt under the user's fingers.

use super::console::{KEYBOARD, show_prompt, take_turns};
use super::{ABSENT, CONSOLE, lend, run};
use lull_console::canvas::Font;
use lull_console::screen::BANNER;
use lull_system_tests::monitor::Monitor;
use lull_system_tests::screen::{Picture, type_keys};
use lull_system_tests::wait_until;
use std::time::Duration;

pub fn keys_typed_after_linux_ends_a_prompt_do_not_reach_it(linux: &mut Monitor) {
    // A prompt of one second.
    lend(linux, CONSOLE, b"\0\x01\x01\0\0?");
    type_on(linux);

    show_prompt(linux);
    linux.restart(CONSOLE);
    await_ending(linux);
    // Nor does a second restart cut the wait short.
    linux.restart(CONSOLE);
    type_on(linux);

    show_prompt(linux);
    let boots = |linux: &Monitor| linux.guest.console().matches("ready\n").count();
    let before = boots(linux);
    linux.guest.reset().unwrap();
    wait_until("the next boot", || boots(linux) > before);
    linux.ask("retire");
    linux.start_timer(Duration::from_millis(20));
    type_on(linux);
}

/// Types `keys`, gives the console time, and checks that it still has the keyboard.
fn press(linux: &mut Monitor, keys: &str) {
    type_keys(&mut linux.guest, keys);
    take_turns(linux);
    assert_eq!(linux.read32(KEYBOARD), ABSENT);
}

fn await_ending(linux: &mut Monitor) {
    wait_until("the prompt's ending", || {
        press(linux, "1");
        Picture::take(&mut linux.guest).shows(BANNER, Font::LARGE, "Stop typing")
    });
}

/// The user types a PIN to its end, twice, and only then looks up and presses Esc.
fn type_on(linux: &mut Monitor) {
    await_ending(linux);
    for keys in ["23\n", "123\n"] {
        press(linux, keys);
    }
    type_keys(&mut linux.guest, "\x1b");
    assert_eq!(run(linux, CONSOLE), 0);
    assert_ne!(linux.read32(KEYBOARD), ABSENT);
}
