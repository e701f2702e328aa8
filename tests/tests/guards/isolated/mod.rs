//! Hostile kernels in isolated VMs, one on Linux's time and one on its own cores, and a stand-in
//! for a hostile Linux attack EL2 and each other.

mod cores;
mod devices;
mod interrupts;
mod memory;

use crate::devices::{DEVICES, with_devices};
use crate::harness::machine;
use lull::Toolchain;
use lull::build::cross::{Build, Target};
use lull::emulate::qemu::Options;
use lull_abi::{Function, Status, layout};
use lull_system_tests::assert_contains;
use lull_system_tests::monitor::{ECHO, Monitor};
use std::time::Duration;

const SHARED: Vm = Vm(2);
const DEDICATED: Vm = Vm(3);
const BOTH: [Vm; 2] = [SHARED, DEDICATED];

/// Memory that each VM has, and does not use.
const SPARE: u64 = layout::MEMORY + 0xf0_0000;
const SYSTEM_RESET: u64 = 0x8400_0009;

/// A `rogue-vm`, by its number.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Vm(u64);

impl Vm {
    /// Has it obey `order`, and returns its reply or `status N`.
    #[track_caller]
    fn ask(self, linux: &mut Monitor, order: &str) -> String {
        linux.ask(&format!("order {} -- {order}", linux.address(self.0)))
    }

    #[track_caller]
    fn read32(self, linux: &mut Monitor, address: u64) -> u64 {
        let outcome = self.ask(linux, &format!("read32 {address:x}"));
        u64::from_str_radix(outcome.strip_prefix("value 0x").expect(&outcome), 16).unwrap()
    }

    #[track_caller]
    fn write32(self, linux: &mut Monitor, address: u64, value: u64) {
        assert_contains(&self.ask(linux, &format!("write32 {address:x} {value:x}")), "value");
    }

    /// Checks that `order` stops it, for a `reason` that its log gives.
    #[track_caller]
    fn assert_stops(self, linux: &mut Monitor, order: &str, reason: &str) {
        assert_eq!(self.ask(linux, order), format!("status {}", Status::Stopped as i64));
        assert_contains(linux.ask(&format!("log {:x}", self.0)).lines().last().unwrap(), reason);
    }

    /// Makes one of Linux's calls about it.
    fn status(self, linux: &mut Monitor, function: Function, argument: u64) -> Status {
        linux.status("hvc", &[function as u64, self.0, argument]).try_into().unwrap()
    }

    /// Where its address `seen` is in physical memory.
    fn physical(self, linux: &Monitor, seen: u64) -> u64 {
        linux.memory(self.0).start + seen - layout::MEMORY
    }
}

on_each_machine!(attack, #[ignore = "a repeat"]);

#[test]
#[ignore = "a repeat"]
fn on_the_newest_core() {
    attack(Options { cpu: Some("max".into()), ..machine(3, None) });
}

fn attack(options: Options) {
    let kernel = Toolchain::new().unwrap().build(&Build::package("rogue-vm", Target::BareMetal));
    let system = include_str!("../../../systems/isolated.toml")
        .replace("\"ROGUE_VM\"", &format!("{:?}", kernel.unwrap()));
    let linux = &mut Monitor::boot_beside(&system, &with_devices(options, &DEVICES[..2]));
    linux.start_timer(Duration::from_millis(4));
    // Also leaves the dedicated cores asleep, so that they keep none of the host's busy.
    let all_is_well = |linux: &mut Monitor| {
        assert_eq!(linux.call(ECHO, "still here"), "still here");
        for vm in BOTH {
            assert_eq!(vm.ask(linux, "hvc 84000000"), "2", "PSCI's version");
            linux.restart(vm.0);
        }
    };
    lull_system_tests::scenarios!(
        linux,
        [
            cores::linux_cannot_start_a_dedicated_core,
            cores::a_spinning_vm_is_preempted_or_restarted,
            cores::a_vm_starts_only_its_own_vcpus,
            cores::a_vms_registers_stay_apart,
            cores::a_vms_random_calls_do_no_harm,
            memory::a_vm_and_linux_reach_only_their_own_memory,
            memory::a_restart_scrubs_a_vm_and_changes_its_seeds,
            interrupts::an_interrupt_disabled_while_active_comes_again,
            interrupts::a_restart_forgets_interrupts,
            interrupts::doorbells_and_timers_wake_a_vm,
            devices::a_vm_cannot_move_its_bars,
            devices::a_vms_device_reaches_only_its_memory,
            devices::a_crash_during_dma_leaves_no_late_write,
        ],
        all_is_well,
        memory::a_reset_scrubs_running_vms
    );
}
