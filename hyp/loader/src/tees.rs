//! Makes the protected copy of each TEE, from which the runtime loads it.

use crate::memory;
use crate::secrets::Secrets;
use lull_abi::{BootInfo, Kind, MAX_VMS, Measurements, Name, Region, VmId, layout};
use lull_arch::vector::uses_cryptography;
use lull_bundle::{Rank, Role, TeeEntry};
use lull_plan::{Io, Plan};
use zerocopy::IntoBytes;

/// [`Plan::tee_memory`] must be mapped. `flags` are those that `secrets` does not know of.
pub fn install(
    plan: &Plan,
    io: &Io,
    tees: &[TeeEntry],
    secrets: &Secrets,
    measurements: &Measurements,
    rank: Rank,
    flags: u32,
) {
    // The runtime scrubs private memory as it loads it. These may hold the last boot's data too.
    for region in plan.windows.iter().map(|window| window.memory).chain([plan.images]) {
        // SAFETY: the plan gave this memory to nothing else.
        unsafe { memory::erase(region) };
    }

    let mut names = [Name::default(); MAX_VMS];
    for (slot, name) in
        names.iter_mut().zip(["linux"].into_iter().chain(tees.iter().map(|tee| tee.name)))
    {
        *slot = Name::new(name).unwrap_or_default();
    }
    let vault = lull_bundle::vault_of(tees);
    let vault_key = vault.map(|id| secrets.tee_key(tees[id.index() - 1].name));
    let slots = VmId::tees().zip(tees).filter(|(_, tee)| tee.role == Role::PalSlot);
    let pal_slots = slots.map(|(id, _)| id).collect();
    let of_kind = |kind| {
        VmId::tees().zip(tees).filter(|(_, tee)| tee.kind == kind).map(|(id, _)| id).collect()
    };
    for ((id, tee), place) in VmId::tees().zip(tees).zip(&plan.tees) {
        let shared =
            plan.windows.iter().find(|window| window.service == id && tee.kind == Kind::Optee);
        let outgoing = plan.windows.iter().filter(|window| window.caller == id);
        let mut devices = io.devices_of(id).map(|device| device.info);
        let mut configurations = io.devices_of(id).map(|device| device.configuration_address);
        // Each PAL could read what the last one in its slot could.
        let unless_slot = |secret| if tee.role == Role::PalSlot { [0; _] } else { secret };
        let info = BootInfo {
            version: BootInfo::VERSION,
            flags: secrets.flags | flags,
            id: id.number(),
            memory_size: tee.memory,
            shared_memory: shared.map_or(Region::default(), |window| window.memory),
            callers: tee.callers,
            services: outgoing.map(|window| window.service).collect(),
            key: unless_slot(secrets.tee_key(tee.name)),
            seed: unless_slot(secrets.tee_seed(tee.name)),
            names,
            dma_memory: if io.has_dma(id) {
                layout::dma_memory(tee.memory)
            } else {
                Region::default()
            },
            devices: core::array::from_fn(|_| devices.next().unwrap_or_default()),
            configurations: core::array::from_fn(|_| configurations.next().unwrap_or(0)),
            vault: vault.map_or(0, VmId::number),
            pal_slots,
            optees: of_kind(Kind::Optee),
            linux_vms: of_kind(Kind::Linux),
            vault_link: unless_slot(
                vault_key.map_or([0; _], |key| lull_keys::vault_link(&key, tee.name)),
            ),
            measurements: measurements.clone(),
            instructions: if uses_cryptography() { BootInfo::CRYPTOGRAPHY } else { 0 },
            release_key: rank.serial.into(),
        };
        // SAFETY: the plan set a page aside for the one, and the image's length for the other.
        unsafe {
            memory::store(place.boot_info, info.as_bytes());
            if tee.first_with_its_kernel(&tees[..id.index() - 1]).is_none() {
                memory::store(place.image.start, tee.image);
            }
        }
    }
}
