//! Gives an update its one trial boot. Linux cannot set `BootNext`, since the variables are
//! read-only under Lull, so the confirmed bundle counts the try.

use super::{Firmware, volume, watchdog};
use crate::{memory, trial};
use alloc::{string::String, vec::Vec};
use core::fmt::Write;
use core::ptr::null_mut;
use lull_bundle::trial::{EFI_IMAGE, EFI_TICKET, WORD, ticket};
use r_efi::efi::{self, Handle, Status};
use r_efi::protocols::loaded_image;

/// Returns unless an update was due and has been started.
pub(super) fn try_if_due(mut firmware: Firmware) {
    trial::note(&load_options(firmware));
    let (due, mut found) = (ticket(true), ticket(false));
    let path = &volume::path(EFI_TICKET);
    if trial::is_running() || volume::read(firmware, path, &mut found).is_err() || found != due {
        return;
    }
    // Without this write, an update that hangs would be tried for ever.
    let spent = volume::overwrite(firmware, path, &ticket(false));
    if let Err(status) = spent.and_then(|()| start(firmware)) {
        let reason = volume::describe(status);
        let _ = write!(firmware, "lull: the update failed: its file {reason}\r\n");
    }
}

fn start(firmware: Firmware) -> Result<(), Status> {
    // SAFETY: UEFI has loaded all of the bundle, and this only reads its first page and its table.
    let own = lull_bundle::label(unsafe { memory::bytes(memory::bundle()) });
    let mut seconds = 0;
    // Secure Boot alone would let root have any signed program started at EL2.
    let is_owners = |file: &[u8]| match (&own, lull_bundle::label(file)) {
        (Ok(own), Ok(update)) => {
            seconds = update.trial.seconds;
            update.signer == own.signer
        }
        _ => false,
    };
    let handle = volume::load(firmware, &volume::path(EFI_IMAGE), is_owners)?.handle;
    let mut options: Vec<u16> = WORD.encode_utf16().chain([0]).collect();
    let image = loaded(firmware, handle)?;
    // SAFETY: UEFI has just returned this protocol, and `options` outlasts the image.
    unsafe {
        (*image).load_options_size = size_of_val(&options[..]) as u32;
        (*image).load_options = options.as_mut_ptr().cast();
    }
    watchdog::start(firmware, seconds);
    (firmware.services().start_image)(handle, null_mut(), null_mut());
    // It may have come back at EL1, and has left the watchdog running.
    // SAFETY: UEFI's tables are valid.
    let reset = unsafe { (*firmware.system().runtime_services).reset_system };
    reset(efi::RESET_COLD, Status::SUCCESS, 0, null_mut());
    lull_arch::halt()
}

fn loaded(firmware: Firmware, image: Handle) -> Result<*mut loaded_image::Protocol, Status> {
    firmware.protocol(image, loaded_image::PROTOCOL_GUID)
}

fn load_options(firmware: Firmware) -> String {
    let Ok(image) = loaded(firmware, firmware.image) else { return String::new() };
    // SAFETY: UEFI has just returned this protocol, which says where the options are.
    let bytes = unsafe {
        let (start, size) = ((*image).load_options as u64, (*image).load_options_size);
        memory::bytes(lull_abi::Region::new(start, size.into()))
    };
    let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
    String::from_utf16_lossy(&units).replace('\0', " ")
}
