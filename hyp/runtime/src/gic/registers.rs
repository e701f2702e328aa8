//! The GIC's memory-mapped registers that EL2 uses.

#![expect(non_snake_case, reason = "these are Arm's names")]

use tock_registers::registers::{ReadOnly, ReadWrite, WriteOnly};
use tock_registers::{register_bitfields, register_structs};

register_structs! {
    /// The distributor. A redistributor's frame for SGIs has its first registers too.
    pub Distributor {
        (0x0000 => _before_groups),
        (0x0080 => pub IGROUPR: [WriteOnly<u32>; 32]),
        (0x0100 => pub ISENABLER: [WriteOnly<u32>; 32]),
        (0x0180 => pub ICENABLER: [WriteOnly<u32>; 32]),
        (0x0200 => pub ISPENDR: [ReadWrite<u32>; 32]),
        (0x0280 => _before_priorities),
        (0x0400 => pub IPRIORITYR: [ReadWrite<u8>; 1024]),
        (0x0800 => pub ITARGETSR: [ReadWrite<u8>; 1024]),
        (0x0c00 => _before_sgis),
        (0x0f00 => pub SGIR: WriteOnly<u32, SGIR::Register>),
        (0x0f04 => _rest),
        (0x1000 => @END),
    },
    /// A GICv2's CPU interface.
    pub CpuInterface {
        (0x00 => pub CTLR: ReadWrite<u32, CTLR::Register>),
        (0x04 => pub PMR: ReadWrite<u32>),
        (0x08 => _binary_point),
        (0x0c => pub IAR: ReadOnly<u32>),
        (0x10 => pub EOIR: WriteOnly<u32>),
        (0x14 => _running_priority),
        (0x18 => pub HPPIR: ReadOnly<u32>),
        (0x1c => @END),
    }
}

/// Where a GICv3's distributor has these. A GICv2's ends before.
pub const IROUTER_OFFSET: u64 = 0x6000;
pub type Routes = [WriteOnly<u64>; 1024];

/// How far below a redistributor's frame for SGIs its `GICR_WAKER` lies.
pub const WAKER_BELOW: u64 = 0x1_0000 - 0x14;
pub type Waker = ReadWrite<u32, WAKER::Register>;

register_bitfields![u32,
    pub SGIR [SGIINTID OFFSET(0) NUMBITS(4) [], CPUTargetList OFFSET(16) NUMBITS(8) []],
    pub CTLR [Enable OFFSET(0) NUMBITS(1) [], BypassDisable OFFSET(5) NUMBITS(4) []],
    pub WAKER [ProcessorSleep OFFSET(1) NUMBITS(1) []],
];
