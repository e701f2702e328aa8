//! The `[pals]` table: the pool of slots in which programs run code of their own.

use crate::error::Error;
use crate::memory::memory_size;
use crate::tee::{Program, STUB, TeeSpec};
use crate::value::Value;
use lull_abi::{MAX_TEES, MIB, VmId};
use lull_bundle::Role;

const DEFAULT_SLOTS: u64 = 4;
const DEFAULT_MEMORY: u64 = 8 * MIB;

/// Appends a TEE for each slot, and lets it call the vault and the console.
pub(crate) fn add_slots(value: &Value, tees: &mut Vec<TeeSpec>) -> Result<(), Error> {
    let table = value.table("pals")?;
    table.allow(&["slots", "memory"])?;
    let slots = table.read("slots", |value| Ok(value.locate(value.integer("4")?)))?;
    let slots = slots.unwrap_or_else(|| table.default(DEFAULT_SLOTS));
    let memory = table.read("memory", |value| memory_size("pals", value))?;
    let memory = memory.unwrap_or_else(|| table.default(DEFAULT_MEMORY));

    if !tees.iter().any(|tee| tee.role() == Role::Vault) {
        let help = "add `[tee.vault]` with `builtin = \"vault\"`";
        return Err(table
            .location()
            .error("PALs need a vault, which notes what each one is", help));
    }
    let room = MAX_TEES - tees.len();
    if *slots > room as u64 {
        let message = format!(
            "{} slots and {} TEEs are more than the limit of {MAX_TEES}",
            *slots,
            tees.len()
        );
        return Err(slots.at.error(message, format!("use `slots = {room}` or fewer")));
    }
    for (number, id) in (0..*slots).zip(VmId::tees().skip(tees.len())) {
        let name = format!("pal-{number}");
        if let Some(rival) = tees.iter().find(|tee| *tee.name == name) {
            let message = format!("`{name}` is the name of a slot for PALs");
            return Err(rival.name.at.error(message, "give this TEE another name"));
        }
        for service in tees.iter_mut().filter(|tee| tee.role() == Role::Vault || tee.is_console()) {
            service.callers = service.callers.iter().chain([id]).collect();
        }
        tees.push(TeeSpec {
            name: table.default(name),
            program: Program::Builtin(table.default(STUB)),
            memory: memory.clone(),
            address: None,
            callers: [VmId::LINUX].into_iter().collect(),
            devices: Vec::new(),
            borrows: false,
            watch_time_ms: None,
            usb_proxy: false,
        });
    }
    Ok(())
}
