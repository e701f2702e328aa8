//! Waits in a slot for a PAL, has the vault note its digest, and gives way to it.
//!
//! Nothing but the measured image may be left of what Linux has sent. So this uses no heap: it
//! knows every byte that it has written.

#![no_std]
#![no_main]

use core::arch::{asm, global_asm};
use core::{ptr, slice};
use lull_abi::{BootInfo, Function, PAGE, Region, Status, VmId, layout, pal};
use lull_arch::{cache, smccc, vector};
use lull_paging::registers::SCTLR_EL1_OFF;
use lull_ring::digest::{SHA256, digest};

global_asm!(include_str!("give_way.S"), MEMORY = const layout::MEMORY, SCTLR_OFF = const SCTLR_EL1_OFF);

unsafe extern "C" {
    static lull_image_end: u8;
    static last_steps: u8;
    static last_steps_end: u8;
}

#[unsafe(no_mangle)]
extern "C" fn lull_tee_main() -> ! {
    // SAFETY: the loader maps a `BootInfo` there, which never changes.
    let info = unsafe { &*(layout::BOOT_INFO as *const BootInfo) };
    let vault = VmId::new(info.vault).expect("a system with slots has a vault");
    let from_linux = layout::window_from(VmId::LINUX);
    // A restart leaves these alone, and they hold the last PAL's messages and unsealed secrets.
    for window in info.services.iter().map(layout::window_to).chain([from_linux]) {
        let window = Region::new(window, layout::WINDOW_SIZE);
        // SAFETY: the SDK has mapped the windows, and no reference points into them.
        unsafe { cache::zero(window) };
        // The next PAL starts with its MMU off, and so reads what is in DRAM.
        cache::flush(window);
    }

    // The page that is left out has the start of the SDK's heap.
    let mut image = Region::new(&raw const lull_image_end as u64 + PAGE, 0);
    assert!(image.start + PAGE <= layout::MEMORY + pal::RESERVE);
    let mut error = 0;
    loop {
        // SAFETY: only the windows change while this waits.
        let [_, _, length] = unsafe { smccc::hvc([Function::Reply as u64, 0, error.into()]) };
        error = match length {
            0 if image.size > 0 && register(image, vault) => start(image, info.memory_size),
            0 if image.size > 0 => pal::NOT_REGISTERED,
            1.. if image.size + length <= info.memory_size - pal::RESERVE => {
                // SAFETY: the hypervisor keeps `length` within the window, and the target is unused.
                unsafe {
                    vector::copy(from_linux as *const u8, image.end() as *mut u8, length as usize)
                };
                image.size += length;
                0
            }
            _ => pal::BAD_SIZE,
        };
    }
}

/// Hashes this slot's own copy, which Linux cannot change.
fn register(image: Region, vault: VmId) -> bool {
    // SAFETY: these bytes have been written, and nothing writes them meanwhile.
    let digest = digest(&SHA256, unsafe {
        slice::from_raw_parts(image.start as *const u8, image.size as usize)
    });
    // SAFETY: the window is mapped. Linux may put anything there: it only says whom to charge.
    let user = unsafe { (layout::window_from(VmId::LINUX) as *const u32).read_volatile() };
    let request = lull_sdk::vault::registration(digest.as_ref().try_into().expect("SHA-256"), user);
    // SAFETY: the window is mapped, and only the windows change during the call.
    let [status, _, error] = unsafe {
        (layout::window_to(vault) as *mut [u8; 38]).write_volatile(request);
        smccc::hvc([Function::CallService as u64, vault.number(), request.len() as u64])
    };
    status == Status::Done as u64 && error == 0
}

/// Leaves the slot as a restart would have, had the image been its own.
fn start(image: Region, memory_size: u64) -> ! {
    let code = Region::between(&raw const last_steps as u64, &raw const last_steps_end as u64);
    let copy = Region::new(layout::MEMORY + memory_size - code.size, code.size);
    // SAFETY: the end of memory is unused, and lies beyond the image in both of its places.
    unsafe {
        ptr::copy_nonoverlapping(code.start as *const u8, copy.start as *mut u8, code.size as usize)
    };
    cache::flush(copy);
    cache::invalidate_instructions();
    // SAFETY: it never returns, and needs nothing of this program once it runs at `copy`.
    unsafe {
        asm!(
            "b give_way",
            in("x0") image.start, in("x1") image.end(), in("x2") copy.start, in("x3") lull_sdk::generation(),
            options(noreturn),
        )
    }
}
