//! QEMU's `edu` device, and the PCI bus of `virt`.

use super::DRIVER;
use lull_system_tests::monitor::Monitor;
use lull_system_tests::wait_until;

pub const EDU_IDS: u64 = 0x11e8_1234;
pub const EDU_VERSION: u64 = 0x0100_00ed;

pub const COMMAND: u64 = 0x04;
pub const BAR: u64 = 0x10;
pub const BUS_NUMBERS: u64 = 0x18;
pub const WINDOW: u64 = 0x20;
pub const MEMORY_AND_DMA: u64 = 0b110;

pub const LINUX_BAR: u64 = 0x3000_0000;
pub const BRIDGED_BAR: u64 = 0x3100_0000;

pub const DEVICE_BUFFER: u64 = 0x4_0000;
pub const SOURCE: u64 = 0x80;
pub const TARGET: u64 = 0x88;
pub const COUNT: u64 = 0x90;
pub const CONTROL: u64 = 0x98;
pub const BUSY: u64 = 1;
pub const TO_MEMORY: u64 = 2;

/// Where Lull puts the first BAR of a TEE's: past those of a firmware that goes on running.
pub fn first_tee_bar(linux: &Monitor) -> u64 {
    if linux.options.efi { 0x2000_0000 } else { 0x1000_0000 }
}

/// The configuration space of function 0 in a slot.
pub const fn config(bus: u64, slot: u64) -> u64 {
    0x40_1000_0000 + (bus << 20) + (slot << 15)
}

/// An `edu`, and who drives it.
#[derive(Clone, Copy)]
pub enum Edu {
    Linux { bar: u64 },
    Tee,
}

impl Edu {
    /// Has Linux switch on the one at `config`.
    pub fn enable(linux: &mut Monitor, config: u64, bar: u64) -> Self {
        linux.write32(config + BAR, bar);
        linux.write32(config + COMMAND, MEMORY_AND_DMA);
        assert_eq!(linux.read32(bar), EDU_VERSION);
        Self::Linux { bar }
    }

    /// Has Linux switch on the bridge in slot 4, and the one behind it on `bus`.
    pub fn enable_behind_bridge(linux: &mut Monitor, bus: u64) -> Self {
        linux.write32(config(0, 4) + WINDOW, BRIDGED_BAR | BRIDGED_BAR >> 16);
        linux.write32(config(0, 4) + COMMAND, MEMORY_AND_DMA);
        Self::enable(linux, config(bus, 0), BRIDGED_BAR)
    }

    /// Has it read 8 bytes of memory into its own buffer.
    pub fn fetch(self, linux: &mut Monitor, address: u64) {
        self.transfer(linux, [address, DEVICE_BUFFER, BUSY]);
    }

    /// Has it write those to memory.
    pub fn store(self, linux: &mut Monitor, address: u64) {
        self.transfer(linux, [DEVICE_BUFFER, address, BUSY | TO_MEMORY]);
    }

    fn transfer(self, linux: &mut Monitor, [source, target, control]: [u64; 3]) {
        for (offset, value) in [(SOURCE, source), (TARGET, target), (COUNT, 8), (CONTROL, control)]
        {
            match self {
                Self::Linux { bar } => linux.write32(bar + offset, value),
                Self::Tee => {
                    assert_eq!(
                        linux.call(DRIVER, &format!("write pci:03.0 {offset:x} {value:x}")),
                        ""
                    );
                }
            }
        }
        wait_until("the DMA to end", || match self {
            Self::Linux { bar } => linux.read32(bar + CONTROL) & BUSY == 0,
            Self::Tee => {
                let control = linux.call(DRIVER, &format!("read pci:03.0 {CONTROL:x}"));
                ["0x0", "0x2"].contains(&control.as_str())
            }
        });
    }
}
