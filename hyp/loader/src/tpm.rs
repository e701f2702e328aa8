//! Starts the TPM's event log. The TPM makes the same measurements by itself, from its `BootInfo`.

use crate::memory;
use lull_abi::{Measurements, Region, VmId};
use lull_arch::{cache, vector};
use lull_bundle::Bundle;
use lull_measured_boot::{LOG_ROOM, Log, system_events};
use lull_plan::Plan;

/// What Linux, and the loader once it counts as Linux, need to know of the TPM.
pub struct Tpm {
    pub id: VmId,
    /// Linux's window to it.
    pub window: Region,
    pub log: Log<'static>,
    pub uses_cryptography: bool,
}

impl Tpm {
    /// Call it once. `flags` are those in each TEE's `BootInfo`.
    pub fn of(bundle: &Bundle, plan: &Plan, system: &Measurements, flags: u32) -> Option<Self> {
        let tees = &bundle.contents.tees;
        let id = lull_bundle::tpm_of(tees)?;
        let window = plan.windows.iter().find(|it| (it.caller, it.service) == (VmId::LINUX, id))?;
        let start = memory::bundle().start + bundle.layout.device_tree.end() - LOG_ROOM as u64;
        // SAFETY: the end of the room for Linux's tree is mapped, and the tree is kept out of it.
        let mut log = Log::new(unsafe { core::slice::from_raw_parts_mut(start as _, LOG_ROOM) });
        for event in system_events(system, tees.iter().map(|tee| tee.name), flags) {
            event.log(&mut log);
        }
        cache::flush(Region::new(start, LOG_ROOM as u64));
        Some(Self {
            id,
            window: window.memory,
            log,
            uses_cryptography: vector::uses_cryptography(),
        })
    }

    pub fn place_of_log(&self) -> Region {
        let bytes = self.log.bytes();
        Region::new(bytes.as_ptr() as u64, bytes.len() as u64)
    }
}
