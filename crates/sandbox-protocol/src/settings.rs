//! What the manifest says of a VM, as the host tool writes it down for the daemon and the agent.

use std::fmt;
use std::path::Path;
use std::time::Duration;

const LONGEST_FILE: u64 = 64 << 10;

/// What the main Linux takes from a sandbox.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Passed {
    /// Key presses, but for those that command the machine.
    Keyboard,
    /// Buttons, movement and wheels.
    Mouse,
    /// Ethernet frames, in both directions.
    Network,
}

impl Passed {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Keyboard, Self::Mouse, Self::Network];

    /// Its word in a file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Keyboard => "keyboard",
            Self::Mouse => "mouse",
            Self::Network => "network",
        }
    }
}

impl fmt::Display for Passed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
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

impl UsbClass {
    /// Every class.
    pub const ALL: [Self; 3] = [Self::Keyboard, Self::Mouse, Self::Hub];

    /// Its word in a file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Keyboard => "keyboard",
            Self::Mouse => "mouse",
            Self::Hub => "hub",
        }
    }
}

impl fmt::Display for UsbClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A file of lines `key=value`.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Settings {
    /// `role`: the name of the sandbox that it is, if it is one.
    pub sandbox: Option<String>,
    /// `passes`, with commas between them.
    pub passes: Vec<Passed>,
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
            sandbox: None,
            passes: Vec::new(),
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
            ("role", name) => self.sandbox = (!name.is_empty()).then(|| name.into()),
            ("passes", words) => self.passes = list(words, &Passed::ALL)?,
            ("commands", value) => self.commands = choose(value, &[true, false])?,
            ("usb-classes", words) => self.usb_classes = list(words, &UsbClass::ALL)?,
            ("start-timeout", value) => self.start_timeout = seconds(value)?,
            ("answer-timeout", value) => self.answer_timeout = seconds(value)?,
            (key, _) => return Err(format!("there is no setting {key:?}")),
        }
        Ok(())
    }
}

/// The file's text.
impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "commands={}", self.commands)?;
        writeln!(f, "role={}", self.sandbox.as_deref().unwrap_or_default())?;
        writeln!(f, "passes={}", names(&self.passes).join(","))?;
        writeln!(f, "usb-classes={}", names(&self.usb_classes).join(","))?;
        writeln!(f, "start-timeout={}", self.start_timeout.as_secs())?;
        writeln!(f, "answer-timeout={}", self.answer_timeout.as_secs())
    }
}

fn names(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

fn list<T: Copy + ToString>(words: &str, choices: &[T]) -> Result<Vec<T>, String> {
    let words = words.split([',', ' ']).filter(|word| !word.is_empty());
    words.map(|word| choose(word, choices)).collect()
}

fn choose<T: Copy + ToString>(word: &str, choices: &[T]) -> Result<T, String> {
    let choice = choices.iter().copied().find(|choice| choice.to_string() == word);
    choice.ok_or_else(|| format!("{word:?} is not one of {}", names(choices).join(", ")))
}

fn seconds(value: &str) -> Result<Duration, String> {
    match value.parse::<u32>() {
        Ok(seconds @ 1..) => Ok(Duration::from_secs(seconds.into())),
        _ => Err(format!("{value:?} is not a positive number of seconds")),
    }
}
