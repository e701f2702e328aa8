//! The bits of a descriptor.

use crate::registers::{DEVICE_INDEX, NORMAL_INDEX};
use crate::{Regime, tables::span};

pub const VALID: u64 = 1 << 0;
pub const TABLE_OR_PAGE: u64 = 1 << 1;
pub const ADDRESS: u64 = (1 << 48) - (1 << 12);

const INNER_SHAREABLE: u64 = 0b11 << 8;
const ACCESSED: u64 = 1 << 10;
/// `XN` at EL2 and stage 2; `UXN` at EL1.
const EXECUTE_NEVER: u64 = 1 << 54;

const ATTRIBUTE_INDEX_SHIFT: u64 = 2;
const EL2_RES1: u64 = 1 << 6;
const READ_ONLY: u64 = 1 << 7;
const EL1_EXECUTE_NEVER: u64 = 1 << 53;

const STAGE2_DEVICE_NGNRE: u64 = 0b0001 << 2;
const STAGE2_WRITE_BACK: u64 = 0b1111 << 2;
const STAGE2_READ: u64 = 1 << 6;
const STAGE2_WRITE: u64 = 1 << 7;

/// What a mapping allows.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Access {
    /// Read and execute.
    Code,
    /// Read.
    ReadOnly,
    /// Read and write.
    Data,
    /// Read, write and execute: a guest's own RAM, which its stage 1 narrows.
    Ram,
    /// Read and write, as Device memory.
    Device,
    /// Read, as Device memory.
    ReadOnlyDevice,
}

impl Regime {
    pub(crate) const fn first_level(self) -> u32 {
        match self {
            Self::El2 => 0,
            Self::Stage2 => 1,
            Self::Tee => 2,
        }
    }

    pub(crate) const fn root_entries(self) -> usize {
        ((1 << self.address_bits()) / span(self.first_level())) as usize
    }

    pub(crate) fn attributes(self, access: Access) -> u64 {
        let pick = |condition: bool, yes: u64, no: u64| if condition { yes } else { no };
        let device = matches!(access, Access::Device | Access::ReadOnlyDevice);
        let writable = !matches!(access, Access::Code | Access::ReadOnly | Access::ReadOnlyDevice);
        let executable = matches!(access, Access::Code | Access::Ram);
        let stage1 = pick(device, DEVICE_INDEX, NORMAL_INDEX) << ATTRIBUTE_INDEX_SHIFT
            | pick(writable, 0, READ_ONLY);
        let specific = match self {
            Self::El2 => stage1 | EL2_RES1 | pick(executable, 0, EXECUTE_NEVER),
            Self::Tee => stage1 | EXECUTE_NEVER | pick(executable, 0, EL1_EXECUTE_NEVER),
            Self::Stage2 => {
                pick(device, STAGE2_DEVICE_NGNRE, STAGE2_WRITE_BACK)
                    | STAGE2_READ
                    | pick(writable, STAGE2_WRITE, 0)
                    | pick(executable, 0, EXECUTE_NEVER)
            }
        };
        specific | INNER_SHAREABLE | ACCESSED
    }

    pub(crate) fn access(self, entry: u64) -> Option<Access> {
        let attributes = entry & !(ADDRESS | VALID | TABLE_OR_PAGE);
        [
            Access::Code,
            Access::ReadOnly,
            Access::Data,
            Access::Ram,
            Access::Device,
            Access::ReadOnlyDevice,
        ]
        .into_iter()
        .find(|&access| self.attributes(access) == attributes)
    }
}
