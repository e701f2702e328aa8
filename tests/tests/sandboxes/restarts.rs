//! `phone` on GICv2, twenty panics in mid-transfer, and what they leave behind.

use lull::emulate::qemu::Options;
use lull_system_tests::{Machine, assert_contains, wait_until};

use crate::{SANDBOXES, bluetooth, boot, check_phone, check_the_main_linux, phone, usb, vms, wifi};

const PANICS: usize = 20;
/// A daemon's heap and Linux's own caches move by this much between two idle moments.
const HEAP_NOISE_KIB: u64 = 128;
const SLAB_NOISE_KIB: u64 = 512;
const FREE_NOISE_KIB: u64 = 2048;

type Check = fn(&mut Machine);

/// For each of [`SANDBOXES`]: a panic with the link's return, and a use of the link.
const CHECKS: [(Check, Check); 3] = [
    (wifi::check_recovery, wifi::check_link),
    (bluetooth::check_recovery, bluetooth::check_link),
    (usb::check_held_keys_come_up_at_a_panic, usb::check_typing),
];

#[derive(Debug)]
struct Usage {
    /// Each daemon's process, files and threads, then the interfaces and input devices.
    things: Vec<String>,
    heap_kib: [u64; 3],
    slab_kib: u64,
    free_kib: u64,
}

#[test]
#[ignore = "needs --full"]
fn phone_runs_on_gic_v2_and_twenty_panics_leak_nothing() {
    let machine = &mut boot(&Options { gic: Some(2), ..phone() });
    check_phone(machine);
    let mut generations = SANDBOXES.map(|name| vms::generation(machine, name));
    let mut usage = Vec::new();
    for round in 0..PANICS {
        println!("panic {round}");
        let victim = round % SANDBOXES.len();
        CHECKS[victim].0(machine);
        CHECKS[(victim + 1) % SANDBOXES.len()].1(machine);
        generations[victim] += 1;
        assert_eq!(SANDBOXES.map(|name| vms::generation(machine, name)), generations);
        // Once every path has been taken, and at the end.
        if round + 1 == SANDBOXES.len() || round + 1 == PANICS {
            usage.push(measure(machine));
        }
    }
    println!("{usage:#?}");
    let (warm, end) = (&usage[0], &usage[1]);
    assert_eq!(end.things, warm.things);
    assert!(
        end.heap_kib.iter().zip(warm.heap_kib).all(|(&end, warm)| end <= warm + HEAP_NOISE_KIB)
    );
    assert!(end.slab_kib <= warm.slab_kib + SLAB_NOISE_KIB);
    assert!(end.free_kib + FREE_NOISE_KIB >= warm.free_kib);
    check_back_off(machine, "usb");
    check_a_deleted_interface_returns(machine);
    check_the_main_linux(machine);
}

fn check_a_deleted_interface_returns(machine: &mut Machine) {
    machine.ok("ip link delete wifi");
    wait_until("the link", || machine.run("grep -q 1 /sys/class/net/wifi/carrier").status == 0);
    machine.ok("udhcpc -i wifi -n -q -t 30");
    wifi::check_link(machine);
}

fn check_back_off(machine: &mut Machine, name: &str) {
    machine.ok(&format!("lullctl restart {name}"));
    for delay_ms in [250, 500, 1000, 2000] {
        vms::wait(machine, name);
        let uptime = "cut -d ' ' -f 1 /proc/uptime";
        let generation = format!("/sys/class/lull/{name}/generation");
        let panic = vms::command(name, "echo c >/proc/sysrq-trigger");
        let times = machine.ok(&format!(
            "old=$(cat {generation}); {uptime}; {panic}; \
             while grep -qx $old {generation}; do sleep 0.05; done; {uptime}"
        ));
        let times: Vec<f64> = times.lines().map(|time| time.parse().unwrap()).collect();
        assert!((times[1] - times[0]) * 1000.0 >= delay_ms as f64, "{times:?}");
        assert_eq!(vms::status(machine, name, "delay_ms"), delay_ms);
        let last_line = machine.ok(&format!("tail -n 1 /var/log/lull/{name}.log"));
        assert_contains(&last_line, &format!("restarting it in {delay_ms} ms"));
    }
}

fn measure(machine: &mut Machine) -> Usage {
    let daemons = SANDBOXES.map(|name| vms::status(machine, name, "process"));
    // The pause lets the daemons close the last sockets, and RCU free what processes left.
    machine.ok("cd /proc/sys/vm; echo 3 >drop_caches; sleep 2; echo 1 >stat_refresh");
    let mut things =
        Vec::from(daemons.map(|id| machine.ok(&format!("echo /proc/{id}/fd/* /proc/{id}/task/*"))));
    things.push(machine.ok("echo /sys/class/net/* /sys/class/input/* /var/lib/lull/*/*"));
    let mut sum = |key: &str, file: &str| -> u64 {
        machine
            .ok(&format!("awk '$1 == \"{key}:\" {{ n += $2 }} END {{ print n }}' {file}"))
            .parse()
            .unwrap()
    };
    Usage {
        things,
        heap_kib: daemons.map(|id| sum("RssAnon", &format!("/proc/{id}/status"))),
        slab_kib: sum("Slab", "/proc/meminfo"),
        // `MemFree` leaves out the free pages on each core's own lists.
        free_kib: sum("MemFree", "/proc/meminfo") + 4 * sum("count", "/proc/zoneinfo"),
    }
}
