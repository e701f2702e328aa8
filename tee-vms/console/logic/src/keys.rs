//! From Linux's key codes, which a virtio keyboard sends, to what they mean on a US layout.

const ESCAPE: u16 = 1;
const BACKSPACE: u16 = 14;
const TAB: u16 = 15;
const ENTER: [u16; 2] = [28, 96];
const CAPS_LOCK: u16 = 58;
const LEFT: u16 = 105;
const RIGHT: u16 = 106;
/// The left and right keys of Shift, then of Ctrl, Alt and Meta.
const MODIFIERS: [u16; 8] = [42, 54, 29, 97, 56, 100, 125, 126];
const SHIFT: u8 = 0b0011;
const CONTROL: u8 = 0b1100;

/// The first code of each run of keys, with what they type without and with Shift.
const RUNS: [(u16, &str, &str); 8] = [
    (2, "1234567890-=", "!@#$%^&*()_+"),
    (16, "qwertyuiop[]", "QWERTYUIOP{}"),
    (30, "asdfghjkl;'`", "ASDFGHJKL:\"~"),
    (43, "\\zxcvbnm,./", "|ZXCVBNM<>?"),
    (55, "*", "*"),
    (57, " ", " "),
    (71, "789-456+1230.", "789-456+1230."),
    (98, "/", "/"),
];

/// What a keyboard reports.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Event {
    /// The key with this code goes down, or repeats.
    Down(u16),
    /// It comes up.
    Up(u16),
    /// The keyboard had to drop some events, since the console got no time.
    Lost,
}

/// A key that means something to a prompt.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Key {
    Character(char),
    Backspace,
    /// Ctrl-U.
    Clear,
    Enter,
    /// Escape or Ctrl-C.
    Cancel,
    Tab,
    Left,
    Right,
}

/// The state of the modifier keys. Caps Lock starts off, whatever Linux had.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    held: u8,
    has_capitals: bool,
}

impl Layout {
    /// Whether Caps Lock is on.
    pub fn has_capitals(self) -> bool {
        self.has_capitals
    }

    /// Takes in `event`, and returns the key that it presses.
    pub fn read(&mut self, event: Event) -> Option<Key> {
        let bit =
            |code| MODIFIERS.iter().position(|&key| key == code).map_or(0, |index| 1 << index);
        match event {
            Event::Lost => self.held = 0,
            Event::Up(code) => self.held &= !bit(code),
            Event::Down(CAPS_LOCK) => self.has_capitals ^= true,
            Event::Down(code) => {
                self.held |= bit(code);
                return self.key(code);
            }
        }
        None
    }

    fn key(self, code: u16) -> Option<Key> {
        if self.held & !SHIFT != 0 {
            return match character(code, false).filter(|_| self.held & CONTROL != 0)? {
                'c' => Some(Key::Cancel),
                'u' => Some(Key::Clear),
                _ => None,
            };
        }
        Some(match code {
            ESCAPE => Key::Cancel,
            BACKSPACE => Key::Backspace,
            TAB => Key::Tab,
            LEFT => Key::Left,
            RIGHT => Key::Right,
            _ if ENTER.contains(&code) => Key::Enter,
            _ => {
                let is_capital = self.has_capitals && character(code, false)?.is_alphabetic();
                Key::Character(character(code, (self.held & SHIFT != 0) != is_capital)?)
            }
        })
    }
}

fn character(code: u16, is_shifted: bool) -> Option<char> {
    RUNS.iter().find_map(|&(first, plain, shifted)| {
        let run = if is_shifted { shifted } else { plain };
        run.chars().nth(code.checked_sub(first)?.into())
    })
}
