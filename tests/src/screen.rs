//! The user's side of the trusted console: QEMU's screen and keyboard.

use lull::emulate::qemu::{Guest, SCREEN};
use lull_console::canvas::{Area, Colour, Font};
use serde_json::json;
use std::time::Duration;

/// What the screen showed at one moment.
#[derive(Eq, PartialEq)]
pub struct Picture {
    width: usize,
    pixels: Vec<Colour>,
}

impl Picture {
    /// Reads the screen through QEMU.
    pub fn take(guest: &mut Guest) -> Self {
        let path = guest.system().folder().join("screen.ppm");
        guest.qmp("screendump", json!({ "filename": path })).unwrap();
        let file = std::fs::read(path).unwrap();
        let [_, size, _, data] = file.splitn(4, |&byte| byte == b'\n').collect::<Vec<_>>()[..]
        else {
            panic!("QEMU wrote no PPM file")
        };
        let width = str::from_utf8(size).unwrap().split(' ').next().unwrap().parse().unwrap();
        let colour = |&[red, green, blue]: &[u8; 3]| u32::from_be_bytes([0, red, green, blue]);
        Self { width, pixels: data.as_chunks().0.iter().map(colour).collect() }
    }

    /// The pixels of `area`, row by row.
    pub fn part(&self, area: Area) -> Vec<Colour> {
        let rows = self.pixels.chunks(self.width).skip(area.top).take(area.height);
        rows.flat_map(|row| row.iter().skip(area.left).take(area.width)).copied().collect()
    }

    /// Whether `text` stands somewhere in `area`, in `font` and any colours.
    pub fn shows(&self, area: Area, font: Font, text: &str) -> bool {
        let (mut ink, mut paper) = (Vec::new(), Vec::new());
        for (place, character) in text.chars().enumerate() {
            for (index, amount) in font.glyph(character).unwrap().iter().enumerate() {
                let offset =
                    index / font.width() * self.width + place * font.width() + index % font.width();
                match amount {
                    0 => paper.push(offset),
                    200.. => ink.push(offset),
                    _ => {}
                }
            }
        }
        let is_at = |start: usize| {
            let at = |offset: &usize| self.pixels.get(start + offset);
            ink.iter().all(|dot| at(dot) != at(&paper[0]))
                && paper.iter().all(|dot| at(dot) == at(&paper[0]))
        };
        let mut rows = (area.top..=area.top + area.height - font.height())
            .map(|top| top * self.width + area.left);
        rows.any(|first| (first..first + area.width).any(is_at))
    }

    /// Whether it is of a prompt that takes keys.
    pub fn is_ready(&self) -> bool {
        self.shows(lull_console::screen::HINT, Font::SMALL, "Esc: cancel")
    }
}

/// Presses or releases the key that QEMU calls `name`, on the console's keyboard.
pub fn set_key(guest: &mut Guest, name: &str, is_down: bool) {
    let data = json!({ "down": is_down, "key": { "type": "qcode", "data": name } });
    let events = json!({ "device": SCREEN, "events": [{ "type": "key", "data": data }] });
    guest.qmp("input-send-event", events).unwrap();
}

/// Types lower-case letters, digits, spaces, tabs, line breaks and escapes, at a person's pace.
pub fn type_keys(guest: &mut Guest, text: &str) {
    for character in text.chars() {
        let name = match character {
            ' ' => "spc".into(),
            '\t' => "tab".into(),
            '\n' => "ret".into(),
            '\x1b' => "esc".into(),
            other => other.to_string(),
        };
        set_key(guest, &name, true);
        set_key(guest, &name, false);
        std::thread::sleep(Duration::from_millis(20));
    }
}
