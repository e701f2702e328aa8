//! `phone`, with a core for each sandbox.

use std::fs;

use lull::emulate::qemu::Options;
use lull_system_tests::{Machine, fixture};

use crate::{SANDBOXES, boot, check_phone};

const MAIN_CORES: usize = 2;

#[test]
#[ignore = "needs --full"]
fn phone_runs_on_dedicated_cores_and_leaves_linux_without_exits() {
    let mut text = fs::read_to_string(fixture("../hyp/systems/phone.toml")).unwrap();
    for (core, name) in (MAIN_CORES..).zip(SANDBOXES) {
        let table = format!("[tee.{name}]\n");
        text = text.replace(&table, &format!("{table}cores = [{core}]\n"));
    }
    let folder = tempfile::tempdir().unwrap();
    let manifest = folder.path().join("phone-dedicated.toml");
    fs::write(&manifest, text.replace("cpus = 2", "cpus = 5")).unwrap();
    let add = vec![fixture("scripts")];

    let machine = &mut boot(&Options { system: Some(manifest), add, ..Options::default() });
    assert_eq!(machine.ok("nproc"), MAIN_CORES.to_string());
    check_phone(machine);
    check_idle_links_cause_no_exits(machine);
}

fn check_idle_links_cause_no_exits(machine: &mut Machine) {
    // A link is not idle while Linux looks for IPv6 routers or checks on its neighbours.
    machine.ok("echo 1 >/proc/sys/net/ipv6/conf/wifi/disable_ipv6; sleep 15");
    assert_eq!(machine.ok("cat /sys/class/net/wifi/carrier"), "1");
    // Longer than the time between two pings, were there any.
    let idle = machine.count_exits("sh /host/load.sh; sleep 15");
    println!("with idle links: {idle:?}");
    assert_eq!(idle.to_el2_by_core[..MAIN_CORES], [0; MAIN_CORES], "{idle:?}");
    assert!(idle.to_el1 > 1000 && idle.to_el2 > 0, "{idle:?}");

    let control = machine.count_exits("lullctl wait usb");
    assert_ne!(control.to_el2_by_core[..MAIN_CORES], [0; MAIN_CORES], "{control:?}");
}
