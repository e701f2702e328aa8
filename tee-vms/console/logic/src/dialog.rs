//! One prompt, from its first picture to its answer.

use crate::canvas::Canvas;
use crate::ending::{linger, outwait_typing};
use crate::keys::{Event, Key, Layout};
use crate::screen::{self, Controls};
use alloc::string::String;
use core::time::Duration;
use lull_console_protocol::{Asker, MAX_PHRASE, MAX_SECRET, Refusal, text};
use zeroize::{Zeroize, Zeroizing};

/// How long a new prompt ignores keys. Linux chooses its moment, and the user may be typing.
pub const SETTLING: Duration = Duration::from_millis(500);

/// The screen, the keyboard and the clock.
pub trait Terminal: Canvas {
    /// The keyboard's next event.
    fn event(&mut self) -> Option<Event>;
    /// The time, by a counter that Linux cannot change.
    fn now(&self) -> Duration;
    /// Lets a little time pass. When it returns must not depend on any key.
    fn wait(&mut self);
}

/// What a prompt asks for.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Kind {
    /// Approval.
    Confirm,
    /// Text, which is masked.
    Secret,
    /// The same, twice. Between two prompts the keyboard would be Linux's.
    NewSecret,
    /// A new phrase, which is not masked.
    Phrase,
}

/// A prompt.
#[derive(Clone, Copy, Debug)]
pub struct Prompt<'a> {
    /// What it asks for.
    pub kind: Kind,
    /// Who asks.
    pub asker: Asker<'a>,
    /// The asker's text.
    pub text: &'a str,
    /// The user's phrase.
    pub phrase: Option<&'a str>,
    /// How long the user has.
    pub limit: Duration,
}

/// A prompt that is on the screen.
pub struct Dialog<'a, T> {
    terminal: &'a mut T,
    kind: Kind,
    shown_at: Duration,
    limit: Duration,
    layout: Layout,
    entry: Zeroizing<String>,
    /// The first of a new secret's two entries.
    first: Option<Zeroizing<String>>,
    has_mistyped: bool,
    approves: bool,
    has_lost_keys: bool,
}

impl<'a, T: Terminal> Dialog<'a, T> {
    /// Draws `prompt`.
    pub fn show(prompt: &Prompt, terminal: &'a mut T) -> Result<Self, Refusal> {
        screen::draw_frame(terminal, prompt.phrase, prompt.asker, &text::lines(prompt.text)?);
        Ok(Self {
            shown_at: terminal.now(),
            terminal,
            kind: prompt.kind,
            limit: prompt.limit,
            layout: Layout::default(),
            entry: empty_entry(),
            first: None,
            has_mistyped: false,
            approves: false,
            has_lost_keys: false,
        })
    }

    /// When it had been drawn.
    pub fn shown_at(&self) -> Duration {
        self.shown_at
    }

    /// Waits for the user. Returns what was typed, which for an approval is nothing.
    pub fn answer(mut self) -> Result<Zeroizing<String>, Refusal> {
        let outcome = self.await_outcome();
        // An approval that has no time at all never asks for a key, let alone a secret one.
        let was_for_show = self.kind == Kind::Confirm && self.limit.is_zero();
        // Linux can bring a time-out about, by starving the console.
        if outcome == Err(Refusal::TimedOut) && !was_for_show {
            outwait_typing(self.terminal);
        }
        outcome.map(|()| self.entry)
    }

    fn await_outcome(&mut self) -> Result<(), Refusal> {
        self.settle()?;
        self.draw();
        let mut clock = None;
        loop {
            let seconds = self.time_left()?.as_millis().div_ceil(1000) as u64;
            if clock.replace(seconds) != Some(seconds) {
                screen::draw_clock(self.terminal, seconds);
            }
            let Some(event) = self.terminal.event() else {
                self.terminal.wait();
                continue;
            };
            match (self.take(event), event) {
                (Some(outcome), Event::Down(code)) => {
                    // A user who sees no response, since Linux starves this, types it again.
                    let types_on = linger(self.terminal, code);
                    if types_on && outcome.is_ok() && self.kind != Kind::Confirm {
                        outwait_typing(self.terminal);
                    }
                    return outcome;
                }
                (_, Event::Up(_)) => {}
                _ => self.draw(),
            }
        }
    }

