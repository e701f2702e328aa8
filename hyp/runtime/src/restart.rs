//! Scrubs a TEE and loads it from its protected copy: at boot, and at each restart.

use crate::vm::{self, TEES};
use crate::{dma, isolated, native, optee, system};
use core::arch::asm;
use lull_abi::{Kind, Region, Status, VmId};
use lull_arch::cache;
use lull_handoff::{Piece, Vm};
use lull_policy::tees::RestartStep;

/// Stops every TEE and erases all that it holds, as the machine resets or powers off.
pub fn erase_all() {
    TEES.lock().stop_all();
    for id in VmId::tees() {
        dma::block(id);
    }
    // A TEE may be running on another core, which EL2 cannot interrupt. It must neither compute
    // with half-erased secrets nor write them back, so it first loses all of its memory.
    erase(system().vms.iter().map(|vm| vm.stage2_root));
    invalidate_guest_tlbs();
    erase(system().tee_memory.iter().copied());
    VmId::tees().for_each(|id| reset_cpus(id, 0));
}

fn erase(regions: impl Iterator<Item = Region>) {
    for region in regions.filter(|region| region.size > 0) {
        // SAFETY: EL2 maps these for writing, and they hold no Rust values.
        unsafe { (region.start as *mut u8).write_bytes(0, region.size as usize) };
        cache::flush(region);
    }
}

/// A reset need not come through PSCI, so this also erases whatever the last boot left.
pub fn load_all() {
    for id in VmId::tees() {
        let vm = &system().vms[id.index()];
        let Ok(kind) = Kind::try_from(vm.kind) else { continue };
        TEES.lock().add(id, kind, vm.callers, vm.memory.size);
        if kind == Kind::Native && vm.watchdog_ms > 0 {
            TEES.lock().make_watcher(id);
        }
        while step(id) == Status::Preempted {}
    }
}

/// Does a bounded part of restarting `id`.
pub fn step(id: VmId) -> Status {
    let begun = TEES.lock().begin_restart_step(id);
    let step = match begun {
        Ok(step) => step,
        Err(status) => {
            // Its own cores leave only when they are told to look.
            isolated::find(id).inspect(|vm| vm.wake_all());
            return status;
        }
    };
    // No device may write into memory that has been scrubbed.
    if matches!(step, RestartStep::Reload(Region { start: 0, .. })) && !dma::block(id) {
        return TEES.lock().abandon_restart(id);
    }
    match step {
        RestartStep::Reload(part) => reload(&system().vms[id.index()], part),
        RestartStep::ResetCpus { generation } => reset_cpus(id, generation),
    }
    TEES.lock().end_restart_step(id, step)
}

/// `part` is a range of offsets within the TEE's memory.
fn reload(vm: &Vm, part: Region) {
    let target = Region::new(vm.memory.start + part.start, part.size);
    // SAFETY: EL2 maps the memory, which holds no Rust values, and `part` is whole steps within it.
    unsafe { cache::zero(target) };
    for Piece { copy, offset } in vm.pieces {
        let common = Region::between(offset.max(part.start), (offset + copy.size).min(part.end()));
        if common.size > 0 {
            let (from, to) = (copy.start + common.start - offset, vm.memory.start + common.start);
            // SAFETY: as above; and `common` lies within the copy, which is mapped elsewhere.
            unsafe {
                (to as *mut u8).copy_from_nonoverlapping(from as *const u8, common.size as usize)
            };
        }
    }
    // The TEE starts with its caches off, and its old secrets must leave DRAM too.
    cache::flush(target);
}

fn reset_cpus(id: VmId, generation: u64) {
    native::reset(id, generation);
    optee::reset(id, generation);
    isolated::find(id).inspect(|vm| vm.reset());
    invalidate_guest_tlbs();
    cache::invalidate_instructions();
    if generation > 1 {
        vm::note(id, format_args!("restarted as generation {generation}"));
    }
}

/// Naming one VMID would mean loading its stage 2. This is rare, so it takes them all.
fn invalidate_guest_tlbs() {
    // SAFETY: dropping TLB entries is always harmless.
    unsafe { asm!("tlbi alle1is", "dsb ish", options(nostack, preserves_flags)) };
}
