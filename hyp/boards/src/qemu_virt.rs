//! QEMU's `virt` machine.

use crate::{Board, GIB, SecretSource, device, range};
use lull_abi::{MIB, PAGE, Region, Uart};

const UART: u64 = 0x0900_0000;
const BUS_CLOCK: u32 = 24_000_000;
const FLASH_END: u64 = 128 * MIB;
const FLASH_SECTOR: u64 = MIB / 4;

/// QEMU's `virt` machine. Linux does not get fw_cfg, virtio-mmio, the flash, the SMMU or the ITS.
pub const QEMU_VIRT: Board = Board {
    name: "qemu-virt",
    compatible: "linux,dummy-virt",
    consoles: &[Uart::pl011(UART)],
    ram_start: GIB,
    usual_holes: &[],
    load_address: GIB + 2 * MIB,
    hidden_memory: &[],
    firmware_memory: &[],
    // EDK2 changes live page tables with a function in the first bank.
    firmware_code: &[Region::new(0, FLASH_END / 2)],
    firmware_calls: 0..0,
    devices: &[
        device("uart0", UART, PAGE, 33).clocked(BUS_CLOCK),
        device("rtc", 0x0901_0000, PAGE, 34).clocked(BUS_CLOCK),
        device("gpio", 0x0903_0000, PAGE, 39).clocked(BUS_CLOCK),
        device("uart1", 0x0904_0000, PAGE, 40).clocked(BUS_CLOCK),
    ],
    linux_ranges: &[
        range("PCI 32-bit memory and I/O", 0x1000_0000, 0x2f00_0000),
        range("PCI configuration", 256 * GIB + 256 * MIB, 256 * MIB),
        range("PCI 64-bit memory", 512 * GIB, 512 * GIB),
    ],
    first_doorbell: 248,
    has_smmu: true,
    has_cryptography: true,
    device_secret: SecretSource::FwCfg(0x0902_0000),
    // Firmware runs from the first bank, and keeps its variables at the start of the second.
    counter_flash: Some(Region::new(FLASH_END - 2 * FLASH_SECTOR, 2 * FLASH_SECTOR)),
    shelf_flash: Some(Region::new(FLASH_END - 4 * FLASH_SECTOR, 2 * FLASH_SECTOR)),
    power_manager: None,
};
