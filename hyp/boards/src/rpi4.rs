//! The Raspberry Pi 4, with its peripherals below 4 GiB, where its firmware puts them by default.

use crate::{Board, GIB, SecretSource, device, range};
use lull_abi::{MIB, PAGE, Region, Uart};

const PERIPHERALS: u64 = 0xfc00_0000;
/// The block that holds the GIC and the counter's controls.
const ARM_LOCAL: u64 = 0xff80_0000;
/// The registers through which the device secret could be read without asking the firmware.
const OTP: Region = Region::new(0xfe20_f000, PAGE);
const UART_CLOCK: u32 = 48_000_000;

/// The Raspberry Pi 4. Of the cores' local block, Linux gets only the GIC. It does not get the OTP.
pub const RPI4: Board = Board {
    name: "rpi4",
    compatible: "brcm,bcm2711",
    consoles: &[Uart::ns8250(0xfe21_5040, 2), Uart::pl011(0xfe20_1000)],
    ram_start: 0,
    usual_holes: &[Region::between(GIB - 76 * MIB, GIB), Region::between(PERIPHERALS, 4 * GIB)],
    load_address: 2 * MIB,
    // The firmware's stub with its spin table, or TF-A. Nothing else keeps Linux from either.
    hidden_memory: &[Region::new(0, 0x8_0000)],
    // The GPU's part of the first GiB holds the frame buffer and the bootloader's settings.
    firmware_memory: &[Region::new(0, GIB)],
    firmware_code: &[],
    firmware_calls: 0..0,
    devices: &[
        device("gpio", 0xfe20_0000, PAGE, 145),
        device("uart0", 0xfe20_1000, 0x200, 153).clocked(UART_CLOCK),
        device("uart2", 0xfe20_1400, 0x200, 153).clocked(UART_CLOCK),
        device("uart3", 0xfe20_1600, 0x200, 153).clocked(UART_CLOCK),
        device("uart4", 0xfe20_1800, 0x200, 153).clocked(UART_CLOCK),
        device("uart5", 0xfe20_1a00, 0x200, 153).clocked(UART_CLOCK),
        device("sdio", 0xfe30_0000, 0x100, 158).clocked(250_000_000),
        device("emmc2", 0xfe34_0000, 0x100, 158).dma_master(),
    ],
    linux_ranges: &[
        range("peripherals", PERIPHERALS, OTP.start - PERIPHERALS),
        range("peripherals", OTP.end(), ARM_LOCAL - OTP.end()),
        range("PCI memory", 24 * GIB, GIB),
    ],
    // The mailboxes of the local block, which no VM can reach.
    first_doorbell: 32,
    has_smmu: false,
    has_cryptography: false,
    device_secret: SecretSource::PiMailbox(0xfe00_b880),
    counter_flash: None,
    shelf_flash: None,
    power_manager: Some(0xfe10_0000),
};
