//! A screen in memory, and a user who follows a script.

use lull_console::canvas::{Area, Canvas, Colour};
use lull_console::keys::Event;
use lull_console::screen::SCREEN;
use lull_console::{Dialog, Kind, Prompt, Terminal};
use lull_console_protocol::{Asker, Refusal};
use std::collections::VecDeque;
use std::time::Duration;

pub const PROMPT: Prompt = Prompt {
    kind: Kind::Secret,
    asker: Asker::Tee("keystore"),
    text: "Enter the PIN",
    phrase: Some("purple walrus"),
    limit: Duration::from_secs(5),
};

pub struct Desk {
    pub pixels: Vec<Colour>,
    /// Each event, with the time from which it waits in the keyboard.
    pub script: VecDeque<(Duration, Event)>,
    pub time: Duration,
    /// How long Linux leaves the console without time.
    pub pause: Duration,
}

impl Desk {
    /// The user presses and releases each key of `codes` after a second. A negative one is held.
    pub fn typing(codes: &[i16]) -> Self {
        let events = |&code: &i16| {
            let key = code.unsigned_abs();
            [Some(Event::Down(key)), (code > 0).then_some(Event::Up(key))]
        };
        let events = codes.iter().flat_map(events).flatten();
        Self {
            pixels: vec![1 << 31; SCREEN.width * SCREEN.height],
            script: events.map(|event| (Duration::from_secs(1), event)).collect(),
            time: Duration::ZERO,
            pause: Duration::from_millis(100),
        }
    }

    pub fn ask(&mut self, prompt: Prompt) -> Result<String, Refusal> {
        Dialog::show(&prompt, self)?.answer().map(|entry| entry.to_string())
    }
}

impl Canvas for Desk {
    fn fill(&mut self, area: Area, colour: Colour) {
        (area.top..area.top + area.height)
            .for_each(|top| self.put(area.left, top, &vec![colour; area.width]));
    }

    fn put(&mut self, left: usize, top: usize, pixels: &[Colour]) {
        self.pixels[top * SCREEN.width..][..SCREEN.width][left..][..pixels.len()]
            .copy_from_slice(pixels);
    }
}

impl Terminal for Desk {
    fn event(&mut self) -> Option<Event> {
        self.script.front().filter(|(due, _)| *due <= self.time)?;
        self.script.pop_front().map(|(_, event)| event)
    }

    fn now(&self) -> Duration {
        self.time
    }

    fn wait(&mut self) {
        self.time += self.pause;
    }
}
