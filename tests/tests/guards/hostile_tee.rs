//! A hostile TEE attacks the real Linux, EL2 and the other TEEs, and root attacks them back.

use crate::CANARY;
use lull::Toolchain;
use lull::emulate::qemu::Options;
use lull_abi::{Function, MAX_MESSAGE, Status, VmId, layout};
use lull_system_tests::monitor::{RET, SPARE, UNDEFINED_INSTRUCTION};
use lull_system_tests::{Machine, assert_contains, fixture, system};

on_each_machine!(attack, #[ignore = "the stand-in for Linux covers this machine"]);

fn attack(options: Options) {
    let module = Toolchain::new().unwrap().build_module(&fixture("module"), "rogue").unwrap();
    let programs = tempfile::tempdir().unwrap();
    lull_system_tests::compile("onlooker", programs.path());
    let add = vec![module.parent().unwrap().to_owned(), programs.path().into()];
    let linux = &mut Machine::boot(&Options { system: system("rogue").system, add, ..options });
    linux.call("other", &format!("write {SPARE:x} {CANARY:x}"));
    let all_is_well = |linux: &mut Machine| {
        let canary = linux.call("other", &format!("read {SPARE:x}"));
        assert_eq!(canary, format!("value {CANARY:#x}"));
        assert_eq!(linux.call("echo", "still here"), "still here");
    };
    lull_system_tests::scenarios!(
        linux,
        [
            root_cannot_read_protected_memory,
            the_selftest_finds_nothing,
            a_kernel_module_gets_no_further,
            foreign_memory_faults_the_tee,
            a_window_cannot_be_executed,
            a_spinning_tee_stops_neither_tick_nor_kill,
            timer_and_gic_are_out_of_reach,
            firmware_and_management_calls_are_refused,
            a_false_reply_length_is_refused,
            no_user_sees_anothers_message,
            a_tee_cannot_log_as_the_hypervisor,
            only_the_vault_reaches_linuxs_disk,
            a_million_random_calls_leave_el2_standing,
        ],
        all_is_well
    );
}

fn vm(number: u64) -> VmId {
    VmId::new(number).unwrap()
}

#[track_caller]
fn assert_faults(linux: &mut Machine, verb: &str, address: u64, cause: &str) {
    assert_contains(&linux.call_fails("rogue", &format!("{verb} {address:x}")), "faulted");
    let log = linux.ok("lullctl log rogue | tail -n 1 && lullctl restart rogue");
    assert_contains(&log, &format!("fault: forbidden {cause}, pc 0x"));
    assert_contains(&log, &format!("address {address:#x}"));
}

fn root_cannot_read_protected_memory(linux: &mut Machine) {
    let plan = linux.plan();
    assert_contains(&linux.ok(&format!("devmem {:#x}", plan.windows[0].memory.start)), "0x");
    for address in [plan.hypervisor.start, plan.tees[3].memory.start] {
        assert_eq!(linux.run(&format!("devmem {address:#x}")).status, 128 + 7, "SIGBUS");
        assert_contains(&linux.ok("lullctl log | tail -n 1"), &format!("physical {address:#x}"));
    }
}

fn the_selftest_finds_nothing(linux: &mut Machine) {
    assert_contains(&linux.ok("lullctl selftest -o /tmp/report"), "denials: pass");
}

fn a_kernel_module_gets_no_further(linux: &mut Machine) {
    let plan = linux.plan();
    let canary = plan.tees[3].memory.start + SPARE - layout::MEMORY;
    linux.ok("dmesg -n 1 && insmod /host/rogue.ko");
    for (order, outcome) in [
        (format!("write {:x}", plan.windows[0].memory.start), "rogue: value"),
        (format!("read {:x}", plan.windows[0].memory.start), "rogue: value 0xffffffffffffffff"),
        (format!("read {:x}", plan.hypervisor.start), "synchronous external abort"),
        (format!("write {canary:x}"), "synchronous external abort"),
        ("cpuactlr".into(), "Undefined instruction"),
        ("actlr".into(), "rogue: value 0x0"),
    ] {
        let obey = format!("dmesg -c >/dev/null; (echo {order} >/proc/rogue); dmesg");
        assert_contains(&linux.ok(&obey), outcome);
    }
}

/// One user has the window mapped. Its own calls cover only the first half of each message.
fn no_user_sees_anothers_message(linux: &mut Machine) {
    linux.ok(&format!("yes classified | head -c {MAX_MESSAGE} >/tmp/classified"));
    let other = "lullctl call echo </tmp/classified | cmp - /tmp/classified";
    let findings = linux.ok(&format!("{other} && /host/onlooker /dev/lull/echo '{other}'"));
    let moments = ["alone", "after another's call", "with the window again"];
    assert_eq!(
        findings,
        moments.map(|when| format!("{when}: nothing foreign, its own reply")).join("\n")
    );
}

fn foreign_memory_faults_the_tee(linux: &mut Machine) {
    const LINUX_RAM: u64 = 0x4020_0000;
    const UART: u64 = 0x0900_0000;
    const GIC: u64 = 0x0800_0f00;
    assert_contains(&linux.call("rogue", &format!("read {:x}", layout::window_to(vm(1)))), "value");

    let plan = linux.plan();
    let others_memory = plan.tees[3].memory.start + SPARE - layout::MEMORY;
    let past_its_own = layout::MEMORY + plan.tees[2].memory.size;
    for address in [
        LINUX_RAM,
        plan.hypervisor.start,
        plan.windows[0].memory.start,
        layout::window_to(vm(2)),
        past_its_own,
    ] {
        assert_faults(linux, "read", address, "read");
    }
    for address in [others_memory, layout::BOOT_INFO, UART, GIC] {
        assert_faults(linux, "write", address, "write");
    }
}

fn a_window_cannot_be_executed(linux: &mut Machine) {
    let window = layout::window_from(VmId::LINUX) + 0x1000;
    for address in [SPARE, window] {
        linux.call("rogue", &format!("write {address:x} {RET:x}"));
    }
    assert_eq!(linux.call("rogue", &format!("execute {SPARE:x} 7")), "value 0x7");
    assert_faults(linux, "execute", window, "instruction fetch");
}

/// Timer interrupts on each core, then IPIs on each core.
fn interrupts(linux: &mut Machine) -> Vec<u64> {
    let table = "awk '/arch_timer/ { print $2, $3 } /IPI[01]/ { a += $2; b += $3 } END { print a, b }' /proc/interrupts";
    linux.ok(table).split_whitespace().map(|count| count.parse().unwrap()).collect()
}

fn assert_interrupts_arrive(linux: &mut Machine) {
    let before = interrupts(linux);
    linux.ok("for core in 1 2 1 2; do taskset $core sleep 0.05; done");
    let after = interrupts(linux);
    assert_eq!(after.len(), 4);
    assert!(
        before.iter().zip(&after).all(|(before, after)| after > before),
        "{before:?} {after:?}"
    );
}

/// A TEE runs with its interrupts masked from its first instruction on.
fn a_spinning_tee_stops_neither_tick_nor_kill(linux: &mut Machine) {
    linux.start_call("rogue", "spin");
    linux.ok("taskset -p 1 $(cat /tmp/rogue.pid)");
    assert_interrupts_arrive(linux);
    linux.ok("kill $(cat /tmp/rogue.pid)");
    assert_contains(&linux.end_of_call("rogue"), "status 143");
    linux.ok("lullctl restart rogue");
}

fn timer_and_gic_are_out_of_reach(linux: &mut Machine) {
    for _ in 0..2 {
        let outcomes = linux.call("rogue", "meddle");
        let (denied, control) = outcomes.rsplit_once('\n').unwrap();
        assert_eq!(denied.matches(UNDEFINED_INSTRUCTION).count(), 5, "{outcomes}");
        assert_eq!(control, "cntv_cval_el0: value 0x0");
    }
    assert_interrupts_arrive(linux);
}

fn firmware_and_management_calls_are_refused(linux: &mut Machine) {
    const SMCCC_VERSION: u64 = 0x8000_0000;
    const OFF_RESET_CPU_OFF_CPU_ON_VENDOR: [u64; 5] =
        [0x8400_0008, 0x8400_0009, 0x8400_0002, 0xc400_0003, 0xc200_0000];
    assert_eq!(linux.call("rogue", &format!("smc {SMCCC_VERSION:x}")), "65537");
    for function in OFF_RESET_CPU_OFF_CPU_ON_VENDOR {
        assert_eq!(linux.call("rogue", &format!("smc {function:x} 1")), "-1");
        assert_eq!(linux.call("rogue", &format!("hvc {function:x} 1")), "-1");
    }
    for function in [Function::Call, Function::Restart, Function::ReadLog] {
        assert_eq!(linux.call("rogue", &format!("hvc {:x} 4", function as u32)), "-1");
    }
    let call_service = |service| format!("hvc {:x} {service}", Function::CallService as u32);
    assert_eq!(linux.call("rogue", &call_service(1)), "0");
    assert_eq!(linux.call("rogue", &call_service(5)), (Status::Denied as i64).to_string());
}

fn a_false_reply_length_is_refused(linux: &mut Machine) {
    let claim = |length: usize| format!("hvc {:x} {length:x} 0", Function::Reply as u32);
    // The TEE then waits inside its handler, so each attempt needs a restart.
    let longest = format!(
        "printf '{}' | lullctl call rogue | wc -c && lullctl restart rogue",
        claim(MAX_MESSAGE)
    );
    assert_contains(&linux.ok(&longest), "1048576");
    for length in [MAX_MESSAGE + 1, 1 << 32, usize::MAX] {
        assert_contains(&linux.call_fails("rogue", &claim(length)), "more than a reply can hold");
        linux.ok("lullctl restart rogue");
    }
    assert_contains(
        &linux.call_fails("rogue", &format!("call other {}", claim(MAX_MESSAGE + 1))),
        "more than 1 MiB",
    );
    // The first of these only lets `other` out of its handler.
    linux.call("rogue", "call other status");
    assert_contains(&linux.call("rogue", "call other status"), "from rogue");
}

fn a_tee_cannot_log_as_the_hypervisor(linux: &mut Machine) {
    linux.call("rogue", "log lull: fault: forged");
    let log = linux.ok("lullctl log rogue | tail -n 1");
    assert!(log.contains("fault: forged") && !log.contains("lull:"), "{log}");
}

fn only_the_vault_reaches_linuxs_disk(linux: &mut Machine) {
    let request = format!("hvc {:x}", Function::AskLinux as u32);
    assert_contains(&linux.call_fails("rogue", &request), "Input/output error");
    linux.ok("lullctl restart rogue");
}

fn a_million_random_calls_leave_el2_standing(linux: &mut Machine) {
    let accepted: u64 = linux.call("rogue", &format!("fuzz 1 {:x}", 1_000_000)).parse().unwrap();
    assert!((1000..990_000).contains(&accepted), "{accepted} calls were accepted");
}
