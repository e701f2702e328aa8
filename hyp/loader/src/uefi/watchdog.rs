//! Intel's 6300ESB, the watchdog that QEMU offers. UEFI's own stops with its timer interrupt.

use super::{Firmware, pci};
use r_efi::protocols::pci_io::{self, WIDTH_UINT8, WIDTH_UINT16, WIDTH_UINT32};

const VENDOR_AND_DEVICE: u32 = 0x25ab_8086;

// In configuration space.
const CONFIGURATION: u32 = 0x60;
const RESETS_WITHOUT_INTERRUPT: u32 = 0b11;
const LOCK: u32 = 0x68;
const ENABLED: u32 = 1 << 1;

// Behind its BAR. Each write needs the two keys first.
const PRELOADS: [u64; 2] = [0, 4];
const RELOAD: u64 = 0xc;
const KEYS: [u32; 2] = [0x80, 0x86];
const RESTART: u32 = 1 << 8;
/// It counts the two preloads down in turn, at about 1 kHz.
const PRELOAD_FOR_A_SECOND: u32 = 512;

/// Has it reset the machine in `seconds`, if there is one. Linux's driver takes it over.
pub(super) fn start(firmware: Firmware, seconds: u32) {
    for handle in pci::functions(firmware) {
        let Ok(io) = firmware.protocol::<pci_io::Protocol>(handle, pci_io::PROTOCOL_GUID) else {
            continue;
        };
        // SAFETY: UEFI has just returned this protocol.
        let (access, mut id) = (unsafe { &*io }, 0_u32);
        (access.pci.read)(io, WIDTH_UINT32, 0, 1, (&raw mut id).cast());
        if id != VENDOR_AND_DEVICE {
            continue;
        }
        let (enable, memory) = (pci_io::ATTRIBUTE_OPERATION_ENABLE, pci_io::ATTRIBUTE_MEMORY);
        (access.attributes)(io, enable, memory, core::ptr::null_mut());
        let configure = |width, offset, mut value: u32| {
            (access.pci.write)(io, width, offset, 1, (&raw mut value).cast());
        };
        let write = |width, offset, value: u32| {
            let keys = KEYS.map(|key| (WIDTH_UINT16, RELOAD, key));
            for (width, offset, mut value) in keys.into_iter().chain([(width, offset, value)]) {
                (access.mem.write)(io, width, 0, offset, 1, (&raw mut value).cast());
            }
        };
        configure(WIDTH_UINT16, CONFIGURATION, RESETS_WITHOUT_INTERRUPT);
        for preload in PRELOADS {
            write(WIDTH_UINT32, preload, seconds.saturating_mul(PRELOAD_FOR_A_SECOND));
        }
        write(WIDTH_UINT16, RELOAD, RESTART);
        configure(WIDTH_UINT8, LOCK, ENABLED);
    }
}
