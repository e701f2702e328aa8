//! The core that an isolated Linux is told it has: ARMv8.0, and of later features only those that
//! add no register for a switch to keep.

/// The ID registers from which anything is passed on.
#[derive(Clone, Copy, Debug)]
pub struct Identity {
    /// `ID_AA64PFR0_EL1` and `ID_AA64PFR1_EL1`.
    pub processor: [u64; 2],
    /// `ID_AA64ISAR0_EL1`.
    pub instructions: u64,
    /// `ID_AA64MMFR0_EL1` and `ID_AA64MMFR1_EL1`.
    pub memory: [u64; 2],
}

const AARCH64_AT_EL0_AND_EL1: u64 = 0x11;
const FLOATING_POINT: u64 = 0xff << 16;
const SPECULATION_FIXES: u64 = 0xff << 56;
const STORE_BYPASS_CONTROL: u64 = 0xf << 4;
const DEBUG_V8: u64 = 6;
const ADDRESSES_AND_PAGES: u64 = 0xffff_ffff;
const PRIVILEGED_ACCESS_NEVER: u64 = 0xf << 20;

impl Identity {
    /// The value of the ID register with this `CRm` and `op2`.
    pub fn read(&self, register: (u64, u64)) -> u64 {
        match register {
            (4, 0) => {
                self.processor[0] & (FLOATING_POINT | SPECULATION_FIXES) | AARCH64_AT_EL0_AND_EL1
            }
            (4, 1) => self.processor[1] & STORE_BYPASS_CONTROL,
            (5, 0) => DEBUG_V8,
            (6, 0) => self.instructions,
            (7, 0) => self.memory[0] & ADDRESSES_AND_PAGES,
            (7, 1) => self.memory[1] & PRIVILEGED_ACCESS_NEVER,
            _ => 0,
        }
    }
}
