//! The loader's last work, at EL1, where it counts as Linux. Its stack, heap and variables are gone.

use super::image::Loaded;
use super::space::Space;
use super::{Firmware, tcg2};
use crate::memory;
use crate::tpm::Tpm;
use core::ptr::null_mut;
use lull_abi::{PAGE, Region};
use lull_arch::registers::*;
use lull_arch::{cache, isb};
use r_efi::efi::{self, MemoryType, RtPropertiesTable, RuntimeServices, Status};

/// What Linux may ask of the firmware. A reset must go through PSCI, where Lull erases the TEEs.
const SERVICES: u32 = efi::RT_SUPPORTED_GET_VARIABLE
    | efi::RT_SUPPORTED_GET_NEXT_VARIABLE_NAME
    | efi::RT_SUPPORTED_SET_VIRTUAL_ADDRESS_MAP
    | efi::RT_SUPPORTED_CONVERT_POINTER;
const CLOCK_SERVICES: u32 = efi::RT_SUPPORTED_GET_TIME
    | efi::RT_SUPPORTED_SET_TIME
    | efi::RT_SUPPORTED_GET_WAKEUP_TIME
    | efi::RT_SUPPORTED_SET_WAKEUP_TIME;

unsafe extern "C" {
    static stand_ins: u8;
    static stand_in_unsupported: u8;
    static stand_ins_end: u8;
}

/// All that outlasts the wipe. It lies on the firmware's stack, and `space.S` knows its first two fields.
#[repr(C)]
pub struct Sequel {
    space: Space,
    stack: u64,
    exception_stack: u64,
    /// The control register and the deadline of the physical timer, and of the virtual one.
    timers: [[u64; 2]; 2],
    pub(super) firmware: Firmware,
    /// The firmware's device tree, and later Linux's.
    pub tree: u64,
    pub next: Option<Loaded>,
    pub tpm: Option<Tpm>,
    /// Whether the real-time clock is still the firmware's to drive.
    pub has_clock: bool,
}

impl Sequel {
    pub(super) fn capture(firmware: Firmware, tree: u64) -> Self {
        Self {
            space: Space::current().at_el1(),
            stack: 0,
            exception_stack: SP_EL0.get(),
            timers: [
                [CNTP_CTL_EL0.get(), CNTP_CVAL_EL0.get()],
                [CNTV_CTL_EL0.get(), CNTV_CVAL_EL0.get()],
            ],
            firmware,
            tree,
            next: None,
            tpm: None,
            has_clock: false,
        }
    }

    pub fn place(&self) -> Region {
        Region::new(core::ptr::from_ref(self) as u64, size_of::<Self>() as u64)
    }

    /// Gives the firmware at EL1 what it had at EL2, beyond its address space.
    fn restore(&self) {
        let [physical, virtual_] = self.timers;
        SP_EL0.set(self.exception_stack);
        CNTP_CVAL_EL0.set(physical[1]);
        CNTP_CTL_EL0.set(physical[0]);
        CNTV_CVAL_EL0.set(virtual_[1]);
        CNTV_CTL_EL0.set(virtual_[0]);
        if ID_AA64PFR0_EL1.read(ID_AA64PFR0_EL1::GIC) != 0 {
            ICC_SRE_EL1.modify(ICC_SRE_EL1::SRE::SET);
        }
        isb();
        self.space.unmask();
    }
}

/// Returns what the next loader does, if it returns.
pub fn go_on(sequel: &mut Sequel) -> Status {
    sequel.restore();
    let firmware = sequel.firmware;
    let prepared = limit_services(firmware, sequel.has_clock)
        .and_then(|()| install_tree(firmware, memory::firmware_tree(sequel.tree)));
    let (Ok(()), Some(next)) = (prepared, sequel.next) else {
        return firmware.refuse("UEFI has no memory left for Linux's tables");
    };
    let start = || (firmware.services().start_image)(next.handle, null_mut(), null_mut());
    match sequel.tpm.take() {
        Some(tpm) => tcg2::measuring(firmware, tpm, next, start),
        None => start(),
    }
}

fn install_tree(firmware: Firmware, tree: Region) -> Result<(), Status> {
    // SAFETY: the tree lies in the bundle, and nothing writes it any more.
    let copy = copy_out(firmware, efi::ACPI_RECLAIM_MEMORY, &[unsafe { memory::bytes(tree) }])?;
    firmware.install_table(efi::DTB_TABLE_GUID, copy)
}

/// Keeps the firmware from what stage 2 no longer lets it reach, where it would stop at an abort.
/// Its variables may share a flash chip with the counters, or lie behind an `SMC`.
fn limit_services(firmware: Firmware, has_clock: bool) -> Result<(), Status> {
    let code = Region::between(&raw const stand_ins as u64, &raw const stand_ins_end as u64);
    // SAFETY: the table is the firmware's own, and it expects a loader to change it like this.
    let services: &mut RuntimeServices = unsafe { &mut *firmware.system().runtime_services };
    let real = (services.set_variable as usize).to_le_bytes();
    // SAFETY: it is part of the loader's code.
    let copy =
        copy_out(firmware, efi::BOOT_SERVICES_CODE, &[unsafe { memory::bytes(code) }, &real])?;
    cache::flush(Region::new(copy, PAGE));
    cache::invalidate_instructions();
    let unsupported = copy + (&raw const stand_in_unsupported as u64 - code.start);
    // SAFETY: each field is a function's address. The first stand-in takes `SetVariable`'s
    // arguments, and the second ignores any.
    unsafe {
        (&raw mut services.set_variable).cast::<u64>().write(copy);
        if !has_clock {
            // `GetTime`, `SetTime`, `GetWakeupTime` and `SetWakeupTime` come first in the table.
            core::ptr::from_mut(services)
                .byte_add(size_of::<efi::TableHeader>())
                .cast::<[u64; 4]>()
                .write([unsupported; 4]);
        }
    }
    // SAFETY: it is the firmware's table.
    unsafe { firmware.renew_checksum(core::ptr::from_mut(services).cast()) };

    let offered = firmware.table(efi::RT_PROPERTIES_TABLE_GUID).map_or(u32::MAX, |table| {
        // SAFETY: this is the table that the GUID names.
        unsafe { (*table.cast::<RtPropertiesTable>()).runtime_services_supported }
    });
    let supported = offered & (SERVICES | if has_clock { CLOCK_SERVICES } else { 0 });
    let header = [efi::RT_PROPERTIES_TABLE_VERSION, size_of::<RtPropertiesTable>() as u16];
    let (header, supported) = (header.map(u16::to_le_bytes), supported.to_le_bytes());
    let table = [header.as_flattened(), &supported];
    let table = copy_out(firmware, efi::RUNTIME_SERVICES_DATA, &table)?;
    firmware.install_table(efi::RT_PROPERTIES_TABLE_GUID, table)
}

/// Joins `parts` in new pages, and returns their address.
fn copy_out(firmware: Firmware, kind: MemoryType, parts: &[&[u8]]) -> Result<u64, Status> {
    let start = firmware.allocate(kind, parts.iter().map(|it| it.len()).sum())?.as_mut_ptr() as u64;
    let mut next = start;
    for part in parts {
        // SAFETY: the pages have just been allocated, and hold all the parts.
        unsafe { memory::store(next, part) };
        next += part.len() as u64;
    }
    Ok(start)
}
