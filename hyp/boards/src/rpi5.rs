//! The Raspberry Pi 5, whose firmware starts TF-A.

use crate::{Board, GENERIC, GIB, range};
use lull_abi::{MIB, PAGE, Region, Uart};

const PERIPHERALS: u64 = 0x10_0000_0000;
const LEGACY: u64 = PERIPHERALS + 0x7c00_0000;
const ALWAYS_ON: u64 = PERIPHERALS + 0x7d00_0000;

/// The Raspberry Pi 5. Linux does not get the cores' local block, which holds the counter's controls.
pub const RPI5: Board = Board {
    name: "rpi5",
    compatible: "brcm,bcm2712",
    consoles: &[Uart::pl011(ALWAYS_ON + 0x1000)],
    ram_start: 0,
    usual_holes: &[Region::between(GIB - 8 * MIB, GIB)],
    load_address: 2 * MIB,
    // TF-A. Nothing else keeps Linux from it.
    hidden_memory: &[Region::new(0, 0x8_0000)],
    // The GPU's part of the first GiB holds the frame buffer.
    firmware_memory: &[Region::new(0, GIB)],
    firmware_calls: 0..0,
    linux_ranges: &[
        range("PCI, Ethernet, SD and other DMA masters", PERIPHERALS, 64 * MIB),
        range("timer, mailbox and others", LEGACY, 0x28_0000),
        range("display", LEGACY + 0x40_0000, 0x40_0000),
        range("older interrupt controller", LEGACY + 0xd0_0000, PAGE),
        range("UART, power, entropy and GPIO", ALWAYS_ON, 0x60_0000),
        range("PCI memory", 0x14_0000_0000, 48 * GIB),
    ],
    first_doorbell: 32,
    has_smmu: false,
    ..GENERIC
};
