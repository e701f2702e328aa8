//! A stand-in for a hostile Linux kernel, and a hostile TEE beside it, attack EL2 and each other.

mod calls;
mod memory;
mod power;
mod registers;

use crate::CANARY;
use crate::harness::{machine, under_grub};
use lull::emulate::qemu::{Firmware, Options};
use lull_abi::layout;
use lull_system_tests::monitor::{ECHO, Monitor, OTHER};
use std::time::Duration;

on_each_machine!(attack);

#[test]
fn on_the_newest_core() {
    attack(Options { cpu: Some("max".into()), ..machine(3, None) });
}

#[test]
fn under_u_boots_uefi() {
    attack(Options { firmware: Some(Firmware::UBoot), ..under_grub(3) });
}

fn attack(mut options: Options) {
    if options.gic == Some(2) {
        options.cpu = Some("cortex-a72".into());
    }
    let linux = &mut Monitor::boot(&options);
    linux.start_timer(Duration::from_millis(4));
    let canary = plant_canary(linux);
    let all_is_well = |linux: &mut Monitor| {
        assert_eq!(linux.peek(canary), CANARY);
        assert_eq!(linux.call(ECHO, "still here"), "still here");
    };
    lull_system_tests::scenarios!(
        linux,
        [
            memory::protected_memory_aborts,
            memory::windows_cannot_be_executed,
            memory::page_tables_in_a_tee_abort,
            memory::unlisted_devices_abort,
            memory::a_tee_reaches_only_its_own_memory,
            memory::a_restart_scrubs_the_tee,
            memory::no_secret_is_left_in_linux_ram,
            registers::registers_stay_apart,
            registers::a_tee_cannot_touch_the_timer_or_the_gic,
            registers::linux_cannot_debug_or_profile_a_tee,
            registers::implementation_defined_registers_are_hidden,
            power::cores_start_at_el1_under_stage_2,
            power::cores_resume_at_el1_under_stage_2,
            calls::unknown_calls_are_refused,
            calls::a_tee_cannot_call_the_firmware,
            calls::a_spinning_tee_is_preempted,
            calls::a_restarted_client_sees_no_late_reply,
            // This one keeps core 1 and a TEE for good.
            calls::one_core_at_a_time_enters_a_tee,
        ],
        all_is_well,
        power::a_reset_scrubs_the_tees
    );
}

/// Has a TEE write the last word of its memory, and returns that word's physical address.
fn plant_canary(linux: &mut Monitor) -> u64 {
    let memory = linux.memory(OTHER);
    linux.call(OTHER, &format!("write {:x} {CANARY:x}", layout::MEMORY + memory.size - 8));
    assert_eq!(linux.peek(memory.end() - 8), CANARY);
    memory.end() - 8
}
