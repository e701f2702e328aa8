//! The manifest: one TOML file that names a system's VMs, their memory and who may call whom.
//!
//! Values keep their place in the file, so that a fault found later, when an image is built or
//! memory is planned, still points at the line to change. `docs/manifest.md` describes the format.

#![forbid(unsafe_code)]

mod boot;
mod callers;
mod devices;
mod error;
mod files;
mod fit;
mod linux;
mod linux_vm;
mod loans;
mod login;
mod machine;
mod optee;
mod pals;
mod source;
mod tee;
mod units;
mod value;

pub use boot::{Boot, KeyChoice};
pub use error::{Error, Located, Location};
pub use fit::{BootImage, LinuxImage, MIN_HEAP};
pub use linux::{Linux, Module};
pub use linux_vm::{LinuxVm, Sandbox, USB_CLASSES};
pub use login::{Login, Password};
pub use machine::{DEFAULT_MACHINE_MEMORY, Machine, parse_machine_memory};
pub use optee::Optee;
pub use source::{FileBytes, MAX_MANIFEST_SIZE};
pub use tee::{BUILTINS, Program, Tee, check_name};
pub use units::{Size, parse_size};

use source::Source;
use std::path::{Path, PathBuf};
use value::{Table, Value};

/// The version of the format that this crate reads.
pub const VERSION: u64 = 1;

/// A checked manifest. Its paths are absolute.
#[derive(Clone, Debug)]
pub struct Manifest {
    /// The file that it came from, as the user named it.
    pub path: PathBuf,
    /// That file's bytes, which go into the bundle.
    pub bytes: FileBytes,
    /// How the bundle is signed.
    pub boot: Boot,
    /// Defaults for the machine that runs it.
    pub machine: Machine,
    /// The main Linux.
    pub linux: Linux,
    /// Who may log in to a board's image.
    pub login: Login,
    /// The TEEs, in the file's order. The first is VM 1.
    pub tees: Vec<Tee>,
    /// The registers that Linux cannot write freely.
    pub watches: Vec<Located<lull_bundle::Watch>>,
}

impl Manifest {
    /// Reads and checks a manifest, and checks that the files it names exist.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let manifest = Self::parse(path, &source::read(path)?)?;
        files::check(&manifest)?;
        Ok(manifest)
    }

    /// Checks `bytes` as if they were the file at `path`. Opens no file.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, Error> {
        let source = Source::decode(path, bytes)?;
        let document = source.parse()?;
        let root = Table::root(&source, &document);

        // A later version has other keys, and the version is the better thing to complain of.
        let version = root.read("version", check_version)?;
        root.allow(&["version", "boot", "machine", "linux", "login", "tee", "pals", "watch"])?;
        if version.is_none() {
            let help = format!("add `version = {VERSION}` as its first line");
            return Err(root.location().error("the manifest has no `version`", help));
        }
        let boot = root.read("boot", Boot::read)?.unwrap_or_default();
        let machine = root.read("machine", Machine::read)?.unwrap_or_default();
        let linux = root.read("linux", Linux::read)?.unwrap_or_default();
        let login = root.read("login", |value| Login::read(value, &linux))?.unwrap_or_default();
        let mut tees = root.read("tee", tee::read_all)?.unwrap_or_default();
        let watches = devices::read_watches(&root, &mut tees)?;
        root.read("pals", |value| pals::add_slots(value, &mut tees))?;
        Ok(Self {
            path: path.to_owned(),
            bytes: FileBytes(bytes.to_vec()),
            boot,
            machine,
            linux,
            login,
            tees,
            watches,
        })
    }
}

fn check_version(value: &Value) -> Result<(), Error> {
    match value.integer(&VERSION.to_string())? {
        VERSION => Ok(()),
        other => Err(value.error(
            format!("the manifest has version {other}, and this Lull reads version {VERSION}"),
            format!("write `version = {VERSION}`, or use the Lull that it was written for"),
        )),
    }
}
