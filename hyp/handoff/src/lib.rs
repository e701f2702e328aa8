//! What the loader leaves for the runtime: one flat table, and an address space.
//!
//! Both come from one bundle, so this is no stored format and may change freely.

#![no_std]
#![forbid(unsafe_code)]

mod io;

pub use io::{Loan, MAX_STREAMS, MAX_WATCHES, Smmu, Stream, Watch, Watched};

use lull_abi::{
    BLOCK, MAX_CORES, MAX_DEVICES, MAX_LINUX_VMS, MAX_OPTEES, MAX_TEE_DEVICES, MAX_VMS, PAGE,
    Region, Uart, VmSet,
};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// Where the runtime is linked: above every physical address, which EL2 maps to itself.
pub const RUNTIME: u64 = 1 << 47;
/// Where the runtime finds the [`System`], read-only.
pub const SYSTEM: u64 = RUNTIME + BLOCK;
/// Where the stacks start. Core n's ends at `STACKS + (n + 1) * STACK_STRIDE`.
pub const STACKS: u64 = RUNTIME + 2 * BLOCK;
/// A stack and the unmapped page under it.
pub const STACK_STRIDE: u64 = 4 * PAGE;

/// The start of the runtime's image. Offsets are page-aligned.
#[derive(FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct RuntimeHeader {
    /// A branch to the entry point of every core.
    pub code: u64,
    /// `TTBR0_EL2`, filled in by the loader. Cores read it with their MMU off.
    pub page_table: u64,
    /// Where the code ends.
    pub text_end: u64,
    /// Where the constants end.
    pub rodata_end: u64,
    /// Where the variables end.
    pub end: u64,
}

/// All that the runtime knows about the machine and its VMs.
#[derive(Clone, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct System {
    /// The physical address of the runtime's image, where firmware starts cores.
    pub entry: u64,
    /// The UART for a last message.
    pub console: Uart,
    /// Broadcom's power manager, if Lull stands in for PSCI firmware; otherwise 0.
    pub power_manager: u64,
    /// 1 if this boot is an update's trial, so that a panic must reset the machine.
    pub is_trial: u64,
    /// The first of the chip maker's calls that Linux may make to the firmware, and the one past the last.
    pub firmware_calls: [u32; 2],
    /// The extensions that Linux has and TEEs do not.
    pub extensions: Extensions,
    /// The index of the core that starts Linux.
    pub boot_core: u64,
    /// Where EL1 starts: Linux's entry point, or the loader's way back into UEFI.
    pub linux_entry: u64,
    /// What it finds in x0, which for Linux is its device tree.
    pub linux_argument: u64,
    /// The TEEs' memory, windows, copies and keys, then empty regions. EL2 maps them for writing.
    pub tee_memory: [Region; 64],
    /// The interrupt controller.
    pub gic: Gic,
    /// How many of `mpidrs` are in use.
    pub core_count: u64,
    /// Each core's affinity fields, by index.
    pub mpidrs: [u64; MAX_CORES],
    /// The VMs by number. Linux's has only a `vttbr`.
    pub vms: [Vm; MAX_VMS],
    /// The OP-TEE that SMC reaches, and the one that HVC does; `u64::MAX` for none.
    pub optees: [u64; MAX_OPTEES],
    /// What the loader printed, padded with NULs.
    pub boot_log: [u8; 2048],
    /// The registers whose writes trap.
    pub watched: Watched,
    /// What confines DMA.
    pub smmu: Smmu,
    /// The interrupts that Linux may pass on to each VM, then zeros.
    pub interrupts: [[u32; MAX_TEE_DEVICES]; MAX_VMS],
    /// The TEEs that are an isolated Linux, then zeros.
    pub linux_vms: [LinuxVm; MAX_LINUX_VMS],
    /// The devices that TEEs borrow, then zeros.
    pub loans: [Loan; MAX_DEVICES],
}

impl System {
    /// Each core's affinity fields, by index.
    pub fn cores(&self) -> &[u64] {
        &self.mpidrs[..self.core_count as usize]
    }
}

/// The bits that open newer extensions to EL1. While they are clear, those have no effect and their
/// registers are trapped. So Linux's values stay in them during a TEE's turn.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Extensions {
    /// For `HCRX_EL2`.
    pub enables: u64,
    /// For `HFGRTR_EL2` and `HFGWTR_EL2`.
    pub registers: u64,
}

/// The parts of the GIC that the watchdog and an isolated Linux need.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Gic {
    /// GICv2's CPU interface, or 0 on a GICv3.
    pub cpu_interface: u64,
    /// For each core, the page that controls its private interrupts:
    /// the distributor on a GICv2, the redistributor's SGI frame on a GICv3.
    pub private_interrupts: [u64; MAX_CORES],
    /// The interrupt ID of EL2's timer.
    pub timer_interrupt: u64,
    /// The interrupt ID of the virtual timer.
    pub virtual_timer_interrupt: u64,
    /// The distributor.
    pub distributor: Region,
}

/// One VM.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Vm {
    /// A [`lull_abi::Kind`], or 0 where there is no TEE.
    pub kind: u32,
    /// How long it may keep an interrupt waiting. Of native TEEs, only a watcher has a time.
    pub watchdog_ms: u32,
    /// 1 if it borrows devices.
    pub borrows: u64,
    /// Its stage-2 table and VMID.
    pub vttbr: u64,
    /// The root of that table, which EL2 maps for writing, to revoke a TEE's memory at a reset.
    pub stage2_root: Region,
    /// Who may call it.
    pub callers: VmSet,
    /// Its private memory.
    pub memory: Region,
    /// What it is loaded from, then empty pieces.
    pub pieces: [Piece; 4],
}

/// A part of a VM's image.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Piece {
    /// Its protected copy.
    pub copy: Region,
    /// Where it goes in the VM's memory.
    pub offset: u64,
}

/// What an isolated Linux has beyond a [`Vm`].
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct LinuxVm {
    /// Its VM's number.
    pub id: u64,
    /// Its kernel's entry point.
    pub entry: u64,
    /// The physical addresses of the two seeds in its loaded tree; zeros if it has none.
    pub seeds: [u64; 2],
    /// The interrupt by which it rings the main Linux.
    pub doorbell: u32,
    /// The cores that are its alone: bit n is core n. Its vCPUs run on them in order.
    pub cores: u32,
}
