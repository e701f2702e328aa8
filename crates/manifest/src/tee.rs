//! The `[tee.NAME]` tables.

use crate::error::{Error, Located, shorten};
use crate::linux_vm::{self, LinuxVm};
use crate::optee::{self, Optee};
use crate::units::Size;
use crate::value::{Table, Value};
use crate::{callers, devices, loans};
use lull_abi::{
    BLOCK, DeviceName, Kind, MAX_OPTEES, MAX_TEES, MIB, Name, VmSet, layout::MAX_MEMORY,
};
use lull_bundle::IsolatedLinux;
use lull_bundle::Role;
use std::path::PathBuf;

/// The TEEs that come with Lull. Each is a package of that name in `tee-vms`.
pub const BUILTINS: [&str; 7] =
    ["console", "echo", "keystore", "microphone", "sha256", "usb-login", "vault"];

const RESERVED_NAMES: [&str; 4] = ["linux", "lull", "hypervisor", "control"];
const DEFAULT_MEMORY: u64 = 4 * MIB;
const KINDS: [&str; 3] = ["native", "optee", "linux"];
const COMMON_KEYS: [&str; 4] = ["kind", "memory", "address", "callers"];
const PROGRAM_KEYS: [&str; 3] = ["crate", "image", "builtin"];

/// One TEE.
#[derive(Clone, Debug)]
pub struct Tee {
    /// Its name, at its table's header.
    pub name: Located<String>,
    /// What runs in it.
    pub program: Program,
    /// Its private memory, in bytes.
    pub memory: Located<u64>,
    /// The physical address of that memory, if it is fixed.
    pub address: Option<Located<u64>>,
    /// Who may call it.
    pub callers: VmSet,
    /// The devices that it owns or borrows.
    pub devices: Vec<Located<DeviceName>>,
    /// Whether it only borrows them from Linux.
    pub borrows: bool,
    /// How long a turn of its may take, if it watches registers; otherwise 0.
    pub watch_time_ms: u32,
}

/// What runs in a TEE.
#[derive(Clone, Debug)]
pub enum Program {
    /// The Rust crate in this folder.
    Crate(Located<PathBuf>),
    /// This ELF file.
    Image(Located<PathBuf>),
    /// One of [`BUILTINS`].
    Builtin(Located<&'static str>),
    /// OP-TEE.
    Optee(Box<Optee>),
    /// An isolated Linux.
    Linux(Box<LinuxVm>),
}

impl Tee {
    /// Its OP-TEE settings, if it is an OP-TEE.
    pub fn optee(&self) -> Option<&Optee> {
        match &self.program {
            Program::Optee(optee) => Some(optee),
            _ => None,
        }
    }

    /// Its settings, if it is an isolated Linux.
    pub fn linux_vm(&self) -> Option<&LinuxVm> {
        match &self.program {
            Program::Linux(vm) => Some(vm),
            _ => None,
        }
    }

    /// What kind of VM it is.
    pub fn kind(&self) -> Kind {
        match self.program {
            Program::Optee(_) => Kind::Optee,
            Program::Linux(_) => Kind::Linux,
            Program::Crate(_) | Program::Image(_) | Program::Builtin(_) => Kind::Native,
        }
    }

    /// Whether it is the trusted console.
    pub fn is_console(&self) -> bool {
        matches!(&self.program, Program::Builtin(name) if **name == crate::loans::CONSOLE)
    }

    /// What sets it apart from other native TEEs.
    pub fn role(&self) -> Role {
        match &self.program {
            Program::Builtin(name) if **name == "vault" => Role::Vault,
            Program::Builtin(name) if **name == crate::pals::STUB => Role::PalSlot,
            _ if self.borrows => Role::Borrower,
            _ => Role::Ordinary,
        }
    }

