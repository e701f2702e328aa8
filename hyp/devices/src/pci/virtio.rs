//! Finds virtio devices that the SMMU would never see.
//!
//! Such a device uses physical addresses unless it offers `VIRTIO_F_ACCESS_PLATFORM`, and the
//! legacy interface cannot offer that.

use super::ConfigSpace;
use core::ops::RangeInclusive;

const VENDOR: u16 = 0x1af4;
const WITH_LEGACY_INTERFACE: RangeInclusive<u16> = 0x1000..=0x103f;
const MODERN: RangeInclusive<u16> = 0x1040..=0x107f;

const FIRST_CAPABILITY: u16 = 0x34;
/// As many as fit; a longer list is a loop.
const MAX_CAPABILITIES: usize = 48;
const VENDOR_CAPABILITY: u8 = 0x09;
const COMMON_REGISTERS: u8 = 1;
/// A window in configuration space onto the device's BARs.
const ACCESS_WINDOW: u8 = 5;
const BAR: u16 = 4;
const OFFSET: u16 = 8;
const LENGTH: u16 = 12;
const DATA: u16 = 16;

const FEATURE_SELECT: u32 = 0;
const FEATURES: u32 = 4;
const ACCESS_PLATFORM: u32 = 33;

pub(super) fn bypasses_smmu(config: &mut impl ConfigSpace, id: u16, pci_id: [u16; 2]) -> bool {
    match pci_id {
        [VENDOR, device] if MODERN.contains(&device) => uses_the_smmu(config, id) != Some(true),
        [VENDOR, device] => WITH_LEGACY_INTERFACE.contains(&device),
        _ => false,
    }
}

fn uses_the_smmu(config: &mut impl ConfigSpace, id: u16) -> Option<bool> {
    let common = find_capability(config, id, COMMON_REGISTERS)?;
    let window = find_capability(config, id, ACCESS_WINDOW)?;
    let (bar, base) = (config.read(id, common + BAR) & 0xff, config.read(id, common + OFFSET));
    let (selector, features) = (base.checked_add(FEATURE_SELECT)?, base.checked_add(FEATURES)?);
    config.write(id, window + BAR, bar);
    config.write(id, window + LENGTH, 4);
    config.write(id, window + OFFSET, selector);
    config.write(id, window + DATA, ACCESS_PLATFORM / 32);
    config.write(id, window + OFFSET, features);
    let offered = config.read(id, window + DATA);
    // Otherwise whoever reads all of the configuration space would reach through it, and stop QEMU.
    config.write(id, window + LENGTH, 0);
    Some((offered >> (ACCESS_PLATFORM % 32)) & 1 == 1)
}

fn find_capability(config: &mut impl ConfigSpace, id: u16, wanted: u8) -> Option<u16> {
    let mut next = config.read(id, FIRST_CAPABILITY) as u8;
    for _ in 0..MAX_CAPABILITIES {
        let offset = Some(u16::from(next & !3)).filter(|&offset| offset != 0)?;
        match config.read(id, offset).to_le_bytes() {
            [VENDOR_CAPABILITY, _, _, kind] if kind == wanted => return Some(offset),
            [_, following, ..] => next = following,
        }
    }
    None
}
