//! A sandbox's folder, and the `sandbox.toml` that says what it is made of and what it may pass on.

use crate::error::{Error, Located, shorten};
use crate::text::Source;
use crate::value::{Table, Value};
use crate::{linux, source};
use lull_abi::Name;
use lull_boards::{BOARDS, Board};
use lull_sandbox_protocol::Passed;
use std::path::{Path, PathBuf};

pub(crate) const FILE: &str = "sandbox.toml";
const VERSION: u64 = 1;
/// The name and the `sandbox.toml` of each folder in `tee-vms/sandboxes`.
const SHIPPED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sandboxes.rs"));
const PARTS_KEYS: [&str; 3] = ["packages", "keep", "modules"];

/// A VM's job.
#[derive(Clone, Debug, Default)]
pub struct Sandbox {
    /// The name of its folder.
    pub name: String,
    /// That folder, if it is the user's own. Only [`Manifest::load`](crate::Manifest::load) reads it.
    pub own_folder: Option<Located<PathBuf>>,
    /// What the main Linux takes from it.
    pub passes: Vec<Passed>,
    /// What QEMU puts behind its first device.
    pub emulate: Option<Emulated>,
    everywhere: Parts,
    by_board: Vec<(&'static str, Parts)>,
}

/// What a sandbox takes from Debian.
#[derive(Clone, Debug, Default)]
pub struct Parts {
    /// The packages that `keep` picks from.
    pub packages: Vec<String>,
    /// Programs, libraries, files and folders. The libraries that they link come too.
    pub keep: Vec<String>,
    /// Stock modules. What they depend on comes too.
    pub modules: Vec<String>,
}

/// Hardware that the tool can emulate for a sandbox.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Emulated {
    /// A network card whose cable carries WiFi frames to an access point.
    AccessPoint,
    /// A Bluetooth controller on a UART, with devices in range.
    BluetoothRadio,
    /// An xHCI controller with a keyboard.
    UsbKeyboard,
}

impl Emulated {
    const ALL: [Self; 3] = [Self::AccessPoint, Self::BluetoothRadio, Self::UsbKeyboard];

    fn name(self) -> &'static str {
        match self {
            Self::AccessPoint => "access-point",
            Self::BluetoothRadio => "bluetooth-radio",
            Self::UsbKeyboard => "usb-keyboard",
        }
    }
}

impl Sandbox {
    /// The sandboxes that come with Lull.
    pub fn shipped() -> impl Iterator<Item = Self> {
        SHIPPED.iter().map(|&(name, text)| {
            let mut sandbox = Self { name: name.into(), ..Self::default() };
            let path = Path::new("tee-vms/sandboxes").join(name).join(FILE);
            sandbox.declare(&path, text.as_bytes()).unwrap_or_else(|error| panic!("{error}"));
            sandbox
        })
    }

    /// What it takes on `board`.
    pub fn parts(&self, board: &Board) -> Parts {
        let mut all = self.everywhere.clone();
        for (_, more) in self.by_board.iter().filter(|(name, _)| *name == board.name) {
            all.packages.extend_from_slice(&more.packages);
            all.keep.extend_from_slice(&more.keep);
            all.modules.extend_from_slice(&more.modules);
        }
        all
    }

    /// Reads a manifest's `sandbox`: a shipped one's name, or a path with a `/` in it.
    pub(crate) fn read(value: &Value) -> Result<Self, Error> {
        if !value.string("wifi")?.contains('/') {
            let names: Vec<_> = SHIPPED.iter().map(|&(name, _)| name).collect();
            let name = value.choice("sandbox", &names).map_err(|error| {
                let help = format!("{} (a folder of your own needs a `/`)", error.help());
                value.error(error.message(), help)
            })?;
            return Ok(Self::shipped().find(|it| it.name == name).expect("it is a choice"));
        }
        let folder = value.path()?;
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        // The name says whose requests `lullctl` sends it.
        if Name::new(&name).is_none() || SHIPPED.iter().any(|&(shipped, _)| shipped == name) {
            return Err(value.error(
                format!("a sandbox's folder cannot be called `{}`", shorten(&name)),
                "name it in a-z, 0-9, `-` and `_`, and unlike the sandboxes that come with Lull",
            ));
        }
        Ok(Self { name, own_folder: Some(folder), ..Self::default() })
    }

    /// Reads the `sandbox.toml` in the user's folder, if it is that kind.
    pub(crate) fn load(&mut self) -> Result<(), Error> {
        let Some(folder) = &self.own_folder else { return Ok(()) };
        let path = folder.join(FILE);
        self.declare(&path, &source::read(&path)?)
    }

    fn declare(&mut self, path: &Path, bytes: &[u8]) -> Result<(), Error> {
        let source = Source::decode(path, bytes)?;
        let document = source.parse()?;
        let root = Table::root(&source, &document, FILE);
        root.allow_in_version(
            VERSION,
            &[&PARTS_KEYS[..], &["passes", "emulate", "board"]].concat(),
        )?;
        let passed = |item: &Value| item.variant("thing to pass", &Passed::ALL, Passed::name);
        let emulated = |value: &Value| value.variant("hardware", &Emulated::ALL, Emulated::name);
        self.passes = root.read_list("passes", "network", passed)?;
        self.emulate = root.read("emulate", emulated)?;
        self.everywhere = Parts::read(&root)?;
        self.by_board = root.read("board", read_boards)?.unwrap_or_default();
        Ok(())
    }
}

impl Parts {
    fn read(table: &Table) -> Result<Self, Error> {
        Ok(Self {
            packages: table.read_list("packages", "iw", |item| Ok(linux::package(item)?.value))?,
            keep: table.read_list("keep", "/usr/sbin/iw", kept_path)?,
            modules: table.read_list("modules", "e1000e", |item| Ok(linux::module(item)?.value))?,
        })
    }
}

fn read_boards(value: &Value) -> Result<Vec<(&'static str, Parts)>, Error> {
    let boards = value.table("board.NAME")?;
    let names: Vec<_> = BOARDS.iter().map(|board| board.name).collect();
    boards.allow(&names)?;
    let mut found = Vec::new();
    for name in names {
        let Some(entry) = boards.get(name) else { continue };
        let table = entry.table(&format!("board.{name}"))?;
        table.allow(&PARTS_KEYS)?;
        found.push((name, Parts::read(&table)?));
    }
    Ok(found)
}

fn kept_path(value: &Value) -> Result<String, Error> {
    let path = value.string("/usr/sbin/iw")?;
    if !path.starts_with('/') || path.split('/').any(|part| part == "..") {
        return Err(value.mismatch("a path in the packages", "start it with `/`, and use no `..`"));
    }
    Ok(path.into())
}