    /// The bundle's entry for this TEE, given its flat image. An isolated Linux's image is its
    /// kernel, and its initrd and command line are left empty.
    pub fn with_image<'a>(&'a self, image: &'a [u8]) -> lull_bundle::Tee<'a> {
        lull_bundle::Tee {
            name: &self.name,
            kind: self.kind(),
            role: self.role(),
            memory: *self.memory,
            address: self.address.as_deref().copied(),
            callers: self.callers,
            shared_memory: self.optee().map_or(0, |optee| *optee.shared_memory),
            watchdog_ms: self.optee().map_or(self.watch_time_ms, |optee| optee.watchdog_ms),
            image,
            linux: self
                .linux_vm()
                .map(|vm| IsolatedLinux { cores: vm.core_mask(), ..IsolatedLinux::default() }),
        }
    }
}

/// Checks that a TEE may be called `name`.
pub fn check_name(name: &str) -> Result<(), Error> {
    if RESERVED_NAMES.contains(&name) {
        let message = format!("a TEE cannot be called `{name}`: the name is reserved");
        return Err(Error::new(&message, &format!("choose another, such as `my-{name}`")));
    }
    if Name::new(name).is_none() {
        let help = format!(
            "start with a lower-case letter, and use up to {} of a-z, 0-9, `-` and `_`",
            Name::MAX_LEN
        );
        return Err(Error::new(
            &format!("`{}` is not a valid name for a TEE", shorten(name)),
            &help,
        ));
    }
    Ok(())
}

pub(crate) fn read_all(value: &Value) -> Result<Vec<Tee>, Error> {
    let entries = value.table("tee.NAME")?.entries;
    if let Some(extra) = entries.get(MAX_TEES) {
        return Err(extra.key_location().error(
            format!("the manifest has {} TEEs, and the limit is {MAX_TEES}", entries.len()),
            "remove some, or let one TEE offer several services",
        ));
    }
    let tables = entries.iter().map(table_of).collect::<Result<Vec<_>, _>>()?;
    let named_tables = entries.iter().zip(&tables);
    let mut tees = named_tables
        .map(|(entry, table)| read_one(entry.key, table))
        .collect::<Result<Vec<_>, _>>()?;
    if let Some(extra) = tees.iter().filter(|tee| tee.optee().is_some()).nth(MAX_OPTEES) {
        return Err(extra.name.at.error(
            format!("`{}` is one OP-TEE too many: the limit is {MAX_OPTEES}", *extra.name),
            "move its TAs into one of the others",
        ));
    }
    let mut vaults = tees.iter().filter(|tee| tee.role() == Role::Vault);
    if let (Some(first), Some(second)) = (vaults.next(), vaults.next()) {
        return Err(second.name.at.error(
            format!("`{}` is a second vault, and a system can have only one", *second.name),
            format!("remove it, and add its callers to those of `{}`", *first.name),
        ));
    }
    linux_vm::check_all(&tees, &tables)?;
    callers::resolve(&mut tees, &tables)?;
    optee::resolve_protection(&mut tees)?;
    loans::check_console(&tees)?;
    Ok(tees)
}

fn table_of<'a>(entry: &Value<'a>) -> Result<Table<'a>, Error> {
    if !entry.is_table() {
        return Err(entry.key_location().error(
            format!("`{}` is not a TEE's table", shorten(entry.key)),
            "start each TEE with a line such as `[tee.echo]`, and put its keys below that",
        ));
    }
    check_name(entry.key).map_err(|error| error.at(&entry.key_location()))?;
    entry.table(&format!("tee.{}", entry.key))
}

