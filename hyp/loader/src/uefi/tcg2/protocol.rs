//! `EFI_TCG2_PROTOCOL`, of the TCG's EFI Protocol Specification.

use super::with_measurer;
use crate::uefi::{Firmware, check};
use core::ffi::c_void;
use core::ptr::null_mut;
use core::slice;
use lull_measured_boot::{Event, digest_of, image_digest, kind};
use lull_tpm_protocol::{MAX_COMMAND, Request, can_extend};
use r_efi::efi::{self, Boolean, Guid, Status};

const GUID: Guid = Guid::from_fields(
    0x607f_766c,
    0x7455,
    0x42be,
    0x93,
    0x0b,
    &[0xe4, 0xd7, 0x6d, 0xb2, 0x72, 0x0f],
);

const SHA256_BANK: u32 = 2;
const LOG_OF_TPM_2: u32 = 2;
const EXTEND_ONLY: u64 = 1;
const PE_COFF_IMAGE: u64 = 0x10;

/// Each function's first argument.
type This = *const c_void;

#[repr(C)]
struct Protocol {
    get_capability: extern "efiapi" fn(This, Option<&mut Capability>) -> Status,
    get_event_log: extern "efiapi" fn(This, u32, Out<u64>, Out<u64>, Out<Boolean>) -> Status,
    measure: unsafe extern "efiapi" fn(This, u64, *const u8, usize, Option<&Header>) -> Status,
    submit: unsafe extern "efiapi" fn(This, u32, *const u8, u32, *mut u8) -> Status,
    get_banks: extern "efiapi" fn(This, Out<u32>) -> Status,
    set_banks: extern "efiapi" fn(This, u32) -> Status,
    get_result_of_set_banks: extern "efiapi" fn(This, Out<u32>, Out<u32>) -> Status,
}

type Out<'a, T> = Option<&'a mut T>;

static PROTOCOL: Protocol = Protocol {
    get_capability,
    get_event_log,
    measure,
    submit,
    get_banks,
    set_banks,
    get_result_of_set_banks,
};

#[repr(C)]
struct Capability {
    size: u8,
    versions: [[u8; 2]; 2],
    hashes: u32,
    logs: u32,
    is_present: Boolean,
    max_command: u16,
    max_response: u16,
    manufacturer: u32,
    bank_count: u32,
    active_banks: u32,
}

/// What an event to be logged starts with.
#[repr(C, packed)]
struct Header {
    size: u32,
    /// It leaves out `size`.
    header_size: u32,
    version: u16,
    pcr: u32,
    kind: u32,
}

/// Whether the firmware offers it already, for a TPM of its own.
pub(in crate::uefi) fn is_offered(firmware: Firmware) -> bool {
    check((firmware.services().locate_protocol)(&mut { GUID }, null_mut(), &mut null_mut())).is_ok()
}

/// Offers the protocol while `work` runs.
pub(super) fn offering(
    firmware: Firmware,
    work: impl FnOnce() -> Status,
) -> Result<Status, Status> {
    let (services, mut handle) = (firmware.services(), null_mut());
    let (guid, interface) = (&mut { GUID }, (&raw const PROTOCOL).cast_mut().cast());
    check((services.install_protocol_interface)(
        &mut handle,
        guid,
        efi::NATIVE_INTERFACE,
        interface,
    ))?;
    let status = work();
    (services.uninstall_protocol_interface)(handle, guid, interface);
    Ok(status)
}

extern "efiapi" fn get_capability(_: This, capability: Option<&mut Capability>) -> Status {
    let Some(capability) = capability else { return Status::INVALID_PARAMETER };
    let size = size_of::<Capability>() as u8;
    if core::mem::replace(&mut capability.size, size) < size {
        return Status::BUFFER_TOO_SMALL;
    }
    *capability = Capability {
        size,
        versions: [[1, 1]; 2],
        hashes: SHA256_BANK,
        logs: LOG_OF_TPM_2,
        is_present: true.into(),
        max_command: MAX_COMMAND as u16,
        max_response: MAX_COMMAND as u16,
        manufacturer: u32::from_le_bytes(*b"IBM\0"),
        bank_count: 1,
        active_banks: SHA256_BANK,
    };
    Status::SUCCESS
}

