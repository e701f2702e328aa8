//! Radxa's ROCK 5B, with Rockchip's RK3588, under TF-A.

use crate::{Board, GENERIC, GIB, range};
use lull_abi::{MIB, PAGE, Region, Uart};

const REGISTERS: u64 = 0xf000_0000;
const TF_A: Region = Region::new(0, MIB);
/// The call that has TF-A read a message of SCMI's. It runs the clocks of the cores and the SD card.
const SCMI: u32 = 0x8200_0010;

/// The ROCK 5B. Linux does not get the debug port, the memory controllers, the firewalls and their
/// settings, the secure cryptography and timers, the SMMUs, the ITSs, or the SRAM from which TF-A
/// starts a core.
pub const ROCK5B: Board = Board {
    name: "rock5b",
    compatible: "radxa,rock-5b",
    consoles: &[Uart::ns8250(0xfeb5_0000, 2)],
    ram_start: 0,
    usual_holes: &[Region::new(0, 2 * MIB), Region::between(REGISTERS, 4 * GIB)],
    load_address: 32 * MIB,
    hidden_memory: &[TF_A],
    firmware_memory: &[],
    firmware_calls: SCMI..SCMI + 1,
    linux_ranges: &[
        range("SCMI's messages", 0x10_f000, PAGE),
        range("PCI 32-bit memory", REGISTERS, 80 * MIB),
        range("GPU and USB", 0xfb00_0000, 25 * MIB),
        range("USB", 0xfcd0_0000, 4 * MIB),
        range("general settings, pins and SRAM", 0xfd58_8000, 0x17_8000),
        range("clocks", 0xfd7c_0000, 0x5_c000),
        range("always-on peripherals", 0xfd88_0000, 0x4_0000),
        range("power domains", 0xfd8d_8000, PAGE),
        range("NPU, video, display and bus priorities", 0xfda0_0000, 6 * MIB),
        range("memory counters", 0xfe06_0000, 0x1_0000),
        range("PCI, Ethernet, SATA, flash and SD", 0xfe15_0000, 0x23_0000),
        range("audio", 0xfe47_0000, 0x19_0000),
        range("DMA, timers, UARTs, I2C, SPI, GPIO and OTP", 0xfea1_0000, 0x2c_0000),
        range("DMA", 0xfed1_0000, 0x2_0000),
        range("PHYs", 0xfed6_0000, 0x14_0000),
        range("SRAM", 0xff00_1000, 0xe_f000),
        range("PCI 64-bit memory and configuration", 36 * GIB, 5 * GIB + 20 * MIB),
    ],
    first_doorbell: 32,
    has_smmu: false,
    ..GENERIC
};
