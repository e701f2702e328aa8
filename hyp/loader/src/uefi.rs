//! Takes a device tree, a memory map and entropy from UEFI, and ends its boot services.
//!
//! Linux gets no UEFI: run-time services would be firmware code running at EL1.

use crate::memory;
use core::ptr::null_mut;
use lull_abi::{PAGE, Region};
use lull_arch::cache;
use lull_arch::registers::*;
use lull_plan::RegionSet;
use r_efi::efi::{self, BootServices, Handle, MemoryDescriptor, Status, SystemTable};
use r_efi::protocols::rng;

const MAP_WORDS: usize = 8192;

/// What UEFI gave. It lies in the loader's memory, which is wiped.
struct Legacy {
    map: [u64; MAP_WORDS],
    map_size: usize,
    entry_size: usize,
    entropy: Option<[u8; 32]>,
}

static mut LEGACY: Legacy = Legacy { map: [0; _], map_size: 0, entry_size: 0, entropy: None };

unsafe extern "C" {
    fn start_after_uefi(tree: u64) -> !;
}

/// Returns only if it cannot boot, having said why.
///
/// # Safety
///
/// Only UEFI may call it, as the image's entry point.
pub unsafe extern "C" fn leave(image: Handle, system: &SystemTable) -> Status {
    let legacy = &raw mut LEGACY;
    // SAFETY: UEFI's tables are valid until its boot services end, and nothing else uses `LEGACY` yet.
    let (services, tables, legacy) = unsafe {
        let count = system.number_of_table_entries;
        (
            &*system.boot_services,
            core::slice::from_raw_parts(system.configuration_table, count),
            &mut *legacy,
        )
    };
    let Some(tree) = tables.iter().find(|table| table.vendor_guid == efi::DTB_TABLE_GUID) else {
        return refuse(system, "UEFI offers no device tree");
    };
    if !CurrentEL.matches_all(CurrentEL::EL::EL2) {
        return refuse(system, crate::NOT_AT_EL2);
    }
    let tree = tree.vendor_table as u64;
    legacy.entropy = random_bytes(services);

    // The map goes stale if an event allocates memory between the two calls.
    for _ in 0..2 {
        let (mut size, mut key, mut version) = (size_of_val(&legacy.map), 0, 0);
        let map = legacy.map.as_mut_ptr().cast();
        if (services.get_memory_map)(&mut size, map, &mut key, &mut legacy.entry_size, &mut version)
            .is_error()
        {
            return refuse(system, "UEFI's memory map is larger than 64 KiB");
        }
        if !(services.exit_boot_services)(image, key).is_error() {
            legacy.map_size = size;
            cache::flush(memory::firmware_tree(tree));
            // SAFETY: this is EL2, and UEFI maps every address to itself.
            unsafe { start_after_uefi(tree) }
        }
    }
    refuse(system, "UEFI would not end its boot services")
}

fn random_bytes(services: &BootServices) -> Option<[u8; 32]> {
    let (mut guid, mut found) = (rng::PROTOCOL_GUID, null_mut());
    if (services.locate_protocol)(&mut guid, null_mut(), &mut found).is_error() {
        return None;
    }
    let (source, mut bytes) = (found.cast::<rng::Protocol>(), [0; 32]);
    // SAFETY: UEFI has just returned this protocol.
    let status =
        unsafe { ((*source).get_rng)(source, null_mut(), bytes.len(), bytes.as_mut_ptr()) };
    (!status.is_error()).then_some(bytes)
}

fn refuse(system: &SystemTable, reason: &str) -> Status {
    for unit in ["lull: boot failed: ", reason, "\r\n"].into_iter().flat_map(str::encode_utf16) {
        // SAFETY: the boot services still run, and the string ends in a NUL.
        unsafe { ((*system.con_out).output_string)(system.con_out, [unit, 0].as_mut_ptr()) };
    }
    Status::LOAD_ERROR
}

fn legacy() -> &'static Legacy {
    let legacy = &raw const LEGACY;
    // SAFETY: only `leave` writes it, before the rest of the loader runs.
    unsafe { &*legacy }
}

/// The RAM in UEFI's memory map, if UEFI started the loader.
pub fn ram() -> Option<RegionSet> {
    let Legacy { map, map_size, entry_size, .. } = legacy();
    let usable = |offset: usize| {
        // SAFETY: UEFI wrote a descriptor at each multiple of `entry_size` below `map_size`.
        let entry: MemoryDescriptor =
            unsafe { map.as_ptr().byte_add(offset).cast::<MemoryDescriptor>().read_unaligned() };
        // Nothing calls UEFI again, so its run-time memory is free too.
        let is_ram = matches!(
            entry.r#type,
            efi::LOADER_CODE..=efi::CONVENTIONAL_MEMORY | efi::ACPI_RECLAIM_MEMORY
        );
        (is_ram && entry.attribute & efi::MEMORY_WB != 0)
            .then(|| Region::new(entry.physical_start, entry.number_of_pages * PAGE))
    };
    (*map_size > 0).then(|| (0..*map_size).step_by(*entry_size).filter_map(usable).collect())
}

/// Random bytes, if UEFI started the loader and has any.
pub fn entropy() -> Option<[u8; 32]> {
    legacy().entropy
}
