//! Finding and managing the VMs of a running system.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use lull_abi::Name;

use crate::device::Device;
use crate::{Channel, Error, Exits, Info, Log, Optee, Pal, PalOwner, Result, Tee, storage};

const DEVICES: &str = "dev/lull";
const PAL_DEVICE: &str = "dev/lull-pal";
const CLASS: &str = "sys/class/lull";
const COMPATIBLE: &str = "sys/firmware/devicetree/base/hypervisor/compatible";
const COMMAND_LINE: &str = "proc/cmdline";
/// The attribute that only a slot for PALs has.
const OWNER: &str = "owner";
/// The one device that is not a TEE.
const CONTROL: &str = "control";

/// The Lull system that this Linux runs on.
#[derive(Clone, Debug)]
pub struct Lull {
    root: PathBuf,
}

impl Default for Lull {
    fn default() -> Self {
        Self::new()
    }
}

impl Lull {
    /// Uses `/dev` and `/sys`. Nothing is opened yet.
    pub fn new() -> Self {
        Self::under("/")
    }

    /// Uses the `dev`, `proc` and `sys` folders in `root`.
    pub fn under(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// Opens a TEE for calls, which needs read and write access to `/dev/lull/NAME`.
    pub fn open(&self, name: &str) -> Result<Tee> {
        self.check_name(name)?;
        if self.is_slot(name) {
            return Err(Error::IsSlot { name: name.to_owned() });
        }
        let path = self.device_path(name);
        match File::options().read(true).write(true).open(&path) {
            Ok(file) => Ok(Tee::new(name, path, Device(file))),
            Err(error) => Err(self.explain(name, error)),
        }
    }

    /// Opens the channel to an isolated Linux VM.
    pub fn open_channel(&self, name: &str) -> Result<Channel> {
        self.check_name(name)?;
        Channel::open(&self.device_path(name)).map_err(|error| self.explain(name, error))
    }

    /// Opens an OP-TEE instance for the keeper of its supplicant.
    pub fn open_optee(&self, name: &str) -> Result<Optee> {
        self.check_name(name)?;
        let open = |path| File::open(path).map_err(|error| self.explain(name, error));
        let generation = open(self.root.join(CLASS).join(name).join("generation"))?;
        Ok(Optee { device: Device(open(self.device_path(name))?), generation })
    }

    /// Whether the TEE `name` is a slot for PALs.
    pub fn is_slot(&self, name: &str) -> bool {
        self.root.join(CLASS).join(name).join(OWNER).exists()
    }

    /// Who has the slot `name`, unless it is free. Only root may ask.
    pub fn pal_owner(&self, name: &str) -> Result<Option<PalOwner>> {
        self.check_name(name)?;
        let path = self.root.join(CLASS).join(name).join(OWNER);
        let text = fs::read_to_string(&path).map_err(|error| Error::from_io(&path, error))?;
        let mut numbers = text.split_whitespace().flat_map(str::parse);
        Ok(numbers.next().zip(numbers.next()).map(|(user, process)| PalOwner { user, process }))
    }

    /// One TEE. Any user may ask.
    pub fn info(&self, name: &str) -> Result<Info> {
        let known = self.names()?;
        if !known.iter().any(|other| other == name) {
            return Err(Error::UnknownName { name: name.to_owned(), known });
        }
        Info::read(name.to_owned(), &self.root.join(CLASS).join(name))
    }

    /// Starts `program` as a PAL: an ELF file built with the SDK, or its flat image. Any user may.
    pub fn register(&self, program: &[u8]) -> Result<Pal> {
        let path = self.root.join(PAL_DEVICE);
        match File::options().read(true).write(true).open(&path) {
            Ok(file) => Pal::register(path, Device(file), program),
            Err(error) => Err(self.names().err().unwrap_or(Error::from_io(&path, error))),
        }
    }

    /// Every TEE, in the manifest's order. Any user may ask.
    pub fn list(&self) -> Result<Vec<Info>> {
        let read = |name: String| {
            let folder = self.root.join(CLASS).join(&name);
            Info::read(name, &folder)
        };
        let mut tees = self.names()?.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        tees.sort_by_key(|tee| tee.id);
        Ok(tees)
    }

    /// A TEE's log, which also holds the cause of its faults.
    pub fn log(&self, name: &str) -> Result<Log> {
        self.check_name(name)?;
        self.ask(name, read_log)
    }

    /// The hypervisor's own log: its boot messages, and what it has denied to Linux.
    pub fn hypervisor_log(&self) -> Result<Log> {
        self.ask(CONTROL, read_log)
    }

    /// A TEE's exits.
    pub fn exits(&self, name: &str) -> Result<Exits> {
        self.check_name(name)?;
        self.ask(name, Device::count_exits).map(Exits::from)
    }

    /// Linux's exits. Asking adds to those for `HVC`.
    pub fn linux_exits(&self) -> Result<Exits> {
        self.ask(CONTROL, Device::count_exits).map(Exits::from)
    }

    /// Wipes and reloads a TEE, and fails the calls that use or wait for it. A slot loses its PAL.
    pub fn restart(&self, name: &str) -> Result<()> {
        self.check_name(name)?;
        self.ask(name, |device| Ok(device.restart()))?.map_err(|error| match error.raw_os_error() {
            Some(libc::ECONNREFUSED) => Error::IsWatcher { name: name.to_owned() },
            Some(libc::EPERM) => Error::RestartDenied { name: name.to_owned() },
            _ => self.explain(name, error),
        })
    }

    /// Fails if `folder` is in RAM on a device whose counters outlast the boot. Call it before a
    /// request that raises a counter for a file there.
    pub fn check_storage_lasts(&self, folder: &Path) -> Result<()> {
        storage::check(&self.root.join(COMMAND_LINE), folder)
    }

    /// Opens the device `name` for reading and puts `question` to it.
    fn ask<T>(&self, name: &str, question: impl Fn(&Device) -> io::Result<T>) -> Result<T> {
        File::open(self.device_path(name))
            .and_then(|file| question(&Device(file)))
            .map_err(|error| self.explain(name, error))
    }

    fn device_path(&self, name: &str) -> PathBuf {
        self.root.join(DEVICES).join(name)
    }

    /// Refuses what cannot be a TEE's name, so that no other file is ever opened.
    fn check_name(&self, name: &str) -> Result<()> {
        if name == CONTROL || Name::new(name).is_none() {
            return Err(Error::UnknownName { name: name.to_owned(), known: self.names()? });
        }
        Ok(())
    }

    /// Looks in sysfs for the reason why the device `name` is missing.
    fn explain(&self, name: &str, error: io::Error) -> Error {
        if error.kind() == io::ErrorKind::NotFound {
            match self.names() {
                Err(reason) => return reason,
                Ok(known) if name != CONTROL && !known.iter().any(|other| other == name) => {
                    return Error::UnknownName { name: name.to_owned(), known };
                }
                Ok(_) => {}
            }
        }
        Error::from_io(&self.device_path(name), error)
    }

    fn names(&self) -> Result<Vec<String>> {
        let class = self.root.join(CLASS);
        let entries = fs::read_dir(&class).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = entries.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => self.why_no_class(),
            _ => Error::from_io(&class, error),
        })?;
        let names = entries.iter().filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> = names.filter(|name| name != CONTROL).collect();
        names.sort();
        Ok(names)
    }

    fn why_no_class(&self) -> Error {
        let classes = self.root.join("sys/class");
        if !classes.exists() {
            return Error::Missing { path: classes };
        }
        let compatible = fs::read_to_string(self.root.join(COMPATIBLE)).unwrap_or_default();
        if compatible.split('\0').any(|entry| entry == "lull,hypervisor") {
            Error::ModuleNotLoaded
        } else {
            Error::NotOnLull
        }
    }
}

pub(crate) fn read_log(device: &Device) -> io::Result<Log> {
    Log::collect(|position| device.read_log(position))
}
