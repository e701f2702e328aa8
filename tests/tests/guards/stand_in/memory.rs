//! What each VM's stage 2 maps, and what is left in memory.

use crate::CANARY;
use lull_abi::{BootInfo, Region, Status, VmId, layout};
use lull_system_tests::monitor::{
    ECHO, FETCH_ABORT, Monitor, OTHER, OWN_RAM, READ_ABORT, RET, ROGUE, SPARE, WRITE_ABORT,
};
use lull_system_tests::{assert_contains, count_in_memory};
use std::mem::offset_of;

#[track_caller]
fn assert_tee_faults(linux: &mut Monitor, verb: &str, address: u64) {
    let outcome = linux.call(ROGUE, &format!("{verb} {address:x}"));
    assert_eq!(outcome, format!("status {}", Status::Stopped as i64), "{verb} {address:#x}");
    let log = linux.ask(&format!("log {ROGUE}"));
    assert_contains(log.lines().last().unwrap(), &format!("address {address:#x}"));
    linux.restart(ROGUE);
}

pub fn protected_memory_aborts(linux: &mut Monitor) {
    linux.ask(&format!("write {OWN_RAM:x} {RET:x}"));
    assert_eq!(linux.ask(&format!("read {OWN_RAM:x}")), format!("value {RET:#x}"));
    assert_eq!(linux.ask(&format!("execute {OWN_RAM:x} 7")), "value 0x7");

    let plan = linux.plan();
    for region in [plan.hypervisor, plan.images, linux.memory(OTHER), linux.window(ROGUE, OTHER)] {
        for address in [region.start, region.end() - 8] {
            linux.assert_aborts("read", address, READ_ABORT);
            linux.assert_aborts("write", address, WRITE_ABORT);
            linux.assert_aborts("execute", address, FETCH_ABORT);
        }
    }
}

pub fn windows_cannot_be_executed(linux: &mut Monitor) {
    let window = linux.window(0, ECHO).start;
    assert_contains(&linux.ask(&format!("write {window:x} {RET:x}")), "value");
    linux.assert_aborts("execute", window, FETCH_ABORT);

    let window = layout::window_from(VmId::LINUX) + 0x1000;
    for address in [SPARE, window] {
        assert_contains(&linux.call(ROGUE, &format!("write {address:x} {RET:x}")), "value");
    }
    assert_eq!(linux.call(ROGUE, &format!("execute {SPARE:x} 7")), "value 0x7");
    assert_tee_faults(linux, "execute", window);
}

pub fn page_tables_in_a_tee_abort(linux: &mut Monitor) {
    // A table of Linux's own maps the upper half to the start of RAM.
    linux.ask(&format!("write {OWN_RAM:x} 40000401"));
    assert_contains(&linux.ask(&format!("walk {OWN_RAM:x}")), "value");

    let table = linux.memory(OTHER).start;
    assert_contains(&linux.ask(&format!("walk {table:x}")), &format!("exception {READ_ABORT:#x}"));
    let log = linux.ask("log 0");
    assert_contains(log.lines().last().unwrap(), "page table walk");
    assert_contains(log.lines().last().unwrap(), &format!("physical {table:#x}"));
}

pub fn unlisted_devices_abort(linux: &mut Monitor) {
    const RTC: u64 = 0x0901_0000;
    const FLASH_GICH_ITS_FW_CFG_SMMU_VIRTIO: [u64; 6] =
        [0x0400_0000, 0x0803_0000, 0x0808_0000, 0x0902_0000, 0x0905_0000, 0x0a00_0000];
    assert_contains(&linux.ask(&format!("read {RTC:x}")), "value");
    for device in FLASH_GICH_ITS_FW_CFG_SMMU_VIRTIO {
        linux.assert_aborts("read", device, READ_ABORT);
    }
    // A firmware that goes on running may read its own code, and cannot send that chip a command.
    const FIRMWARE_CODE: u64 = 0x1000;
    linux.assert_aborts("write", FIRMWARE_CODE, WRITE_ABORT);
    let is_readable = linux.ask(&format!("read {FIRMWARE_CODE:x}")).contains("value");
    assert_eq!(is_readable, linux.options.efi);
}

pub fn a_tee_reaches_only_its_own_memory(linux: &mut Monitor) {
    let window_to = |tee| layout::window_to(VmId::new(tee).unwrap());
    let end = layout::MEMORY + linux.memory(ROGUE).size;
    for own in [end - 8, window_to(OTHER), layout::BOOT_INFO] {
        assert_contains(&linux.call(ROGUE, &format!("read {own:x}")), "value");
    }
    let (hypervisor, other) = (linux.plan().hypervisor.start, linux.memory(OTHER).start);
    for foreign in [end, OWN_RAM, hypervisor, other, window_to(ECHO), linux.window(0, ECHO).start] {
        assert_tee_faults(linux, "read", foreign);
    }
    assert_tee_faults(linux, "write", layout::BOOT_INFO);
}

pub fn a_restart_scrubs_the_tee(linux: &mut Monitor) {
    let physical = linux.memory(ROGUE).start + SPARE - layout::MEMORY;
    linux.call(ROGUE, &format!("write {SPARE:x} {CANARY:x}"));
    assert_eq!(linux.peek(physical), CANARY);
    linux.restart(ROGUE);
    assert_eq!(linux.peek(physical), 0);
}

/// The loader's memory held every key, and QEMU's tree the seed of every TEE's entropy.
pub fn no_secret_is_left_in_linux_ram(linux: &mut Monitor) {
    let images = linux.plan().images.start;
    let places = [offset_of!(BootInfo, key), offset_of!(BootInfo, seed)];
    let secrets = places.map(|offset| linux.peek(images + offset as u64).to_le_bytes());
    assert!(!secrets.contains(&[0; 8]));
    let needles = [&secrets[0][..], &secrets[1]];
    if linux.options.efi {
        // The loader may have been anywhere, and the firmware keeps copies of its tree.
        let device = std::fs::read(linux.guest.system().folder().join("device-secret")).unwrap();
        for ram in linux.plan().linux.clone().iter() {
            let found =
                count_in_memory(&mut linux.guest, ram, &[needles[0], needles[1], &device[..8]]);
            assert_eq!(found, [0; 3], "{ram}");
        }
    } else {
        let low_ram = Region::new(0x4000_0000, 160 << 20);
        let found =
            count_in_memory(&mut linux.guest, low_ram, &[needles[0], needles[1], b"rng-seed\0"]);
        assert_eq!(found, [0, 0, 1], "only Linux's own tree is left");
    }
}
