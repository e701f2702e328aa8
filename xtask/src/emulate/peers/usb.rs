//! The USB sandbox's emulated hardware: an xHCI controller with a keyboard.

use lull_manifest::TeeSpec;
use miette::Result;

use super::{Peers, pci_address};

/// The controller has the VM's name, so more devices go on the bus `NAME.0`.
pub(super) fn provide(peers: &mut Peers, tee: &TeeSpec) -> Result<()> {
    let Some(address) = pci_address(tee) else { return Ok(()) };
    let name = &*tee.name;
    peers.add_arguments([
        "-device".to_owned(),
        format!("qemu-xhci,id={name},addr={address}"),
        "-device".to_owned(),
        format!("usb-kbd,id={name}-keyboard,bus={name}.0"),
    ]);
    Ok(())
}
