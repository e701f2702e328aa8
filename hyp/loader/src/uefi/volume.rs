//! Files on the volume that the bundle was loaded from. The firmware reads them.

use super::image::{self, END_NODE, FILE_NODE, Loaded};
use super::{Firmware, check};
use crate::error::Error;
use alloc::{format, string::String, vec::Vec};
use core::ptr::null_mut;
use lull_bundle::Contents;
use r_efi::efi::{Handle, Status};
use r_efi::protocols::{device_path, file, loaded_image, simple_file_system};

/// Loads the first of the bundle's next loaders that the firmware finds and accepts.
pub(super) fn load_first(firmware: Firmware, contents: &Contents) -> Result<Loaded, Error> {
    let mut failures = Vec::new();
    for path in contents.next_loaders() {
        match load(firmware, path, |_| true) {
            Ok(image) => return Ok(image),
            Err(status) => failures.push(format!("{path} {}", describe(status))),
        }
    }
    Err(Error::NoNextLoader(failures.join(", ")))
}

/// A path from the top of the volume, as UEFI spells it.
pub(super) fn path(name: &str) -> String {
    format!("\\{}", name.replace('/', "\\"))
}

pub(super) fn describe(status: Status) -> String {
    match status {
        Status::NOT_FOUND => "is not there".into(),
        Status::ACCESS_DENIED | Status::SECURITY_VIOLATION => "is refused by Secure Boot".into(),
        Status::COMPROMISED_DATA => "is not a bundle of this owner".into(),
        other => format!("fails with UEFI status {:#x}", other.as_usize()),
    }
}

/// Loads the application at `path`, if `is_fit` says so of its bytes.
pub(super) fn load(
    firmware: Firmware,
    path: &str,
    is_fit: impl FnOnce(&[u8]) -> bool,
) -> Result<Loaded, Status> {
    let name: Vec<u8> = path.encode_utf16().chain([0]).flat_map(u16::to_le_bytes).collect();
    let length = ((FILE_NODE.len() + size_of::<u16>() + name.len()) as u16).to_le_bytes();
    let mut nodes =
        [&path_of_volume(firmware)?[..], &FILE_NODE, &length, &name, &END_NODE].concat();
    let (services, mut handle, nodes) =
        (firmware.services(), null_mut(), nodes.as_mut_ptr().cast());
    let load = |file: &mut [u8]| {
        if !is_fit(file) {
            return Status::COMPROMISED_DATA;
        }
        let (start, size) = (file.as_mut_ptr().cast(), file.len());
        (services.load_image)(false.into(), firmware.image, nodes, start, size, &mut handle)
    };
    // SAFETY: the path ends in an end node.
    let digest = unsafe { image::with_file(firmware, nodes, |file| image::load(file, load)) };
    if digest == Err(Status::SECURITY_VIOLATION) {
        // Such an image is loaded, and only cannot be started.
        (services.unload_image)(handle);
    }
    digest.map(|digest| Loaded { handle, digest })
}

fn volume(firmware: Firmware) -> Result<Handle, Status> {
    let image =
        firmware.protocol::<loaded_image::Protocol>(firmware.image, loaded_image::PROTOCOL_GUID)?;
    // SAFETY: UEFI has just returned this protocol.
    Ok(unsafe { (*image).device_handle })
}

/// Its device path, without the last node.
fn path_of_volume(firmware: Firmware) -> Result<Vec<u8>, Status> {
    let start = firmware.protocol::<u8>(volume(firmware)?, device_path::PROTOCOL_GUID)?;
    // SAFETY: UEFI has just returned this path.
    Ok(unsafe { image::nodes(start.cast()) }.flatten().copied().collect())
}

/// Reads the start of the file `name` at the volume's top. Returns how much, if there is one.
pub(super) fn read(
    firmware: Firmware,
    name: &str,
    bytes: &mut [u8],
) -> Result<Option<usize>, Error> {
    let mut size = bytes.len();
    // SAFETY: the file is open, and `size` is that of `bytes`.
    let read = |file: *mut file::Protocol| unsafe {
        check(((*file).read)(file, &mut size, bytes.as_mut_ptr().cast()))
    };
    match with_open(firmware, name, file::MODE_READ, read) {
        Ok(()) => Ok(Some(size)),
        Err(Status::NOT_FOUND) => Ok(None),
        Err(status) => Err(Error::Unreadable(format!("{name} {}", describe(status)))),
    }
}

/// Writes over the start of a file. U-Boot drops whatever followed.
pub(super) fn overwrite(firmware: Firmware, name: &str, bytes: &[u8]) -> Result<(), Status> {
    // SAFETY: the file is open, and UEFI only reads `bytes`.
    with_open(firmware, name, file::MODE_READ | file::MODE_WRITE, |file| unsafe {
        check(((*file).write)(file, &mut bytes.len(), bytes.as_ptr().cast_mut().cast()))?;
        check(((*file).flush)(file))
    })
}

fn with_open(
    firmware: Firmware,
    name: &str,
    mode: u64,
    work: impl FnOnce(*mut file::Protocol) -> Result<(), Status>,
) -> Result<(), Status> {
    let guid = simple_file_system::PROTOCOL_GUID;
    let system = firmware.protocol::<simple_file_system::Protocol>(volume(firmware)?, guid)?;
    let mut name: Vec<u16> = name.encode_utf16().chain([0]).collect();
    let (mut top, mut found) = (null_mut(), null_mut());
    // SAFETY: each protocol is used only after UEFI has returned it, and not after it is closed.
    unsafe {
        check(((*system).open_volume)(system, &mut top))?;
        let status = ((*top).open)(top, &mut found, name.as_mut_ptr(), mode, 0);
        ((*top).close)(top);
        check(status)?;
        let outcome = work(found);
        ((*found).close)(found);
        outcome
    }
}
