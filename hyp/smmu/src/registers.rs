//! The SMMU's registers that Lull uses, under Arm's names.

#![expect(missing_docs, non_snake_case, reason = "the SMMU's manual describes these")]

pub use tock_registers::fields::FieldValue;
pub use tock_registers::interfaces::{Readable, Writeable};
use tock_registers::registers::{ReadOnly, ReadWrite};
use tock_registers::{register_bitfields, register_structs};

/// A 64-bit register, low half first. Every SMMU takes it in halves.
pub type Halves = [ReadWrite<u32>; 2];
/// A place in a queue.
pub type Position = ReadWrite<u32>;

register_structs! {
    pub Registers {
        (0x00 => pub IDR0: ReadOnly<u32, IDR0::Register>),
        (0x04 => pub IDR1: ReadOnly<u32, IDR1::Register>),
        (0x08 => _idr2_to_4),
        (0x14 => pub IDR5: ReadOnly<u32, IDR5::Register>),
        (0x18 => _identity),
        (0x20 => pub CR0: ReadWrite<u32, CR0::Register>),
        (0x24 => pub CR0ACK: ReadOnly<u32, CR0::Register>),
        (0x28 => pub CR1: ReadWrite<u32, CR1::Register>),
        (0x2c => pub CR2: ReadWrite<u32, CR2::Register>),
        (0x30 => _status),
        (0x44 => pub GBPA: ReadWrite<u32, GBPA::Register>),
        (0x48 => _interrupts),
        (0x80 => pub STRTAB_BASE: Halves),
        (0x88 => pub STRTAB_BASE_CFG: ReadWrite<u32>),
        (0x8c => _reserved),
        (0x90 => pub CMDQ_BASE: Halves),
        (0x98 => pub CMDQ_PROD: Position),
        (0x9c => pub CMDQ_CONS: Position),
        (0xa0 => pub EVENTQ_BASE: Halves),
        (0xa8 => _to_the_second_page),
        (0x1_00a8 => pub EVENTQ_PROD: Position),
        (0x1_00ac => pub EVENTQ_CONS: Position),
        (0x1_00b0 => @END),
    }
}

register_bitfields![u32,
    pub IDR0 [S2P 0, TTF_AARCH64 3, ST_TWO_LEVELS 27],
    pub IDR1 [
        SIDSIZE OFFSET(0) NUMBITS(6) [],
        EVENTQS OFFSET(16) NUMBITS(5) [],
        CMDQS OFFSET(21) NUMBITS(5) [],
        QUEUES_PRESET OFFSET(29) NUMBITS(1) [],
        TABLES_PRESET OFFSET(30) NUMBITS(1) [],
    ],
    pub IDR5 [OAS OFFSET(0) NUMBITS(3) [], GRAN4K OFFSET(4) NUMBITS(1) []],
    pub CR0 [SMMUEN 0, EVENTQEN 2, CMDQEN 3],
    pub CR1 [QUEUE OFFSET(0) NUMBITS(6) [], TABLE OFFSET(6) NUMBITS(6) []],
    pub CR2 [RECINVSID 1, PTM 2],
    pub GBPA [ABORT 20, Update 31],
];
