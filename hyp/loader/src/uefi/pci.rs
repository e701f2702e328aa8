//! Takes the firmware's drivers off the PCI functions that go to TEEs.

use super::{Firmware, check};
use crate::error::Error;
use alloc::vec::Vec;
use core::ptr::null_mut;
use lull_devices::pci::{self, Bus};
use lull_plan::Io;
use r_efi::efi::{self, Handle};
use r_efi::protocols::pci_io;

/// A driver that stayed would reach for its device as the boot services end.
pub(super) fn disconnect(firmware: Firmware, bus: &Bus, io: &Io) -> Result<(), Error> {
    for handle in functions(firmware) {
        let id = id_of(firmware, handle);
        if let Some(id) = id.filter(|&id| bus.assigned(io).any(|(function, _)| function.id == id)) {
            check((firmware.services().disconnect_controller)(handle, null_mut(), null_mut()))
                .map_err(|_| Error::DeviceInUse(pci::name(id)))?;
        }
    }
    Ok(())
}

/// The handles of all PCI functions.
pub(super) fn functions(firmware: Firmware) -> Vec<Handle> {
    let (services, mut guid) = (firmware.services(), pci_io::PROTOCOL_GUID);
    let (locate, mut count, mut list) = (services.locate_handle_buffer, 0, null_mut());
    if locate(efi::BY_PROTOCOL, &mut guid, null_mut(), &mut count, &mut list).is_error() {
        return Vec::new();
    }
    // SAFETY: UEFI has just returned this list.
    let handles = unsafe { core::slice::from_raw_parts(list, count) }.to_vec();
    (services.free_pool)(list.cast());
    handles
}

fn id_of(firmware: Firmware, handle: Handle) -> Option<u16> {
    let function = firmware.protocol::<pci_io::Protocol>(handle, pci_io::PROTOCOL_GUID).ok()?;
    let [mut segment, mut bus, mut slot, mut number] = [0; 4];
    // SAFETY: UEFI has just returned this protocol.
    let status = unsafe {
        ((*function).get_location)(function, &mut segment, &mut bus, &mut slot, &mut number)
    };
    (!status.is_error() && segment == 0).then_some((bus << 8 | slot << 3 | number) as u16)
}
