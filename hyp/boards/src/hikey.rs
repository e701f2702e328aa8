//! The HiKey, with HiSilicon's Kirin 620.

use crate::{Board, GIB, SecretSource, device, range};
use lull_abi::{MIB, PAGE, Region, Uart};

const MCU_FIRMWARE: Region = Region::new(0x05e0_0000, MIB);
const REBOOT_MODE: Region = Region::new(0x05f0_1000, PAGE);
const MAILBOX: Region = Region::new(0x06df_f000, PAGE);
const MCU_HEADER: Region = Region::new(0x0740_f000, PAGE);
const CRASH_LOG: Region = Region::new(0x21f0_0000, MIB);
const SECURE_MEMORY: Region = Region::between(0x3e00_0000, GIB);

/// The HiKey. Linux does not get the debug and trace blocks, the cores' controller, the memory
/// controller, or the SRAM that holds EL3's warm-boot code.
pub const HIKEY: Board = Board {
    name: "hikey",
    compatible: "hisilicon,hi6220",
    consoles: &[Uart::pl011(0xf711_3000), Uart::pl011(0xf801_5000)],
    ram_start: 0,
    usual_holes: &[MCU_FIRMWARE, REBOOT_MODE, MAILBOX, MCU_HEADER, CRASH_LOG, SECURE_MEMORY],
    load_address: 128 * MIB,
    hidden_memory: &[MCU_FIRMWARE, MCU_HEADER, SECURE_MEMORY],
    firmware_memory: &[REBOOT_MODE, MAILBOX, CRASH_LOG],
    firmware_code: &[],
    firmware_calls: 0..0,
    devices: &[
        device("uart1", 0xf711_1000, PAGE, 69).clocked(150_000_000),
        device("uart2", 0xf711_2000, PAGE, 70).clocked(19_200_000),
        device("sdio", 0xf723_f000, PAGE, 106).dma_master(),
        device("rtc1", 0xf800_4000, PAGE, 40),
        device("gpio2", 0xf801_3000, PAGE, 86),
    ],
    linux_ranges: &[
        range("GPU", 0xf408_0000, 0x4_0000),
        range("display", 0xf410_0000, 0x8000),
        range("media clocks", 0xf441_0000, PAGE),
        range("media bus", 0xf452_0000, 0x4000),
        range("pins", 0xf701_0000, PAGE),
        range("GPIO, clocks and thermal sensor", 0xf702_0000, 0x1_3000),
        range("I2C, SPI, UARTs and I2S", 0xf710_0000, 0x2_0000),
        range("eMMC, SD and SDIO", 0xf723_d000, 0x3000),
        range("USB", 0xf72c_0000, 0x4_0000),
        range("DMA", 0xf737_0000, PAGE),
        range("mailbox", 0xf751_0000, PAGE),
        range("always-on clocks", 0xf780_0000, 0x2000),
        range("always-on peripherals", 0xf800_0000, 0x1_6000),
    ],
    first_doorbell: 136,
    has_smmu: false,
    has_cryptography: true,
    device_secret: SecretSource::None,
    counter_flash: None,
    shelf_flash: None,
    power_manager: None,
};
