//! Each kind of machine boots, calls TEEs, manages its power, and runs Linux without one exit.

use lull::emulate::qemu::Options;
use lull_abi::MIB;
use lull_system_tests::checks::{check_calls, check_cores, check_exits, check_hotplug};
use lull_system_tests::{Machine, PATIENCE, assert_contains, system};

const GIB: u64 = 1024 * MIB;

fn boot(gic: u8, cpu: &str, cpus: u8, memory: u64) -> Machine {
    let mut linux = Machine::boot(&Options {
        gic: Some(gic),
        cpu: Some(cpu.into()),
        cpus: Some(cpus),
        memory: Some(memory),
        add: vec![lull_system_tests::fixture("scripts")],
        ..system("rogue")
    });
    check_cores(&mut linux, cpus);
    linux_has_all_other_memory(&mut linux, memory);
    check_exits(&mut linux);
    linux
}

#[test]
fn a53_with_gic_v3() {
    manages_power(boot(3, "cortex-a53", 2, GIB));
}

#[test]
fn a72_with_gic_v2_and_5_gib() {
    manages_power(boot(2, "cortex-a72", 4, 5 * GIB));
}

#[test]
fn one_core_with_every_extension() {
    let mut linux = boot(3, "max,pauth-impdef=on", 1, 2 * GIB);
    assert_contains(&linux.ok("grep Features /proc/cpuinfo"), " sve ");
}

#[test]
fn linux_runs_in_small_pages() {
    let mut linux = Machine::boot(&system("small-pages"));
    assert_contains(&linux.ok("lullctl log"), "4 MiB for the hypervisor");
    assert_eq!(linux.ok("echo hi | lullctl call echo"), "hi");
    assert_eq!(linux.count_exits("head -c 32000000 /dev/zero >/tmp/pages").to_el2, 0);
}

#[test]
#[ignore = "needs --full"]
fn eight_cores() {
    boot(2, "cortex-a53", 8, GIB);
}

#[test]
#[ignore = "needs --full"]
fn eight_cores_with_gic_v3_and_8_gib() {
    boot(3, "cortex-a72", 8, 8 * GIB);
}

#[test]
#[ignore = "needs --full"]
fn three_cores_with_every_extension_and_gic_v2() {
    manages_power(boot(2, "max", 3, 4 * GIB));
}

fn linux_has_all_other_memory(linux: &mut Machine, memory: u64) {
    let size = |line: &str| {
        let (first, last) = line.split(' ').next().unwrap().split_once('-').unwrap();
        u64::from_str_radix(last, 16).unwrap() + 1 - u64::from_str_radix(first, 16).unwrap()
    };
    let ram: u64 = linux.ok("grep '^[0-9a-f].*System RAM' /proc/iomem").lines().map(size).sum();
    let plan = linux.plan();
    let tees: u64 = plan
        .tees
        .iter()
        .map(|tee| tee.memory.size)
        .chain(plan.windows.iter().map(|window| window.memory.size))
        .sum();
    assert_eq!(ram, plan.linux.size());
    assert!(
        memory - ram - tees <= 4 * MIB,
        "Lull keeps {} bytes, images included",
        memory - ram - tees
    );
}

fn manages_power(mut linux: Machine) {
    for _ in 0..3 {
        check_hotplug(&mut linux, 1);
        check_calls(&mut linux, 2);
    }

    assert_eq!(linux.call("rogue", "status"), "call 1 of generation 1 from linux");
    linux.ok("sh /host/suspend.sh");
    assert_eq!(linux.call("rogue", "status"), "call 2 of generation 1 from linux");

    linux.guest.reboot(PATIENCE).unwrap();
    assert_eq!(linux.call("rogue", "status"), "call 1 of generation 1 from linux");
    assert!(linux.guest.power_off(PATIENCE).unwrap().success());
}
