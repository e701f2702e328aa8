//! Keeps the keyboard from Linux until the user has stopped typing into a prompt that is gone.

use crate::keys::{Event, Key, Layout};
use crate::{Terminal, screen};
use core::time::Duration;

/// A user who has touched no key for so long is taken to have stopped.
pub const QUIET: Duration = Duration::from_secs(5);
/// How long a last key is awaited to come up, which would otherwise repeat in Linux.
const LINGERING: Duration = Duration::from_secs(1);

/// Says that the prompt has ended, and drops keys until the user cancels or has been [`QUIET`].
///
/// Enter does not end it, since a new secret is typed twice.
pub fn outwait_typing(terminal: &mut impl Terminal) {
    screen::draw_ending(terminal);
    let (mut layout, mut last_key) = (Layout::default(), terminal.now());
    loop {
        // Asked first: if Linux pauses this, the keys of that time are still found below.
        let is_quiet = terminal.now().saturating_sub(last_key) >= QUIET;
        match terminal.event().map(|event| (event, layout.read(event))) {
            Some((Event::Down(code), Some(Key::Cancel))) => {
                linger(terminal, code);
                return;
            }
            Some(_) => last_key = terminal.now(),
            None if is_quiet => return,
            None => terminal.wait(),
        }
    }
}

/// Waits a little for the key `code` to come up. Returns whether another has gone down since.
pub(crate) fn linger(terminal: &mut impl Terminal, code: u16) -> bool {
    let (end, mut is_up, mut types_on) = (terminal.now() + LINGERING, false, false);
    loop {
        let is_late = terminal.now() >= end;
        match terminal.event() {
            Some(Event::Up(key)) => is_up |= key == code,
            Some(Event::Down(key)) if key == code && !is_up => {}
            Some(_) => types_on = true,
            None if is_up || is_late => return types_on,
            None => terminal.wait(),
        }
    }
}
