//! Loads an EFI application from bytes that have been hashed, so that nothing else can be what runs.

use super::{Firmware, check};
use core::ptr::null_mut;
use lull_abi::PAGE;
use lull_measured_boot::{Digest, image_digest};
use r_efi::efi::{self, Handle, Status};
use r_efi::protocols::{device_path, file, simple_file_system};

/// How a node of a device path starts if it names a file or a folder.
pub const FILE_NODE: [u8; 2] = [device_path::TYPE_MEDIA, device_path::Media::SUBTYPE_FILE_PATH];
pub const END_NODE: [u8; 4] = [device_path::TYPE_END, device_path::End::SUBTYPE_ENTIRE, 4, 0];
const NODE_HEADER: usize = END_NODE.len();

/// An application that is ready to start.
#[derive(Clone, Copy)]
pub struct Loaded {
    pub handle: Handle,
    pub digest: Digest,
}

/// Has `load` load `file`, and returns its digest.
pub fn load(file: &mut [u8], load: impl FnOnce(&mut [u8]) -> Status) -> Result<Digest, Status> {
    let digest = image_digest(file).ok_or(Status::LOAD_ERROR)?;
    check(load(file)).map(|()| digest)
}

/// The nodes of a device path, without the last.
///
/// # Safety
///
/// `path` must be a row of nodes, each with its type and length, up to an end node.
pub unsafe fn nodes(path: *const device_path::Protocol) -> impl Iterator<Item = &'static [u8]> {
    let mut next = path.cast::<u8>();
    // SAFETY: the caller's promise.
    core::iter::from_fn(move || unsafe {
        let [kind, _, low, high] = next.cast::<[u8; NODE_HEADER]>().read();
        let node = core::slice::from_raw_parts(next, u16::from_le_bytes([low, high]).into());
        let is_last = kind == device_path::TYPE_END || node.len() < NODE_HEADER;
        (!is_last).then(|| next = next.add(node.len())).map(|()| node)
    })
}

/// Reads the file at `path` for `work`.
///
/// # Safety
///
/// As for [`nodes`].
pub(super) unsafe fn with_file<T>(
    firmware: Firmware,
    path: *mut device_path::Protocol,
    work: impl FnOnce(&mut [u8]) -> Result<T, Status>,
) -> Result<T, Status> {
    // SAFETY: the caller's promise. The file is used only until it is closed.
    unsafe {
        let file = open(firmware, path)?;
        let mut size = 0;
        ((*file).set_position)(file, u64::MAX);
        ((*file).get_position)(file, &mut size);
        ((*file).set_position)(file, 0);
        let outcome = firmware.allocate(efi::LOADER_DATA, size.max(1) as usize).and_then(|room| {
            let (start, mut length) = (room.as_mut_ptr(), size as usize);
            let read = check(((*file).read)(file, &mut length, start.cast()));
            let outcome = read.and_then(|()| work(&mut room[..length]));
            (firmware.services().free_pages)(start as u64, room.len().div_ceil(PAGE as usize));
            outcome
        });
        ((*file).close)(file);
        outcome
    }
}

/// # Safety
///
/// As for [`nodes`].
unsafe fn open(
    firmware: Firmware,
    mut path: *mut device_path::Protocol,
) -> Result<*mut file::Protocol, Status> {
    let (mut guid, mut volume) = (simple_file_system::PROTOCOL_GUID, null_mut());
    // This leaves the rest of the path.
    check((firmware.services().locate_device_path)(&mut guid, &mut path, &mut volume))?;
    let (system, mut opened) =
        (firmware.protocol::<simple_file_system::Protocol>(volume, guid)?, null_mut());
    // SAFETY: each protocol is used only after UEFI has returned it, and not after it is closed.
    unsafe {
        check(((*system).open_volume)(system, &mut opened))?;
        for node in nodes(path) {
            let (folder, name) = (opened, node[NODE_HEADER..].as_ptr().cast_mut().cast());
            let status = match node.starts_with(&FILE_NODE) {
                true => ((*folder).open)(folder, &mut opened, name, file::MODE_READ, 0),
                false => Status::NOT_FOUND,
            };
            ((*folder).close)(folder);
            check(status)?;
        }
    }
    Ok(opened)
}
