//! What each key does.

mod common;

use common::{Desk, PROMPT};
use lull_console::keys::{Event, Key, Layout};
use lull_console::{Kind, Prompt, QUIET};
use lull_console_protocol::{MAX_PHRASE, MAX_SECRET, Refusal};
use std::collections::BTreeSet;
use std::time::Duration;

const ESCAPE: i16 = 1;
const ONE: i16 = 2;
const BACKSPACE: i16 = 14;
const TAB: i16 = 15;
const U: i16 = 22;
const ENTER: i16 = 28;
const CONTROL: i16 = 29;
const A: i16 = 30;
const SHIFT: i16 = 42;
const C: i16 = 46;
const CAPS_LOCK: i16 = 58;
const LEFT: i16 = 105;
const RIGHT: i16 = 106;

const CONFIRM: Prompt = Prompt { kind: Kind::Confirm, ..PROMPT };

#[test]
fn only_a_move_to_approve_and_enter_approves() {
    for keys in [&[TAB, ENTER][..], &[A, RIGHT, RIGHT, ENTER]] {
        assert_eq!(Desk::typing(keys).ask(CONFIRM), Ok(String::new()), "{keys:?}");
    }
    let cancelling: [&[i16]; 6] = [
        &[ENTER],
        &[TAB, ESCAPE],
        &[TAB, TAB, ENTER],
        &[TAB, A, ENTER],
        &[RIGHT, LEFT, ENTER],
        &[TAB, -CONTROL, C],
    ];
    for keys in cancelling {
        assert_eq!(Desk::typing(keys).ask(CONFIRM), Err(Refusal::Cancelled), "{keys:?}");
    }
    assert_eq!(Desk::typing(&[TAB]).ask(CONFIRM), Err(Refusal::TimedOut));
}

#[test]
fn keys_that_come_too_early_or_too_late_decide_nothing() {
    for (due, pause) in [(0, 100), (499, 100), (499, 2000), (4999, 5000)] {
        let mut desk = Desk::typing(&[TAB, ENTER]);
        desk.script.iter_mut().for_each(|(time, _)| *time = Duration::from_millis(due));
        desk.pause = Duration::from_millis(pause);
        assert_eq!(desk.ask(CONFIRM), Err(Refusal::TimedOut), "{due} {pause}");
    }
}

#[test]
fn a_secret_can_be_edited_and_is_never_empty() {
    let keys = [ENTER, A, C, BACKSPACE, CAPS_LOCK, A, ONE, -SHIFT, A, ONE, ENTER];
    assert_eq!(Desk::typing(&keys).ask(PROMPT).unwrap(), "aA1a!");
    assert_eq!(Desk::typing(&[A, ESCAPE]).ask(PROMPT), Err(Refusal::Cancelled));
    let long = [&[A; MAX_SECRET + 1][..], &[ENTER]].concat();
    for (kind, length) in [(Kind::Secret, MAX_SECRET), (Kind::Phrase, MAX_PHRASE)] {
        assert_eq!(Desk::typing(&long).ask(Prompt { kind, ..PROMPT }).unwrap().len(), length);
    }
}

#[test]
fn a_new_secret_must_be_typed_twice_in_a_row() {
    let new = Prompt { kind: Kind::NewSecret, ..PROMPT };
    assert_eq!(Desk::typing(&[A, ENTER, ENTER, A, ENTER]).ask(new).unwrap(), "a");
    let mistyped = [A, ENTER, C, ENTER, C, ENTER];
    assert_eq!(Desk::typing(&mistyped).ask(new), Err(Refusal::TimedOut));
    assert_eq!(Desk::typing(&[&mistyped[..], &[C, ENTER]].concat()).ask(new).unwrap(), "c");
}

#[test]
fn after_lost_keys_nothing_is_submitted_until_the_user_starts_again() {
    let mut desk = Desk::typing(&[A, A, ENTER, -CONTROL, U]);
    let now = Duration::from_secs(1);
    desk.script.insert(2, (now, Event::Lost));
    desk.script.push_back((now, Event::Up(CONTROL as u16)));
    desk.script.extend(Desk::typing(&[C, ENTER]).script);
    assert_eq!(desk.ask(PROMPT).unwrap(), "c");
}

#[test]
fn the_last_key_is_seen_up_but_not_awaited_for_ever() {
    let mut desk = Desk::typing(&[A, ENTER]);
    desk.script.back_mut().unwrap().0 = Duration::from_millis(1300);
    assert!(desk.ask(PROMPT).is_ok() && desk.script.is_empty());
    assert_eq!(Desk::typing(&[A, -ENTER]).ask(PROMPT).unwrap(), "a");
}

#[test]
fn after_a_time_out_no_key_is_left_for_linux_however_it_starves_the_console() {
    for pause in [100, 4000, 20_000] {
        let mut desk = Desk::typing(&[A, A, ENTER, A, A, ENTER]);
        // The user takes no notice, and types the secret twice.
        for (step, (time, _)) in (0..).zip(&mut desk.script) {
            *time = PROMPT.limit + (QUIET - Duration::from_millis(1)) * step;
        }
        let last = desk.script.back().unwrap().0;
        desk.pause = Duration::from_millis(pause);
        assert_eq!(desk.ask(PROMPT), Err(Refusal::TimedOut));
        assert!(desk.script.is_empty() && desk.time >= last + QUIET, "{pause}");
    }
}

#[test]
fn after_a_time_out_escape_ends_the_wait() {
    let mut desk = Desk::typing(&[A, ESCAPE]);
    desk.script.iter_mut().for_each(|(time, _)| *time += PROMPT.limit);
    assert_eq!(desk.ask(PROMPT), Err(Refusal::TimedOut));
    assert!(desk.script.is_empty() && desk.time < PROMPT.limit + QUIET);
}

#[test]
fn a_secret_that_is_typed_again_at_a_starved_console_is_not_left_for_linux() {
    let mut desk = Desk::typing(&[A, C, ENTER, A, C, ENTER]);
    desk.script.iter_mut().skip(8).for_each(|(time, _)| *time += Duration::from_secs(3));
    assert_eq!(desk.ask(PROMPT).unwrap(), "ac");
    assert!(desk.script.is_empty());
}

#[test]
fn every_printable_ascii_character_can_be_typed_and_no_other() {
    let mut typed = BTreeSet::new();
    for (code, shift) in (0..=u16::MAX).flat_map(|code| [(code, 0), (code, SHIFT as u16)]) {
        let mut layout = Layout::default();
        layout.read(Event::Down(shift));
        if let Some(Key::Character(character)) = layout.read(Event::Down(code)) {
            typed.insert(character);
        }
    }
    assert_eq!(typed, (' '..='~').collect());
}
