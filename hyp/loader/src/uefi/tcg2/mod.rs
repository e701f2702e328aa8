//! Measures what UEFI starts after Lull, and lets that measure the rest. All of it runs at EL1.

mod link;
mod protocol;

pub(super) use protocol::is_offered;

use super::image::{self, END_NODE, Loaded};
use super::{Firmware, check};
use crate::tpm::Tpm;
use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::ptr::null_mut;
use link::Link;
use lull_measured_boot::{Event, Log, PLATFORM_PCRS, SEPARATOR, digest_of, kind};
use lull_tpm_protocol::{Request, can_extend};
use r_efi::efi::{self, Boolean, Guid, Handle, Status};
use r_efi::protocols::{device_path, loaded_image};
use zerocopy::IntoBytes;

const APPLICATIONS: u8 = 4;
const HAND_OVER: u8 = 5;
const SECURE_BOOT: u8 = 7;

/// For the log, and again for the events that come after a loader has read that.
const LOG_SIZE: usize = 1 << 20;
const FINAL_EVENTS: Guid = Guid::from_fields(
    0x1e2e_d096,
    0x30e2,
    0x4254,
    0xbd,
    0x89,
    &[0x86, 0x3b, 0xbe, 0xf8, 0x23, 0x25],
);
const GLOBAL: Guid = Guid::from_fields(
    0x8be4_df61,
    0x93ca,
    0x11d2,
    0xaa,
    0x0d,
    &[0x00, 0xe0, 0x98, 0x03, 0x2b, 0x8c],
);
const SIGNATURES: Guid = Guid::from_fields(
    0xd719_b2cb,
    0x3d3a,
    0x4596,
    0xa3,
    0xbc,
    &[0xda, 0xd0, 0x0e, 0x67, 0x65, 0x6f],
);
const POLICY: [(Guid, &str); 5] = [
    (GLOBAL, "SecureBoot"),
    (GLOBAL, "PK"),
    (GLOBAL, "KEK"),
    (SIGNATURES, "db"),
    (SIGNATURES, "dbx"),
];

struct Measurer {
    firmware: Firmware,
    link: Link,
    log: Log<'static>,
    /// The table starts with its version and its number of events, which follow in `late`.
    late_count: &'static mut [u8],
    late: Log<'static>,
    has_log_been_read: bool,
    load_image: efi::BootLoadImage,
}

/// UEFI passes its hooks nothing of ours.
static mut MEASURER: MaybeUninit<Measurer> = MaybeUninit::uninit();

fn with_measurer<T>(work: impl FnOnce(&mut Measurer) -> T) -> T {
    let measurer = &raw mut MEASURER;
    // SAFETY: it is set before any hook is. There is one core, and no `work` leads to a hook.
    work(unsafe { (*measurer).assume_init_mut() })
}

/// Runs `start`, which starts `next`.
pub(super) fn measuring(
    firmware: Firmware,
    tpm: Tpm,
    next: Loaded,
    start: impl FnOnce() -> Status,
) -> Status {
    if tpm.uses_cryptography {
        lull_arch::vector::allow_cryptography();
    }
    let mut link = Link { id: tpm.id, window: tpm.window };
    let status = set_up(firmware, &tpm).and_then(|()| {
        with_measurer(|measurer| measurer.measure_platform().and_then(|()| measurer.image(next)))?;
        with_hooks(firmware, start)
    });
    // The firmware goes on to a loader that nobody measures, which could claim to be any other.
    let ending = digest_of(&[b"lull: the next loader has returned"]);
    for pcr in (0..24).filter(|pcr| can_extend(u32::from(*pcr))) {
        link.call(Request::Measure { pcr, digest: &ending });
    }
    status.unwrap_or_else(|status| {
        firmware
            .refuse(format_args!("cannot measure the boot: UEFI status {:#x}", status.as_usize()))
    })
}

fn set_up(firmware: Firmware, tpm: &Tpm) -> Result<(), Status> {
    let log = tpm.log.moved_to(firmware.allocate(efi::BOOT_SERVICES_DATA, LOG_SIZE)?);
    let table = firmware.allocate(efi::ACPI_MEMORY_NVS, LOG_SIZE)?;
    let (address, head) = (table.as_mut_ptr() as u64, [1_u64, 0]);
    let (start, late) = table.split_at_mut(size_of_val(&head));
    start.copy_from_slice(head.as_bytes());
    let measurer = Measurer {
        firmware,
        link: Link { id: tpm.id, window: tpm.window },
        log,
        late_count: &mut start[size_of::<u64>()..],
        late: Log::bare(late),
        has_log_been_read: false,
        load_image: firmware.services().load_image,
    };
    // SAFETY: nothing has used it yet.
    unsafe { (&raw mut MEASURER).write(MaybeUninit::new(measurer)) };
    firmware.install_table(FINAL_EVENTS, address)
}

