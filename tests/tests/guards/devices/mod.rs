//! A stand-in for a hostile Linux kernel attacks assigned devices, the SMMU and watched registers.

mod assignment;
mod dma;
pub mod edu;
mod priorities;
mod refusals;
mod storms;
mod watches;
mod with_linux;

use lull::emulate::qemu::Options;
use lull_system_tests::monitor::{ECHO, Monitor};
use std::time::Duration;

const SYSTEM: &str = include_str!("../../../systems/devices.toml");
const DRIVER: u64 = 2;
const WATCHER: u64 = 3;

/// One `edu` for Linux, one for the TEE, and one behind a bridge.
pub const DEVICES: [&str; 4] = [
    "edu,addr=2,dma_mask=0xffffffffff",
    "edu,addr=3,dma_mask=0xffffffffff",
    "pcie-root-port,id=bridge,addr=4,chassis=1",
    "edu,bus=bridge,dma_mask=0xffffffffff",
];

pub fn with_devices(mut options: Options, devices: &[&str]) -> Options {
    let arguments = devices.iter().flat_map(|&device| ["-device".into(), device.into()]);
    options.qemu_args.extend(arguments);
    options
}

fn boot(system: &str, options: Options) -> Monitor {
    let mut linux = Monitor::boot_beside(system, &with_devices(options, &DEVICES));
    linux.ask("retire");
    // A watcher's watchdog needs the GIC to be on, as it is in any Linux.
    linux.start_timer(Duration::from_secs(30));
    linux
}

on_each_machine!(attack);

fn attack(options: Options) {
    let linux = &mut boot(SYSTEM, options);
    lull_system_tests::scenarios!(
        linux,
        [
            assignment::an_assigned_device_vanishes_from_linux,
            assignment::only_its_own_interrupts_reach_a_tee,
            assignment::bars_cannot_be_moved_over_an_assigned_device,
            assignment::bridges_cannot_be_renumbered_or_moved_over_it,
            dma::linuxs_device_reaches_only_linuxs_ram,
            dma::a_tees_device_reaches_only_its_dma_memory,
            dma::a_restart_blocks_a_tees_dma,
            dma::lpi_tables_cannot_be_aimed_at_a_tee,
            watches::forbidden_writes_of_any_width_are_denied,
            watches::only_allowed_bits_are_written,
            watches::a_store_pair_aborts,
            watches::a_watcher_decides,
            watches::a_watcher_that_faults_allows_nothing,
            watches::a_watcher_that_hangs_is_stopped,
            priorities::no_interrupt_makes_a_watcher_forget,
            priorities::the_watchdog_outlasts_a_stray_interrupt,
            watches::a_write_that_the_bus_refuses_is_logged,
            watches::a_configuration_read_that_the_bus_refuses_denies_the_write,
            // This one leaves Linux's own devices in disarray.
            storms::random_writes_break_no_rule,
        ],
        |linux: &mut Monitor| assert_eq!(linux.call(ECHO, "still here"), "still here")
    );
}
