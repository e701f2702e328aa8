//! Any machine that has no board file.

use crate::{Board, GIB, SecretSource};
use lull_abi::MIB;

/// The fast calls that SMCCC leaves to the chip's maker.
const CHIP_MAKERS_CALLS: core::ops::Range<u32> = 0x8200_0000..0x8201_0000;

/// A machine that nobody has reviewed. Linux gets the devices that its tree lists, less those that
/// are known to be unsafe, and every token says so.
pub const GENERIC: Board = Board {
    name: "generic",
    compatible: "",
    consoles: &[],
    // With no tree at hand, the tool plans for the commonest layout.
    ram_start: GIB,
    usual_holes: &[],
    load_address: GIB + 2 * MIB,
    hidden_memory: &[],
    firmware_memory: &[],
    firmware_code: &[],
    firmware_calls: CHIP_MAKERS_CALLS,
    devices: &[],
    linux_ranges: &[],
    first_doorbell: 32,
    has_smmu: true,
    has_cryptography: true,
    device_secret: SecretSource::None,
    counter_flash: None,
    shelf_flash: None,
    power_manager: None,
};
