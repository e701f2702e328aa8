//! Broadcom's power manager, which resets a Raspberry Pi whose firmware has no PSCI.

use crate::{dsb, halt};

const RESET_CONTROL: u64 = 0x1c;
const RESET_STATUS: u64 = 0x20;
const WATCHDOG: u64 = 0x24;
const PASSWORD: u32 = 0x5a00_0000;
const RESET_KIND: u32 = 0b11 << 4;
const FULL_RESET: u32 = 0b10 << 4;
/// The firmware halts when it is asked to boot from partition 63, whose bits are spread out so.
const HALT_PARTITION: u32 = 0x555;
const TICKS_UNTIL_RESET: u32 = 10;

/// Resets the machine. With `stays_off`, the firmware does not start it again.
///
/// # Safety
///
/// The power manager must be mapped at `base`.
pub unsafe fn reset(base: u64, stays_off: bool) -> ! {
    let update = |offset: u64, change: fn(u32) -> u32| {
        let register = (base + offset) as *mut u32;
        // SAFETY: the caller's promise. These registers only lead to a reset.
        unsafe { register.write_volatile(PASSWORD | change(register.read_volatile())) };
        dsb();
    };
    if stays_off {
        update(RESET_STATUS, |status| status | HALT_PARTITION);
    }
    update(WATCHDOG, |_| TICKS_UNTIL_RESET);
    update(RESET_CONTROL, |control| control & !RESET_KIND | FULL_RESET);
    halt()
}