fn read_one(name: &str, table: &Table) -> Result<Tee, Error> {
    let kind = table.read("kind", |kind| kind.choice("kind of TEE", &KINDS))?;
    if kind != Some("linux") {
        let help = "remove it, or use `kind = \"linux\"`";
        refuse_keys(table, &linux_vm::keys(), "Linux VMs", help)?;
    }
    if kind.is_some_and(|kind| kind != "native") {
        refuse_keys(table, &[loans::KEY], "native TEEs", "remove it")?;
    }
    let memory_or = |default| -> Result<_, Error> {
        let memory = table.read("memory", |value| memory_size(name, value))?;
        Ok(memory.unwrap_or_else(|| table.default(default)))
    };
    let (program, memory) = if kind == Some("linux") {
        let help = "remove it; `kernel`, `packages` and `add` say what a Linux VM runs";
        refuse_keys(table, &PROGRAM_KEYS, "native TEEs", help)?;
        refuse_keys(table, &optee::KEYS, "OP-TEE", help)?;
        let help = "remove it; a Linux VM takes no calls, and has a channel to the main Linux";
        refuse_keys(table, &["callers"], "native TEEs and OP-TEE", help)?;
        table
            .allow(&[&["kind", "memory", "address", "devices"], &linux_vm::keys()[..]].concat())?;
        let vm = linux_vm::read(name, table)?;
        (Program::Linux(Box::new(vm)), memory_or(linux_vm::DEFAULT_MEMORY)?)
    } else if kind == Some("optee") {
        refuse_keys(
            table,
            &PROGRAM_KEYS,
            "native TEEs",
            "remove it; `source` names OP-TEE's code",
        )?;
        refuse_keys(
            table,
            &["devices"],
            "native TEEs and Linux VMs",
            "give the device to one of those",
        )?;
        table.allow(&[&COMMON_KEYS[..], &optee::KEYS].concat())?;
        let (optee, memory) = optee::read(name, table)?;
        (Program::Optee(Box::new(optee)), memory)
    } else {
        refuse_keys(table, &optee::KEYS, "OP-TEE", "remove it, or add `kind = \"optee\"`")?;
        table.allow(&[&COMMON_KEYS[..], &PROGRAM_KEYS, &["devices", loans::KEY]].concat())?;
        let memory = memory_or(DEFAULT_MEMORY)?;
        (native_program(name, table)?, memory)
    };
    let address = |value: &Value| Ok(value.locate(value.bytes("an address", "0x70000000")?));
    let mut tee = Tee {
        name: table.default(name.to_owned()),
        program,
        memory,
        address: table.read("address", address)?,
        callers: VmSet::default(),
        devices: table.read_list("devices", "rtc", devices::name)?,
        borrows: false,
        watch_time_ms: 0,
    };
    loans::read(table, &mut tee).map(|()| tee)
}

fn refuse_keys(table: &Table, keys: &[&str], owner: &str, help: &str) -> Result<(), Error> {
    match table.entries.iter().find(|entry| keys.contains(&entry.key)) {
        Some(entry) => {
            Err(entry.key_location().error(format!("`{}` is for {owner} only", entry.key), help))
        }
        None => Ok(()),
    }
}

fn native_program(name: &str, table: &Table) -> Result<Program, Error> {
    let mut given = table.entries.iter().filter(|entry| PROGRAM_KEYS.contains(&entry.key));
    match (given.next(), given.next()) {
        (None, _) => Err(table.location().error(
            format!("`{name}` has nothing to run"),
            "add `crate = \"FOLDER\"`, `image = \"FILE\"`, `builtin = \"echo\"`, \
             `kind = \"optee\"` or `kind = \"linux\"`",
        )),
        (Some(first), Some(second)) => Err(second.key_location().error(
            format!("`{name}` has both `{}` and `{}`", first.key, second.key),
            "a TEE runs one program; remove one of the two",
        )),
        (Some(value), None) => Ok(match value.key {
            "crate" => Program::Crate(value.path()?),
            "image" => Program::Image(value.path()?),
            _ => Program::Builtin(value.locate(value.choice("built-in TEE", &BUILTINS)?)),
        }),
    }
}

/// Reads the size of a piece of `name`'s memory.
pub(crate) fn memory_size(name: &str, value: &Value) -> Result<Located<u64>, Error> {
    let bytes = value.bytes("a size", "4 MiB")?;
    let (problem, help) = if bytes > MAX_MEMORY {
        let limit = Size(MAX_MEMORY);
        (format!("is over the limit of {limit}"), format!("use \"{limit}\" or less"))
    } else if bytes < BLOCK {
        // So small a number was meant as mebibytes.
        let meant = if (1..=MAX_MEMORY / MIB).contains(&bytes) { bytes * MIB } else { BLOCK };
        let problem = if bytes == 0 { "is too little" } else { "is not a multiple of 2 MiB" };
        (problem.into(), format!("use \"{}\"", Size(meant.next_multiple_of(BLOCK))))
    } else if !bytes.is_multiple_of(BLOCK) {
        let (below, above) = (Size(bytes - bytes % BLOCK), Size(bytes.next_multiple_of(BLOCK)));
        ("is not a multiple of 2 MiB".into(), format!("use \"{below}\" or \"{above}\""))
    } else {
        return Ok(value.locate(bytes));
    };
    Err(value.error(format!("`{name}` asks for {}, which {problem}", Size(bytes)), help))
}