extern "efiapi" fn get_event_log(
    _: This,
    format: u32,
    start: Out<u64>,
    last: Out<u64>,
    is_truncated: Out<Boolean>,
) -> Status {
    if format != LOG_OF_TPM_2 {
        return Status::INVALID_PARAMETER;
    }
    with_measurer(|measurer| {
        let log = &measurer.log;
        put(start, log.bytes().as_ptr() as u64);
        put(last, log.last_entry().as_ptr() as u64);
        put(is_truncated, log.is_truncated().into());
        measurer.has_log_been_read = true;
    });
    Status::SUCCESS
}

/// # Safety
///
/// There must be `length` bytes at `data`, and as many as `header` says at that.
unsafe extern "efiapi" fn measure(
    _: This,
    flags: u64,
    data: *const u8,
    length: usize,
    header: Option<&Header>,
) -> Status {
    let Some(header) = header.filter(|_| !data.is_null() || length == 0) else {
        return Status::INVALID_PARAMETER;
    };
    let (size, skipped) = (header.size as usize, size_of::<u32>() + header.header_size as usize);
    if size < skipped || !can_extend(header.pcr) {
        return Status::INVALID_PARAMETER;
    }
    // SAFETY: the caller's promise.
    let (data, description) = unsafe {
        let start = (core::ptr::from_ref(header) as usize + skipped) as *const u8;
        let data = if length == 0 { &[] } else { slice::from_raw_parts(data, length) };
        (data, slice::from_raw_parts(start, size - skipped))
    };
    let digest = match (header.kind, flags & PE_COFF_IMAGE) {
        (kind::NO_ACTION, _) => Some([0; _]),
        (_, 0) => Some(digest_of(&[data])),
        _ => image_digest(data),
    };
    let Some(digest) = digest else { return Status::UNSUPPORTED };
    let event = Event { pcr: header.pcr as u8, kind: header.kind, digest, data: &[description] };
    with_measurer(|measurer| match measurer.measure(&event, flags & EXTEND_ONLY == 0) {
        Err(status) => status,
        Ok(()) if measurer.log.is_truncated() => Status::VOLUME_FULL,
        Ok(()) => Status::SUCCESS,
    })
}

/// # Safety
///
/// There must be `length` bytes at `command`, and room for `room` at `response`.
unsafe extern "efiapi" fn submit(
    _: This,
    length: u32,
    command: *const u8,
    room: u32,
    response: *mut u8,
) -> Status {
    if command.is_null() || response.is_null() || length as usize > MAX_COMMAND {
        return Status::INVALID_PARAMETER;
    }
    // SAFETY: the caller's promise.
    let command = unsafe { slice::from_raw_parts(command, length as usize) };
    with_measurer(|measurer| match measurer.link.call(Request::Command(command)) {
        None => Status::DEVICE_ERROR,
        Some(reply) if reply.len() > room as usize => Status::BUFFER_TOO_SMALL,
        Some(reply) => {
            // SAFETY: as above.
            unsafe { response.copy_from(reply.as_ptr(), reply.len()) };
            Status::SUCCESS
        }
    })
}

extern "efiapi" fn get_banks(_: This, banks: Out<u32>) -> Status {
    put(banks, SHA256_BANK);
    Status::SUCCESS
}

extern "efiapi" fn set_banks(_: This, banks: u32) -> Status {
    if banks == SHA256_BANK { Status::SUCCESS } else { Status::INVALID_PARAMETER }
}

/// No change is ever pending.
extern "efiapi" fn get_result_of_set_banks(
    _: This,
    was_asked: Out<u32>,
    result: Out<u32>,
) -> Status {
    put(was_asked, 0);
    put(result, 0);
    Status::SUCCESS
}

fn put<T>(place: Out<T>, value: T) {
    if let Some(place) = place {
        *place = value;
    }
}
