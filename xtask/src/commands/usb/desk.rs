//! The console and the USB keyboard of the emulated proxy.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use serde_json::{Value, json};

use crate::Toolchain;
use crate::emulate::peers::usb_proxy::{CONSOLE, MONITOR, NAME};
use crate::emulate::qemu::Qmp;
use crate::host::files::{self, FileContext};
use crate::host::{text, workspace};

/// How the proxy's question ends.
pub const QUESTION: &str = "[y/N] ";
/// Slow enough for QEMU's keyboard, which holds 16 events.
const KEY_INTERVAL: Duration = Duration::from_millis(40);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// QEMU's names for the keys of the US layout that are no letters or digits, and what each types.
const KEYS: [(&str, &str); 15] = [
    ("spc", " "),
    ("ret", "\n"),
    ("esc", "\x1b"),
    ("backspace", "\x08"),
    ("minus", "-_"),
    ("equal", "=+"),
    ("bracket_left", "[{"),
    ("bracket_right", "]}"),
    ("backslash", "\\|"),
    ("semicolon", ";:"),
    ("apostrophe", "'\""),
    ("grave_accent", "`~"),
    ("comma", ",<"),
    ("dot", ".>"),
    ("slash", "/?"),
];

/// Where the emulated proxy's user sits.
pub struct Desk {
    console: UnixStream,
    monitor: Qmp,
    /// What the console has shown that nobody has taken yet, and whether it has closed.
    screen: Arc<Mutex<(String, bool)>>,
}

impl Desk {
    /// Opens the one whose sockets are in `folder`, which switches its machine on.
    pub fn open(folder: &Path) -> Result<Self> {
        // The path of a socket must be short.
        let handle = File::open(folder).cannot("open", folder)?;
        let short = PathBuf::from(format!("/proc/self/fd/{}", handle.as_raw_fd()));
        let connect =
            |name| UnixStream::connect(short.join(name)).cannot("reach a proxy in", folder);
        let console = connect(CONSOLE)?;
        let mut monitor = Err(miette::miette!("the proxy's monitor did not appear"));
        for _ in 0..500 {
            monitor = connect(MONITOR);
            if monitor.is_ok() {
                break;
            }
            thread::sleep(POLL_INTERVAL);
        }
        let monitor = Qmp::over(monitor?).into_diagnostic()?;

        let screen = Arc::new(Mutex::new((String::new(), false)));
        let (mut source, shared) = (console.try_clone().into_diagnostic()?, Arc::clone(&screen));
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = source.read(&mut bytes) {
                let shown = String::from_utf8_lossy(&bytes[..length]).replace('\r', "");
                shared.lock().expect("no holder panics").0 += &text::escape(&shown);
            }
            shared.lock().expect("no holder panics").1 = true;
        });
        Ok(Self { console, monitor, screen })
    }

    /// Waits for `awaited` on the console, and takes all that it has shown up to the end of that.
    pub fn read_until(&mut self, awaited: &str, timeout: Duration) -> Result<String> {
        let start = Instant::now();
        loop {
            let mut screen = self.screen.lock().expect("no holder panics");
            let (shown, is_closed) = &mut *screen;
            if let Some(at) = shown.find(awaited) {
                return Ok(shown.drain(..at + awaited.len()).collect());
            }
            if *is_closed || start.elapsed() > timeout {
                bail!("the proxy did not print {awaited:?}, but:\n{shown}");
            }
            drop(screen);
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// Enters a line on the console.
    pub fn answer(&mut self, line: &str) -> Result<()> {
        writeln!(self.console, "{line}").into_diagnostic().wrap_err("cannot write to the proxy")
    }

    /// Types on the USB keyboard.
    pub fn type_text(&mut self, text: &str) -> Result<()> {
        for stroke in keystrokes(text)? {
            self.monitor.execute("input-send-event", stroke)?;
            thread::sleep(KEY_INTERVAL);
        }
        Ok(())
    }

    /// Executes a QMP command on the proxy's machine.
    pub fn qmp(&mut self, command: &str, arguments: Value) -> Result<Value> {
        self.monitor.execute(command, arguments)
    }

    /// Shows the console. A line of standard input answers its question, or else is typed.
    pub(super) fn attend(mut self) -> Result<()> {
        eprintln!("A line answers the proxy's question, or else is typed on its USB keyboard.");
        let (sender, lines) = std::sync::mpsc::channel();
        thread::spawn(move || {
            io::stdin().lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        let mut last_line = String::new();
        loop {
            let (shown, is_closed) = std::mem::take(&mut *self.screen.lock().expect("none panics"));
            let printed = write!(io::stdout(), "{shown}").and_then(|()| io::stdout().flush());
            if is_closed || printed.is_err() {
                return Ok(());
            }
            last_line += &shown;
            last_line.drain(..last_line.rfind('\n').map_or(0, |end| end + 1));
            match lines.recv_timeout(POLL_INTERVAL) {
                Ok(line) if last_line.ends_with(QUESTION) => self.answer(&line)?,
                Ok(line) => self.type_text(&(line + "\n")).unwrap_or_else(|e| eprintln!("{e}")),
                Err(std::sync::mpsc::RecvTimeoutError::Timeout) => {}
                Err(_) => return Ok(()),
            }
        }
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        let _ = self.console.shutdown(std::net::Shutdown::Both);
    }
}

/// The folder of the one emulated proxy that is running.
pub(super) fn find(toolchain: &Toolchain) -> Result<PathBuf> {
    let ours = toolchain.cache().run_folder()?;
    let runs = ours.path().parent().map(files::list).unwrap_or_default();
    let folders = runs.into_iter().map(|run| run.join(NAME));
    let found: Vec<_> = folders.filter(|folder| folder.join(CONSOLE).exists()).collect();
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => bail!(
            help = format!("start one with `{} qemu --system phone`", workspace::tool_command()),
            "no machine with an emulated USB proxy is running"
        ),
        _ => bail!(help = format!("name one of {found:?}"), "several emulated proxies are running"),
    }
}

/// For each character, the arguments of an `input-send-event` that presses and releases its keys.
pub fn keystrokes(text: &str) -> Result<Vec<Value>> {
    let stroke = |character: char| {
        let named =
            KEYS.iter().find_map(|(key, typed)| Some(((*key).into(), typed.find(character)?)));
        let (key, shifts): (String, _) = match (named, ")!@#$%^&*(".find(character)) {
            (Some(named), _) => named,
            (_, Some(digit)) => (digit.to_string(), 1),
            _ if character.is_ascii_alphanumeric() => {
                (character.to_ascii_lowercase().into(), character.is_ascii_uppercase().into())
            }
            _ => bail!("the US layout has no key for {character:?}"),
        };
        let keys = &["shift", &key][1 - shifts..];
        let event = |key: &str, down| json!({ "type": "key", "data": { "down": down, "key": { "type": "qcode", "data": key } } });
        let presses = keys.iter().map(|key| event(key, true));
        let events: Vec<_> =
            presses.chain(keys.iter().rev().map(|key| event(key, false))).collect();
        Ok(json!({ "events": events }))
    };
    text.chars().map(stroke).collect()
}
