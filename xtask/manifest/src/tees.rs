//! Reads the `[tee.NAME]` tables.

use crate::error::{Error, shorten};
use crate::memory::memory_size;
use crate::tee::{BUILTINS, Builtin, Program, TPM, TeeSpec, check_name};
use crate::value::{Table, Value};
use crate::{callers, devices, linux_vm, loans, optee, tpm};
use lull_abi::{MAX_CORES, MAX_LINUX_VMS, MAX_OPTEES, MAX_TEES, MIB, VmId, VmSet};
use lull_bundle::Role;

const DEFAULT_MEMORY: u64 = 4 * MIB;
const KINDS: [&str; 3] = ["native", "optee", "linux"];
const COMMON_KEYS: [&str; 4] = ["kind", "memory", "address", "callers"];
const PROGRAM_KEYS: [&str; 3] = ["crate", "image", "builtin"];
const USB_PROXY: &str = "usb-proxy";

pub(crate) fn read_all(value: &Value) -> Result<Vec<TeeSpec>, Error> {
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
    check_linux_vms(&tees, &tables)?;
    callers::resolve(&mut tees, &tables)?;
    resolve_protection(&mut tees)?;
    loans::check_console(&tees)?;
    tpm::check(&tees)?;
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

fn read_one(name: &str, table: &Table) -> Result<TeeSpec, Error> {
    let kind = table.read("kind", |kind| kind.choice("kind of TEE", &KINDS))?;
    if kind != Some("linux") {
        let help = "remove it, or use `kind = \"linux\"`";
        refuse_keys(table, &linux_vm::keys(), "Linux VMs", help)?;
    }
    if kind.is_some_and(|kind| kind != "native") {
        refuse_keys(table, &[loans::KEY, USB_PROXY], "native TEEs", "remove it")?;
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
        table.allow(
            &[&COMMON_KEYS[..], &PROGRAM_KEYS, &["devices", loans::KEY, USB_PROXY]].concat(),
        )?;
        let program = native_program(name, table);
        let is_tpm = matches!(&program, Ok(Program::Builtin(it)) if **it == TPM);
        let memory = memory_or(if is_tpm { tpm::MEMORY } else { DEFAULT_MEMORY })?;
        (program?, memory)
    };
    let address = |value: &Value| Ok(value.locate(value.bytes("an address", "0x70000000")?));
    let is_usual = |tee: &Builtin| matches!(&program, Program::Builtin(it) if **it == tee.name);
    let by_default = BUILTINS.into_iter().find(is_usual).is_some_and(|tee| tee.usb_proxy);
    let usb_proxy = table.read(USB_PROXY, Value::boolean)?.unwrap_or(by_default);
    let mut tee = TeeSpec {
        name: table.default(name.to_owned()),
        program,
        memory,
        address: table.read("address", address)?,
        callers: VmSet::default(),
        devices: table.read_list("devices", "rtc", devices::name)?,
        borrows: false,
        watch_time_ms: None,
        usb_proxy,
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
            _ => Program::Builtin(
                value.locate(value.choice("built-in TEE", &BUILTINS.map(|tee| tee.name))?),
            ),
        }),
    }
}

/// Finds which instances can have rollback protection, and refuses it where it cannot be had.
fn resolve_protection(tees: &mut [TeeSpec]) -> Result<(), Error> {
    // An OP-TEE reaches its counter by way of Linux, which must therefore reach the vault.
    let no_counter = match tees.iter().find(|tee| tee.role() == Role::Vault) {
        None => Some((
            "needs a vault, and the system has none".into(),
            "add a `[tee.vault]` with `builtin = \"vault\"`",
        )),
        Some(vault) if !vault.callers.contains(VmId::LINUX) => Some((
            format!("needs Linux to pass messages on to `{}`", *vault.name),
            "add \"linux\" to the vault's `callers`",
        )),
        Some(_) => None,
    };
    tees.iter_mut().try_for_each(|tee| match &mut tee.program {
        Program::Optee(optee) => optee.resolve_protection(no_counter.clone()),
        _ => Ok(()),
    })
}

/// Checks what no one table shows.
fn check_linux_vms(tees: &[TeeSpec], tables: &[Table]) -> Result<(), Error> {
    let vms = || tees.iter().filter_map(|tee| Some((tee, tee.linux_vm()?)));
    if let Some((extra, _)) = vms().nth(MAX_LINUX_VMS) {
        return Err(extra.name.at.error(
            format!("`{}` is one Linux VM too many: the limit is {MAX_LINUX_VMS}", *extra.name),
            "move its work into one of the others",
        ));
    }
    let mut owners = [None; MAX_CORES];
    for (tee, core) in vms().flat_map(|(tee, vm)| vm.cores.iter().map(move |core| (tee, core))) {
        let (name, number) = (tee.name.as_str(), **core);
        let message = match owners[usize::from(number)].replace(name) {
            None => continue,
            Some(first) if first == name => format!("`{name}` names core {number} twice"),
            Some(first) => format!("core {number} is given to both `{first}` and `{name}`"),
        };
        return Err(core.at.error(message, "a core has one owner; use another, or remove this"));
    }
    for (tee, table) in tees.iter().zip(tables).filter(|(tee, _)| tee.devices.is_empty()) {
        if let Some(sandbox) = table.get("sandbox") {
            return Err(sandbox.error(
                format!("the sandbox `{}` has no device to drive", *tee.name),
                "add `devices`, with a name that `cargo xtask check` lists or \"pci:SLOT.FUNCTION\"",
            ));
        }
    }
    Ok(())
}
