//! Who may call whom.

use crate::error::{Error, shorten, suggest};
use crate::tee::TeeSpec;
use crate::value::{Table, Value};
use lull_abi::{VmId, VmSet};

/// Fills in each TEE's `callers` from its table.
pub(crate) fn resolve(tees: &mut [TeeSpec], tables: &[Table]) -> Result<(), Error> {
    for (service, table) in VmId::tees().zip(tables) {
        let Some(list) = table.get("callers") else {
            tees[slot(service)].callers = [VmId::LINUX].into_iter().collect();
            continue;
        };
        let items = list.list("linux")?;
        if items.is_empty() && tees[slot(service)].optee().is_some() {
            return Err(only_linux_calls_optee(list, name_of(tees, service)));
        }
        for item in &items {
            let caller = check_caller(tees, service, item)?;
            let callers = &mut tees[slot(service)].callers;
            *callers = callers.iter().chain([caller]).collect();
        }
    }
    Ok(())
}

/// Checks one more caller of `service` against those that are already allowed.
fn check_caller(tees: &[TeeSpec], service: VmId, item: &Value) -> Result<VmId, Error> {
    let word = item.string("linux")?;
    let name = name_of(tees, service);
    let vms = || VmId::all().take(tees.len() + 1);
    let is_optee = |vm| vm != VmId::LINUX && tees[slot(vm)].optee().is_some();

    let Some(caller) = vms().find(|&vm| name_of(tees, vm) == word) else {
        let others: Vec<&str> =
            vms().filter(|&vm| vm != service).map(|vm| name_of(tees, vm)).collect();
        let message = format!("`{name}` names an unknown caller, `{}`", shorten(word));
        return Err(item.error(message, suggest(word, &others)));
    };
    if caller == service {
        return Err(item.error(format!("`{name}` cannot call itself"), "remove it from `callers`"));
    }
    if tees[slot(service)].callers.contains(caller) {
        let message = format!("`{name}` names the caller `{word}` twice");
        return Err(item.error(message, "remove one of the two"));
    }
    if is_optee(service) && caller != VmId::LINUX {
        return Err(only_linux_calls_optee(item, name));
    }
    if is_optee(caller) {
        let message = format!("`{word}` is an OP-TEE, which cannot call other TEEs");
        return Err(item.error(message, "remove it from `callers`"));
    }
    if caller != VmId::LINUX && tees[slot(caller)].linux_vm().is_some() {
        let message = format!("`{word}` is a Linux VM, which cannot call TEEs");
        return Err(item.error(message, "remove it from `callers`"));
    }
    if let Some(chain) = call_chain(tees, service, caller, &mut VmSet::default()) {
        let names: Vec<&str> = chain.iter().map(|&vm| name_of(tees, vm)).collect();
        return Err(item.error(
            format!("these calls form a cycle: {} -> {name}", names.join(" -> ")),
            "a TEE cannot answer while it waits for another; remove one of these callers",
        ));
    }
    Ok(caller)
}

/// A chain of allowed calls that starts at `from` and ends at `to`.
fn call_chain(tees: &[TeeSpec], from: VmId, to: VmId, seen: &mut VmSet) -> Option<Vec<VmId>> {
    if from == to {
        return Some(vec![to]);
    }
    if to == VmId::LINUX || seen.contains(to) {
        return None;
    }
    *seen = seen.iter().chain([to]).collect();
    let mut callers = tees[slot(to)].callers.iter();
    let mut chain = callers.find_map(|caller| call_chain(tees, from, caller, seen))?;
    chain.push(to);
    Some(chain)
}

fn only_linux_calls_optee(value: &Value, name: &str) -> Error {
    let message = format!("`{name}` is an OP-TEE, whose one caller is Linux");
    value.error(message, "remove `callers`, or write `callers = [\"linux\"]`")
}

fn slot(tee: VmId) -> usize {
    tee.index() - 1
}

fn name_of(tees: &[TeeSpec], vm: VmId) -> &str {
    if vm == VmId::LINUX { "linux" } else { &tees[slot(vm)].name }
}
