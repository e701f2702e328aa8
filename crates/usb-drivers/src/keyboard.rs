//! A HID keyboard in the boot protocol, with the US layout.

use crate::descriptors::Pipe;
use crate::{Class, Device, Error, Setup, Transfer};
use alloc::collections::VecDeque;
use alloc::string::String;
use zeroize::Zeroizing;

/// The most characters in a line.
pub const MAX_LINE: usize = 128;

/// A keyboard forgets changes that nobody asks for, so this many requests are always waiting.
const WAITING_READS: usize = 32;
const REPORT: usize = 8;

const CLASS_REQUEST_TO_INTERFACE: u8 = 0x21;
const SET_IDLE: u8 = 0x0a;
const SET_PROTOCOL: u8 = 0x0b;

const SHIFTS: u8 = 0x22;
/// In every slot of a report, when too many keys are down to tell which.
const ROLL_OVER: u8 = 0x01;
const ENTER: u8 = 0x28;
const ESCAPE: u8 = 0x29;
const BACKSPACE: u8 = 0x2a;
const CAPS_LOCK: u8 = 0x39;
const KEYPAD_ENTER: u8 = 0x58;
/// Runs of usages: the first of each, and their characters without and with Shift.
const LAYOUT: [(u8, &[u8], &[u8]); 5] = [
    (0x04, b"abcdefghijklmnopqrstuvwxyz", b"ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
    (0x1e, b"1234567890", b"!@#$%^&*()"),
    (0x2c, b" -=[]\\\\;'`,./", b" _+{}||:\"~<>?"),
    (0x54, b"/*-+", b"/*-+"),
    (0x59, b"1234567890.", b"1234567890."),
];

/// A keyboard that is being read.
pub struct Keyboard {
    device: Device,
    pipe: Pipe,
    reads: VecDeque<Transfer>,
    editor: Editor,
}

impl Keyboard {
    /// Sets the device up. It misses no key that is pressed after this.
    pub async fn open(device: Device) -> Result<Self, Error> {
        let interface = device.configure(Class::Keyboard).await?;
        let pipe = interface.input(Pipe::INTERRUPT).ok_or(Error::WrongClass(Class::Keyboard))?;
        // Zeros choose the boot protocol, and reports only at a change.
        let (request_type, index) = (CLASS_REQUEST_TO_INTERFACE, interface.number.into());
        let set =
            |request| device.control(Setup { request_type, request, index, ..Setup::default() });
        set(SET_PROTOCOL).await?;
        match set(SET_IDLE).await {
            Ok(_) | Err(Error::Stalled) => {}
            Err(error) => return Err(error),
        }
        let mut keyboard = Self { device, pipe, reads: VecDeque::new(), editor: Editor::default() };
        (0..WAITING_READS).for_each(|_| keyboard.ask());
        Ok(keyboard)
    }

    /// What is typed up to Enter, which is never empty. Backspace erases, and Esc cancels.
    pub async fn read_line(&mut self) -> Result<Zeroizing<String>, Error> {
        loop {
            self.ask();
            let report = Zeroizing::new(self.reads.pop_front().expect("one was added").await?);
            let report = report.first_chunk().ok_or(Error::Malformed("keyboard report"))?;
            if let Some(line) = self.editor.take_in(report)? {
                return Ok(line);
            }
        }
    }

    fn ask(&mut self) {
        let room = self.pipe.packet_size.max(REPORT as u16);
        self.reads.push_back(self.device.read(self.pipe, room));
    }
}

/// Turns boot reports into lines.
#[derive(Default)]
pub struct Editor {
    held: [u8; 6],
    caps_lock: bool,
    line: Zeroizing<String>,
    /// Told only at Enter. An error in mid-line would show Linux when a key was pressed.
    is_too_long: bool,
}

impl Editor {
    /// Takes in a report, and returns the line if that ends it.
    pub fn take_in(&mut self, report: &[u8; REPORT]) -> Result<Option<Zeroizing<String>>, Error> {
        let [modifiers, _, keys @ ..] = *report;
        if keys.contains(&ROLL_OVER) {
            return Ok(None);
        }
        // Growing would leave a copy behind.
        let room = MAX_LINE - self.line.len();
        self.line.reserve_exact(room);
        let before = core::mem::replace(&mut self.held, keys);
        for key in keys.into_iter().filter(|key| !before.contains(key)) {
            match key {
                ESCAPE => return self.end().and(Err(Error::Cancelled)),
                // The Enter that approved the request may still be down.
                ENTER | KEYPAD_ENTER if !self.line.is_empty() => return self.end().map(Some),
                BACKSPACE => drop(self.line.pop()),
                CAPS_LOCK => self.caps_lock ^= true,
                _ => match character(key, modifiers & SHIFTS != 0, self.caps_lock) {
                    Some(_) if self.line.len() == MAX_LINE => self.is_too_long = true,
                    typed => self.line.extend(typed),
                },
            }
        }
        Ok(None)
    }

    fn end(&mut self) -> Result<Zeroizing<String>, Error> {
        let line = core::mem::take(&mut self.line);
        if core::mem::take(&mut self.is_too_long) { Err(Error::LineTooLong) } else { Ok(line) }
    }
}

fn character(usage: u8, shift: bool, caps_lock: bool) -> Option<char> {
    LAYOUT.into_iter().find_map(|(first, plain, shifted)| {
        let index = usize::from(usage.checked_sub(first)?);
        let is_shifted = shift != (caps_lock && plain.get(index)?.is_ascii_alphabetic());
        if is_shifted { shifted } else { plain }.get(index).copied().map(char::from)
    })
}