    fn age(&self) -> Duration {
        self.terminal.now().saturating_sub(self.shown_at)
    }

    fn time_left(&self) -> Result<Duration, Refusal> {
        self.limit.checked_sub(self.age()).filter(|left| !left.is_zero()).ok_or(Refusal::TimedOut)
    }

    fn settle(&mut self) -> Result<(), Refusal> {
        loop {
            self.time_left()?;
            // Asked first: however long Linux pauses this, each early key is then drained below.
            let has_settled = self.age() >= SETTLING;
            match self.terminal.event() {
                Some(event) => _ = self.layout.read(event),
                None if has_settled => return Ok(()),
                None => self.terminal.wait(),
            }
        }
    }

    /// Returns the outcome, if `event` decides it.
    fn take(&mut self, event: Event) -> Option<Result<(), Refusal>> {
        if event == Event::Lost {
            // What is left would be a wrong PIN, and cost a try.
            self.entry.zeroize();
            (self.approves, self.has_lost_keys) = (false, true);
        }
        let room = if self.kind == Kind::Phrase { MAX_PHRASE } else { MAX_SECRET };
        match (self.kind, self.layout.read(event)?) {
            (_, Key::Cancel) => return Some(Err(Refusal::Cancelled)),
            (Kind::Confirm, Key::Enter) if self.approves => return Some(Ok(())),
            (Kind::Confirm, Key::Enter) => return Some(Err(Refusal::Cancelled)),
            (Kind::Confirm, Key::Tab) => self.approves ^= true,
            // Typing that was meant for Linux leads back to Cancel.
            (Kind::Confirm, key) => self.approves = key == Key::Right,
            (_, Key::Clear) => {
                self.entry.zeroize();
                self.has_lost_keys = false;
            }
            _ if self.has_lost_keys => {}
            (_, Key::Enter) if !self.entry.trim().is_empty() => {
                return self.submit().then_some(Ok(()));
            }
            (_, Key::Character(character)) if self.entry.len() < room => self.entry.push(character),
            (_, Key::Backspace) => _ = self.entry.pop(),
            _ => {}
        }
        None
    }

    /// Returns whether the entry is the answer.
    fn submit(&mut self) -> bool {
        if self.kind != Kind::NewSecret || self.first.as_ref() == Some(&self.entry) {
            return true;
        }
        let entry = core::mem::replace(&mut self.entry, empty_entry());
        self.has_mistyped = self.first.is_some();
        self.first = (!self.has_mistyped).then_some(entry);
        false
    }

    fn draw(&mut self) {
        let (controls, hint) = match self.kind {
            Kind::Confirm => {
                (Controls::Buttons(self.approves), "Tab: move   Enter: choose   Esc: cancel")
            }
            Kind::Secret | Kind::NewSecret => {
                (Controls::Masked(self.entry.len()), "Enter: submit   Esc: cancel")
            }
            Kind::Phrase => (Controls::Plain(&self.entry), "Enter: enrol   Esc: cancel"),
        };
        screen::draw_controls(self.terminal, controls);
        let warning = match self.kind {
            Kind::Confirm => None,
            _ if self.has_lost_keys => {
                Some("Some keys were lost. Press Ctrl-U, and type it again.")
            }
            _ if self.first.is_some() => Some("Type it once more."),
            _ if self.has_mistyped => Some("The two were not the same. Start again."),
            _ => self.layout.has_capitals().then_some("Caps Lock is on."),
        };
        screen::draw_hint(self.terminal, warning.unwrap_or(hint), warning.is_some());
    }
}

/// It never grows, which would leave a copy in the heap.
fn empty_entry() -> Zeroizing<String> {
    Zeroizing::new(String::with_capacity(MAX_SECRET))
}
