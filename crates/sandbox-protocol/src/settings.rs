//! What the manifest says of a VM, as the host tool writes it down for the daemon and the agent.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

const LONGEST_FILE: u64 = 64 << 10;

/// A shipped sandbox.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[allow(missing_docs)]
pub enum Role {
    Wifi,
    Bluetooth,
    Usb,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Wifi => "wifi",
            Self::Bluetooth => "bluetooth",
            Self::Usb => "usb",
        })
    }
}

/// A kind of USB device that a manifest can allow.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[allow(missing_docs)]
pub enum UsbClass {
    Keyboard,
    Mouse,
    Hub,
}

impl fmt::Display for UsbClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Keyboard => "keyboard",
            Self::Mouse => "mouse",
            Self::Hub => "hub",
        })
    }
}

/// A file of lines `key=value`.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Settings {
    /// `role`.
    pub role: Option<Role>,
    /// `commands`: whether `lullctl run` is allowed.
    pub commands: bool,
    /// `usb-classes`, with commas between them.
    pub usb_classes: Vec<UsbClass>,
    /// `start-timeout`: the seconds in which the agent must be ready.
    pub start_timeout: Duration,
    /// `answer-timeout`: the seconds in which it must answer a ping.
    pub answer_timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            role: None,
            commands: false,
            usb_classes: Vec::new(),
            start_timeout: Duration::from_secs(600),
            answer_timeout: Duration::from_secs(60),
        }
    }
}

impl Settings {
    /// In the main Linux, holds a file for each VM, under its name.
    pub const FOLDER: &str = "/etc/lull/vms";
    /// In a VM, its own file.
    pub const OWN_FILE: &str = "/etc/lull/vm.conf";

    /// Reads a file. An error names it.
    pub fn read(path: &Path) -> Result<Self, String> {
        let text = lull_text::read_text(path, LONGEST_FILE).map_err(|error| error.to_string());
        let settings = text.and_then(|text| Self::parse(&text));
        settings.map_err(|cause| format!("cannot read {}: {cause}", path.display()))
    }

    /// Reads a file's text. Empty lines and those that start with `#` are skipped.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut settings = Self::default();
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            if !line.is_empty() && !line.starts_with('#') {
                settings.set(line).map_err(|problem| format!("line {number}: {problem}"))?;
            }
        }
        Ok(settings)
    }

    fn set(&mut self, line: &str) -> Result<(), String> {
        let (key, value) = line.split_once('=').ok_or("it has no `=`")?;
        match (key.trim(), value.trim()) {
            ("role", "") => self.role = None,
            ("role", role) => {
                self.role = Some(choose(role, &[Role::Wifi, Role::Bluetooth, Role::Usb])?);
            }
            ("commands", value) => self.commands = choose(value, &[true, false])?,
            ("usb-classes", list) => {
                let classes = [UsbClass::Keyboard, UsbClass::Mouse, UsbClass::Hub];
                let words = list.split([',', ' ']).filter(|word| !word.is_empty());
                self.usb_classes =
                    words.map(|word| choose(word, &classes)).collect::<Result<_, _>>()?;
            }
            ("start-timeout", value) => self.start_timeout = seconds(value)?,
            ("answer-timeout", value) => self.answer_timeout = seconds(value)?,
            (key, _) => return Err(format!("there is no setting {key:?}")),
        }
        Ok(())
    }
}

fn choose<T: Copy + ToString>(word: &str, choices: &[T]) -> Result<T, String> {
    choices.iter().copied().find(|choice| choice.to_string() == word).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(T::to_string).collect();
        format!("{word:?} is not one of {}", names.join(", "))
    })
}

fn seconds(value: &str) -> Result<Duration, String> {
    match value.parse::<u32>() {
        Ok(seconds @ 1..) => Ok(Duration::from_secs(seconds.into())),
        _ => Err(format!("{value:?} is not a positive number of seconds")),
    }
}
