//! What Lull must know of a board and cannot learn from the firmware's device tree.

#![no_std]
#![forbid(unsafe_code)]

mod generic;
mod hikey;
mod qemu_virt;
mod rock5b;
mod rpi4;
mod rpi5;

pub use generic::GENERIC;
pub use hikey::HIKEY;
pub use qemu_virt::QEMU_VIRT;
pub use rock5b::ROCK5B;
pub use rpi4::RPI4;
pub use rpi5::RPI5;

use lull_abi::{MIB, Region, Uart};

const GIB: u64 = 1024 * MIB;

/// Every board that has been reviewed. Any other machine is [`GENERIC`].
pub const BOARDS: &[&Board] = &[&QEMU_VIRT, &RPI4, &HIKEY, &RPI5, &ROCK5B];

/// The name by which the vault finds [`Board::counter_flash`] and [`Board::shelf_flash`] among its devices.
pub const COUNTER_FLASH: &str = "flash";

/// One board.
#[derive(Debug, Eq, PartialEq)]
pub struct Board {
    /// The name that `--board` takes.
    pub name: &'static str,
    /// An entry of the root node's `compatible` property, by which the loader knows the board.
    pub compatible: &'static str,
    /// The UARTs that hear of a failure before the tree has named a console. The first stands in
    /// if it names none.
    pub consoles: &'static [Uart],
    /// Where RAM starts. This and the next two let the host tool plan without booting.
    pub ram_start: u64,
    /// What the usual firmware leaves out of RAM.
    pub usual_holes: &'static [Region],
    /// Where the firmware puts the bundle.
    pub load_address: u64,
    /// Memory that no VM may reach, even if the tree calls it RAM.
    pub hidden_memory: &'static [Region],
    /// Memory that Linux's drivers share with the firmware, as far as the tree does not call it RAM.
    pub firmware_memory: &'static [Region],
    /// Flash that UEFI runs code from. A firmware that goes on at EL1 may read and execute it.
    pub firmware_code: &'static [Region],
    /// The numbers of the chip maker's 32-bit calls to the firmware that Linux may make. Their 64-bit
    /// forms count too.
    pub firmware_calls: core::ops::Range<u32>,
    /// The devices that a manifest can name. Those that it does not assign are Linux's.
    /// All that share a page or an interrupt with one of them must be listed too.
    pub devices: &'static [Device],
    /// The other registers that Linux may reach, beside the GIC's. They may take in `devices`.
    /// A node of the device tree that lies elsewhere is left out of Linux's tree.
    pub linux_ranges: &'static [Range],
    /// The first of [`MAX_LINUX_VMS`](lull_abi::MAX_LINUX_VMS) shared interrupts that no driver
    /// uses. EL2 raises one when an isolated Linux rings the main one.
    pub first_doorbell: u32,
    /// Whether it can have an SMMU, which is what lets a manifest assign PCI devices.
    pub has_smmu: bool,
    /// Whether its cores have the AES and SHA instructions. An emulator's may where they do not.
    pub has_cryptography: bool,
    /// Where the loader finds the secret from which keys are derived.
    pub device_secret: SecretSource,
    /// The two sectors of flash that hold the counters. The loader uses them, then the vault.
    pub counter_flash: Option<Region>,
    /// Two more, for the vault's shelf. A board has both pairs or neither.
    pub shelf_flash: Option<Region>,
    /// Broadcom's power manager, with which Lull resets a board whose firmware has no PSCI.
    pub power_manager: Option<u64>,
}

impl Board {
    /// Whether somebody has gone through its registers, and listed those that Linux may have.
    pub fn is_reviewed(&self) -> bool {
        !self.compatible.is_empty()
    }
}

/// A device that can be assigned or watched.
#[derive(Debug, Eq, PartialEq)]
pub struct Device {
    /// Its name in a manifest.
    pub name: &'static str,
    /// Its registers.
    pub registers: Region,
    /// Its interrupt, as a GIC interrupt ID. It must be level-triggered.
    pub interrupt: u32,
    /// The rate of its clocks, for an isolated Linux, which cannot reach the clock controller.
    pub clock_hz: u32,
    /// Whether it reads and writes memory by itself, with no IOMMU in its way.
    pub is_dma_master: bool,
}

impl Device {
    const fn clocked(self, clock_hz: u32) -> Self {
        Self { clock_hz, ..self }
    }

    const fn dma_master(self) -> Self {
        Self { is_dma_master: true, ..self }
    }
}

const fn device(name: &'static str, start: u64, size: u64, interrupt: u32) -> Device {
    Device {
        name,
        registers: Region::new(start, size),
        interrupt,
        clock_hz: 0,
        is_dma_master: false,
    }
}

/// Registers that are Linux's.
#[derive(Debug, Eq, PartialEq)]
pub struct Range {
    /// What to call them in the memory map.
    pub name: &'static str,
    /// The registers, in whole pages.
    pub registers: Region,
}

const fn range(name: &'static str, start: u64, size: u64) -> Range {
    Range { name, registers: Region::new(start, size) }
}

/// A store that Linux cannot reach.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum SecretSource {
    /// The board has none, and its keys are development keys.
    None,
    /// The file `opt/lull/device-secret` of QEMU's fw_cfg device at this address.
    FwCfg(u64),
    /// The private key in a Raspberry Pi's OTP, from the firmware's mailbox at this address.
    PiMailbox(u64),
}

/// The kernel parameters that turn off MTE, SME, GCS and MPAM, which the runtime traps.
pub const TRAPPED_EXTENSIONS: [&str; 4] =
    ["arm64.nomte", "arm64.nosme", "arm64.nogcs", "arm64.nompam"];

/// The word on Linux's command line that has init mount the disk of QEMU's state folder, or stop.
pub const STATE_DISK_ARGUMENT: &str = "state.disk=lull-state";
