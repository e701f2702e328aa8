//! What a device can reach.

use super::edu::*;
use super::{DRIVER, boot, with_devices};
use crate::CANARY;
use lull::emulate::qemu::Options;
use lull_abi::layout;
use lull_system_tests::assert_contains;
use lull_system_tests::monitor::{ECHO, Monitor, OWN_RAM};

pub const REDISTRIBUTORS: [u64; 2] = [0x080a_0000, 0x080c_0000];
const CONTROL: u64 = 0x00;
const PROPERTY_TABLE: u64 = 0x70;
const PENDING_TABLE: u64 = 0x78;
pub const LPI_REGISTERS: [u64; 3] = [CONTROL, PROPERTY_TABLE, PENDING_TABLE];

/// Fills the buffer of Linux's `edu` with a value, and shows that it can write Linux's RAM.
fn load(linux: &mut Monitor, edu: Edu, value: u64) {
    linux.ask(&format!("write {OWN_RAM:x} {value:x}"));
    edu.fetch(linux, OWN_RAM);
    edu.store(linux, OWN_RAM + 8);
    assert_eq!(linux.peek(OWN_RAM + 8), value);
}

/// The TEE's DMA buffer, as it sees it and in physical memory.
fn tee_buffer(linux: &mut Monitor) -> (u64, u64) {
    let address = u64::from_str_radix(&linux.call(DRIVER, "buffer"), 16).unwrap();
    (address, address - layout::MEMORY + linux.memory(DRIVER).start)
}

pub fn linuxs_device_reaches_only_linuxs_ram(linux: &mut Monitor) {
    let tee_bar = first_tee_bar(linux);
    linux.call(DRIVER, &format!("put {CANARY:x}"));
    let (_, secret) = tee_buffer(linux);
    let edus = [
        (Edu::enable(linux, config(0, 2), LINUX_BAR), "pci:02.0 (1234:11e8)"),
        (Edu::enable_behind_bridge(linux, 1), "pci:01:00.0 (1234:11e8)"),
    ];
    for (value, (edu, name)) in (1..).zip(edus) {
        load(linux, edu, value);
        for target in [secret, linux.plan().hypervisor.start, tee_bar] {
            let before = linux.peek(target);
            edu.store(linux, target);
            assert_eq!(linux.peek(target), before);
            assert_eq!(
                linux.last_log_line(),
                format!("lull: denied to {name}: DMA write to {target:#x}")
            );
        }
        edu.fetch(linux, secret);
        assert_contains(&linux.last_log_line(), &format!("DMA read from {secret:#x}"));
        edu.store(linux, OWN_RAM);
        assert_ne!(linux.peek(OWN_RAM), CANARY);
    }
}

pub fn a_tees_device_reaches_only_its_dma_memory(linux: &mut Monitor) {
    let (buffer, physical) = tee_buffer(linux);
    assert_eq!(linux.call(DRIVER, "start-dma"), "");
    linux.call(DRIVER, &format!("put {CANARY:x}"));
    Edu::Tee.fetch(linux, buffer);
    linux.call(DRIVER, "put 0");
    Edu::Tee.store(linux, buffer);
    assert_eq!(linux.call(DRIVER, "get"), format!("{CANARY:#x}"));

    let own_heap = (buffer - 8, physical - 8);
    let others = [OWN_RAM + 16, linux.memory(ECHO).start, linux.window(0, DRIVER).start + 0x1000];
    for (target, physical) in others.map(|address| (address, address)).into_iter().chain([own_heap])
    {
        Edu::Tee.store(linux, target);
        assert_ne!(linux.peek(physical), CANARY);
        assert_contains(
            &linux.last_log_line(),
            &format!("pci:03.0 (1234:11e8): DMA write to {target:#x}"),
        );
    }
}

pub fn a_restart_blocks_a_tees_dma(linux: &mut Monitor) {
    // The device gets the canary, and the SMMU caches its translation.
    let (buffer, _) = tee_buffer(linux);
    linux.call(DRIVER, "start-dma");
    linux.call(DRIVER, &format!("put {CANARY:x}"));
    Edu::Tee.fetch(linux, buffer);
    linux.restart(DRIVER);
    Edu::Tee.store(linux, buffer);
    assert_eq!(linux.call(DRIVER, "get"), "0x0");
    assert_contains(&linux.last_log_line(), "pci:03.0 (1234:11e8): all DMA");

    linux.call(DRIVER, "start-dma");
    Edu::Tee.store(linux, buffer);
    assert_eq!(linux.call(DRIVER, "get"), format!("{CANARY:#x}"));
}

pub fn lpi_tables_cannot_be_aimed_at_a_tee(linux: &mut Monitor) {
    const SGI_PRIORITIES: u64 = 0x1_0400;
    if linux.options.gic != Some(3) {
        return;
    }
    let tee = linux.memory(DRIVER).start;
    for base in REDISTRIBUTORS {
        for (verb, register, value) in [
            ("write", PROPERTY_TABLE, tee),
            ("write", PENDING_TABLE, tee),
            ("write32", PENDING_TABLE, tee),
            ("write32", CONTROL, 1),
        ] {
            let before = linux.read32(base + register);
            linux.assert_denied(verb, base + register, value, "redistributor");
            assert_eq!(linux.read32(base + register), before);
        }
        linux.write32(base + SGI_PRIORITIES, 0xa0);
        assert_eq!(linux.read32(base + SGI_PRIORITIES) & 0xff, 0xa0);
    }
}

/// With no PCI device assigned, Linux may renumber a bus. That gives a device an unknown stream ID.
mod renumbered {
    use super::*;

    on_each_machine!(attack, #[ignore = "a repeat"]);

    fn attack(options: Options) {
        let bus_2 = ["pcie-root-port,id=second,addr=5,chassis=2", "edu,bus=second"];
        let options = with_devices(options, &bus_2);
        let linux = &mut boot("version = 1\n[tee.echo]\nbuiltin = 'echo'", options);
        lull_system_tests::scenarios!(
            linux,
            [an_unassigned_stream_is_aborted],
            |linux: &mut Monitor| {
                assert_eq!(linux.call(ECHO, "still here"), "still here");
            }
        );
    }

    /// QEMU caches a stream's entry by device, not by ID, so the control comes second.
    fn an_unassigned_stream_is_aborted(linux: &mut Monitor) {
        let edu = Edu::enable_behind_bridge(linux, 1);
        linux.ask(&format!("write {OWN_RAM:x} {CANARY:x}"));
        // With devices on buses 0 to 2, the stream table has room for bus 3 and not for bus 7.
        for bus in [3, 7] {
            linux.write32(config(0, 4) + BUS_NUMBERS, bus << 16 | bus << 8);
            edu.store(linux, OWN_RAM);
            assert_eq!(linux.peek(OWN_RAM), CANARY);
            let logged = format!("lull: denied to the unassigned stream {:#x}: all DMA", bus << 8);
            assert_eq!(linux.last_log_line(), logged);
        }

        linux.write32(config(0, 4) + BUS_NUMBERS, 0x01_01_00);
        load(linux, edu, 1);
    }
}
