//! A TEE's `borrows`, and what the trusted console needs.

use crate::devices;
use crate::error::Error;
use crate::tee::{CONSOLE, TeeSpec};
use crate::value::Table;
use lull_abi::VmId;
use lull_bundle::Role;

pub(crate) const KEY: &str = "borrows";

/// Makes `tee` a borrower if its table says so.
pub(crate) fn read(table: &Table, tee: &mut TeeSpec) -> Result<(), Error> {
    let borrowed = table.read_list(KEY, "pci:04.0", devices::name)?;
    let Some(first) = borrowed.first() else { return Ok(()) };
    if let Some(fixed) = borrowed.iter().find(|device| !devices::is_pci(***device)) {
        let message = format!("`{}` cannot be borrowed, since it is no PCI device", **fixed);
        return Err(fixed.at.error(message, "give it to a TEE for good, with `devices`"));
    }
    if !tee.devices.is_empty() || tee.role() != Role::Ordinary {
        let message = format!("`{}` has devices of its own, so it cannot borrow any", *tee.name);
        return Err(first.at.error(message, "let another TEE borrow them"));
    }
    (tee.devices, tee.borrows) = (borrowed, true);
    Ok(())
}

pub(crate) fn check_console(tees: &[TeeSpec]) -> Result<(), Error> {
    for (id, console) in VmId::tees().zip(tees).filter(|(_, tee)| tee.is_console()) {
        let serves_it = |tee: &TeeSpec| tee.role() == Role::Vault && tee.callers.contains(id);
        let (problem, help) = if *console.name != CONSOLE {
            ("has another name than `console`, so no TEE would find it", "use `[tee.console]`")
        } else if !console.borrows || console.devices.len() != 2 {
            (
                "must borrow a display and a keyboard",
                "name them in that order, as in `borrows = [\"pci:04.0\", \"pci:05.0\"]`",
            )
        } else if !tees.iter().any(serves_it) {
            (
                "needs the vault, which seals its phrase and signs its tokens",
                "add `[tee.vault]` with `builtin = \"vault\"`, and `console` among its `callers`",
            )
        } else {
            continue;
        };
        return Err(console.name.at.error(format!("the console {problem}"), help));
    }
    Ok(())
}