/// The hooks are in the loader's image, which UEFI frees if this returns.
fn with_hooks(firmware: Firmware, start: impl FnOnce() -> Status) -> Result<Status, Status> {
    let set_loader = |function| {
        let services = firmware.system().boot_services;
        // SAFETY: the table is the firmware's own, and loaders such as shim change it like this.
        unsafe {
            (*services).load_image = function;
            firmware.renew_checksum(services.cast());
        }
    };
    let (real, mut exit) = (firmware.services().load_image, null_mut());
    let (kind, level) = (efi::EVT_SIGNAL_EXIT_BOOT_SERVICES, efi::TPL_NOTIFY);
    check((firmware.services().create_event)(kind, level, Some(note_exit), null_mut(), &mut exit))?;
    set_loader(load_image);
    let status = protocol::offering(firmware, start);
    set_loader(real);
    (firmware.services().close_event)(exit);
    status
}

extern "efiapi" fn note_exit(_: efi::Event, _: *mut c_void) {
    for text in ["Exit Boot Services Invocation", "Exit Boot Services Returned with Success"] {
        let _ = with_measurer(|it| it.data(HAND_OVER, kind::ACTION, &[text.as_bytes()]));
    }
}

/// An image that is neither given nor in a file cannot be measured, and is not loaded.
extern "efiapi" fn load_image(
    policy: Boolean,
    parent: Handle,
    path: *mut device_path::Protocol,
    source: *mut c_void,
    size: usize,
    handle: *mut Handle,
) -> Status {
    let (firmware, real) = with_measurer(|measurer| (measurer.firmware, measurer.load_image));
    let load = |file: &mut [u8]| {
        image::load(file, |it| real(policy, parent, path, it.as_mut_ptr().cast(), it.len(), handle))
    };
    // SAFETY: UEFI's callers pass `size` bytes or a device path, and a place for the handle.
    let loaded = unsafe {
        match (source.is_null(), path.is_null()) {
            (false, _) => load(core::slice::from_raw_parts_mut(source.cast(), size)),
            (true, false) => image::with_file(firmware, path, load),
            (true, true) => Err(Status::NOT_FOUND),
        }
        .map(|digest| Loaded { handle: *handle, digest })
    };
    let measured = loaded.and_then(|loaded| with_measurer(|measurer| measurer.image(loaded)));
    measured.err().unwrap_or(Status::SUCCESS)
}

impl Measurer {
    /// Extends the PCR even if the log is full.
    fn measure(&mut self, event: &Event, is_logged: bool) -> Result<(), Status> {
        if event.kind != kind::NO_ACTION {
            let request = Request::Measure { pcr: event.pcr, digest: &event.digest };
            self.link.call(request).ok_or(Status::DEVICE_ERROR)?;
        }
        if is_logged && self.log.append(event) && self.has_log_been_read && self.late.append(event)
        {
            let count = u64::from_le_bytes((*self.late_count).try_into().unwrap_or_default());
            self.late_count.copy_from_slice(&(count + 1).to_le_bytes());
        }
        Ok(())
    }

    fn data(&mut self, pcr: u8, kind: u32, data: &[&[u8]]) -> Result<(), Status> {
        self.measure(&Event { pcr, kind, digest: digest_of(data), data }, true)
    }

    fn measure_platform(&mut self) -> Result<(), Status> {
        let room = self.firmware.allocate(efi::BOOT_SERVICES_DATA, LOG_SIZE / 2)?;
        POLICY.into_iter().try_for_each(|(guid, name)| self.variable(guid, name, room))?;
        { PLATFORM_PCRS }.try_for_each(|pcr| self.data(pcr, kind::SEPARATOR, &[&SEPARATOR]))
    }

    /// One that the firmware lacks is measured as empty.
    fn variable(&mut self, mut guid: Guid, name: &str, room: &mut [u8]) -> Result<(), Status> {
        let (mut units, mut size) = ([0_u16; 16], room.len());
        units.iter_mut().zip(name.encode_utf16()).for_each(|(unit, letter)| *unit = letter);
        // SAFETY: the firmware's tables are valid.
        let get = unsafe { (*self.firmware.system().runtime_services).get_variable };
        match get(units.as_mut_ptr(), &mut guid, null_mut(), &mut size, room.as_mut_ptr().cast()) {
            Status::NOT_FOUND => size = 0,
            status => check(status)?,
        }
        let (lengths, name) = ([name.len(), size], &units[..name.len()]);
        let data = [guid.as_bytes(), lengths.as_bytes(), name.as_bytes(), &room[..size]];
        self.data(SECURE_BOOT, kind::VARIABLE, &data)
    }

    fn image(&mut self, Loaded { handle, digest }: Loaded) -> Result<(), Status> {
        let image: *mut loaded_image::Protocol =
            self.firmware.protocol(handle, loaded_image::PROTOCOL_GUID)?;
        // SAFETY: UEFI has just returned this protocol, which has a device path or none.
        let (base, size, path) = unsafe {
            let path = (*image).file_path;
            let length = if path.is_null() { 0 } else { image::nodes(path).flatten().count() };
            let path =
                if length == 0 { &[] } else { core::slice::from_raw_parts(path.cast(), length) };
            ((*image).image_base as u64, (*image).image_size, path)
        };
        let numbers = [base, size, 0, (path.len() + END_NODE.len()) as u64];
        let data = &[numbers.as_bytes(), path, &END_NODE];
        self.measure(&Event { pcr: APPLICATIONS, kind: kind::APPLICATION, digest, data }, true)
    }
}
