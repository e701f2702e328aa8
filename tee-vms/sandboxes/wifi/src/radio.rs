//! Brings up the radio: a real one if the sandbox has it, and otherwise the emulated one.

use std::time::Duration;
use std::{fs, thread};

use lull_sandbox_protocol::wifi::Address;
use lull_vm_agent::{Result, fail};

use crate::{air, interface, system};

/// The card that stands in for a radio in QEMU.
const WIRE_DRIVER: &str = "e1000e";
const PATIENCE: Duration = Duration::from_secs(120);

/// Returns the name of the radio's interface, which is given `address`.
pub fn start(address: Option<Address>) -> Result<String> {
    // The sandbox has no address of its own, and IPv6 would make one up.
    let _ = fs::write("/proc/sys/net/ipv6/conf/all/disable_ipv6", "1");
    let mut has_air = false;
    let found = system::wait_for(PATIENCE, || {
        if !has_air {
            system::run("/etc/lull/load-drivers", &[]).unwrap_or_else(|cause| fail(&cause.into()));
            has_air = interface::find_radio().is_none() && start_air();
        }
        interface::find_radio()
    });
    let name = found.ok_or("no radio has appeared: check this VM's `devices` and `modules`")?;
    if let Some(address) = address {
        system::run("ip", &["link", "set", &name, "address", &address.to_string()])?;
    }
    Ok(name)
}

/// Says whether there is a card for it.
fn start_air() -> bool {
    let Some(wire) = interface::find_driven_by(WIRE_DRIVER) else { return false };
    eprintln!("wifi: there is no radio, so an emulated one uses {wire}");
    thread::spawn(move || {
        let Err(cause) = air::run(&wire);
        fail(&format!("the emulated air has failed: {cause}").into())
    });
    true
}
