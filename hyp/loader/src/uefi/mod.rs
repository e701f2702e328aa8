//! A start by UEFI, which gives a device tree, a memory map and entropy.
//!
//! A bundle that holds a Linux ends the boot services, and that Linux gets no UEFI. One that holds
//! none leaves the firmware running, at EL1, and has it start the next loader.

mod chain;
mod el1;
mod image;
mod map;
mod pci;
mod space;
mod tcg2;
mod update;
mod volume;
mod watchdog;

pub use chain::Chain;

use crate::memory;
use core::fmt::{self, Display, Write};
use core::ptr::null_mut;
use lull_abi::PAGE;
use lull_arch::cache;
use lull_arch::registers::*;
use lull_plan::RegionSet;
use map::Map;
use r_efi::efi::{self, BootServices, Guid, Handle, Status, SystemTable};
use r_efi::protocols::rng;

/// What UEFI gave. It lies in the loader's memory, which is wiped.
struct Legacy {
    map: Map,
    entropy: Option<[u8; 32]>,
}

static mut LEGACY: Legacy = Legacy { map: Map::EMPTY, entropy: None };

unsafe extern "C" {
    fn start_after_uefi(tree: u64) -> !;
}

/// The firmware, while its boot services run.
#[derive(Clone, Copy)]
struct Firmware {
    image: Handle,
    system: *mut SystemTable,
}

/// Returns only if Lull cannot start, having said why, or if the next loader does.
///
/// # Safety
///
/// Only UEFI may call it, as the image's entry point.
pub unsafe extern "C" fn start(image: Handle, system: *mut SystemTable) -> Status {
    let firmware = Firmware { image, system };
    let Some(tree) = firmware.table(efi::DTB_TABLE_GUID) else {
        return firmware.refuse("UEFI offers no device tree; if it is set to ACPI, change that");
    };
    if !CurrentEL.matches_all(CurrentEL::EL::EL2) {
        return firmware.refuse(crate::NOT_AT_EL2);
    }
    memory::start_heap();
    update::try_if_due(firmware);
    let legacy = &raw mut LEGACY;
    // SAFETY: nothing else uses `LEGACY` yet.
    unsafe { (*legacy).entropy = firmware.random_bytes() };
    // SAFETY: UEFI has loaded all of the bundle, and this only reads its table.
    if !lull_bundle::holds_linux(unsafe { memory::bytes(memory::bundle()) }) {
        return chain::start(firmware, tree as u64);
    }

    // The map goes stale if an event allocates memory between the two calls.
    for _ in 0..2 {
        let key = match firmware.read_map() {
            Ok(key) => key,
            Err(error) => return firmware.refuse(error),
        };
        if !(firmware.services().exit_boot_services)(image, key).is_error() {
            cache::flush(memory::firmware_tree(tree as u64));
            // SAFETY: this is EL2, and UEFI maps every address to itself.
            unsafe { start_after_uefi(tree as u64) }
        }
    }
    firmware.refuse("UEFI would not end its boot services")
}

impl Firmware {
    fn system(&self) -> &SystemTable {
        // SAFETY: UEFI's tables are valid until its boot services end.
        unsafe { &*self.system }
    }

    fn services(&self) -> &BootServices {
        // SAFETY: as above.
        unsafe { &*self.system().boot_services }
    }

    /// One of the configuration tables.
    fn table(&self, wanted: Guid) -> Option<*mut core::ffi::c_void> {
        let SystemTable { configuration_table, number_of_table_entries, .. } = *self.system();
        // SAFETY: as above.
        let tables =
            unsafe { core::slice::from_raw_parts(configuration_table, number_of_table_entries) };
        tables.iter().find(|table| table.vendor_guid == wanted).map(|table| table.vendor_table)
    }

    /// The interface that `handle` has under `guid`, which must be a `T`.
    fn protocol<T>(&self, handle: Handle, mut guid: Guid) -> Result<*mut T, Status> {
        let mut found = null_mut();
        check((self.services().handle_protocol)(handle, &mut guid, &mut found))?;
        Ok(found.cast())
    }

    /// New pages, with room for `size` bytes.
    fn allocate(&self, kind: efi::MemoryType, size: usize) -> Result<&'static mut [u8], Status> {
        let (pages, mut start) = (size.div_ceil(PAGE as usize), 0);
        check((self.services().allocate_pages)(efi::ALLOCATE_ANY_PAGES, kind, pages, &mut start))?;
        // SAFETY: they have just been allocated.
        Ok(unsafe { core::slice::from_raw_parts_mut(start as *mut u8, size) })
    }

    fn install_table(&self, mut guid: Guid, table: u64) -> Result<(), Status> {
        check((self.services().install_configuration_table)(&mut guid, table as *mut _))
    }

    /// Makes the checksum of a table of services right again.
    ///
    /// # Safety
    ///
    /// `table` must be one of the firmware's.
    unsafe fn renew_checksum(&self, table: *mut efi::TableHeader) {
        let (calculate, mut checksum) = (self.services().calculate_crc32, 0);
        // SAFETY: the caller's promise.
        unsafe {
            (*table).crc32 = 0;
            calculate(table.cast(), (*table).header_size as usize, &mut checksum);
            (*table).crc32 = checksum;
        }
    }

    /// Renews what [`ram`] is taken from, and returns the map's key.
    fn read_map(&self) -> Result<usize, crate::Error> {
        let legacy = &raw mut LEGACY;
        // SAFETY: there is one core, and no borrow of `LEGACY` outlasts the function that makes it.
        unsafe { (*legacy).map.read(self.services()) }
    }

    fn random_bytes(&self) -> Option<[u8; 32]> {
        let (mut guid, mut found) = (rng::PROTOCOL_GUID, null_mut());
        check((self.services().locate_protocol)(&mut guid, null_mut(), &mut found)).ok()?;
        let (source, mut bytes) = (found.cast::<rng::Protocol>(), [0; 32]);
        // SAFETY: UEFI has just returned this protocol.
        let status =
            unsafe { ((*source).get_rng)(source, null_mut(), bytes.len(), bytes.as_mut_ptr()) };
        check(status).ok().map(|()| bytes)
    }

    fn refuse(mut self, reason: impl Display) -> Status {
        let _ = write!(self, "lull: {}: {reason}\r\n", crate::trial::failure());
        Status::LOAD_ERROR
    }
}

impl Write for Firmware {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let console = self.system().con_out;
        for unit in text.encode_utf16() {
            // SAFETY: the boot services still run, and the string ends in a NUL.
            unsafe { ((*console).output_string)(console, [unit, 0].as_mut_ptr()) };
        }
        Ok(())
    }
}

fn check(status: Status) -> Result<(), Status> {
    if status.is_error() { Err(status) } else { Ok(()) }
}

fn legacy() -> &'static Legacy {
    let legacy = &raw const LEGACY;
    // SAFETY: there is one core, and each caller is done with this before `LEGACY` is written again.
    unsafe { &*legacy }
}

/// The RAM in UEFI's memory map, if UEFI started the loader.
pub fn ram(is_firmware_kept: bool) -> Option<RegionSet> {
    let map = &legacy().map;
    has_started_lull().then(|| if is_firmware_kept { map.all_ram() } else { map.ram_after_exit() })
}

/// Whether the loader is an EFI application in this boot.
pub fn has_started_lull() -> bool {
    !legacy().map.is_empty()
}

/// Random bytes, if UEFI started the loader and has any.
pub fn entropy() -> Option<[u8; 32]> {
    legacy().entropy
}
