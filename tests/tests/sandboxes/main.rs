//! Isolated Linux VMs and the sandboxes built on them. A boot is slow, so each serves many checks.

mod bluetooth;
mod commands;
mod dedicated;
mod hostile;
mod input;
mod plain;
mod usb;
mod vms;
mod wifi;

use lull::qemu::Options;
use lull_system_tests::Machine;

/// The VMs of `phone`.
const SANDBOXES: [&str; 3] = ["wifi", "bluetooth", "usb"];

fn phone() -> Options {
    Options { system: Some("phone".into()), ..Options::default() }
}

/// Boots a system with `phone`'s VMs, and waits until they are up.
fn boot(options: &Options) -> Machine {
    let mut machine = Machine::boot(options);
    SANDBOXES.iter().for_each(|name| vms::wait(&mut machine, name));
    machine
}

fn check_phone(machine: &mut Machine) {
    commands::check_commands(machine, "usb");
    usb::check_usb(machine);
    usb::check_held_keys_come_up_at_a_panic(machine);
    bluetooth::check_bluetooth(machine);
    bluetooth::check_recovery(machine);
    wifi::check_wifi(machine);
    wifi::check_recovery(machine);
    check_the_main_linux(machine);
}

/// Comes last, when every link has been used.
fn check_the_main_linux(machine: &mut Machine) {
    let stacks = "' (hci_register_dev|wiphy_register|ieee80211_register_hw|usb_add_hcd)\\b'";
    let count = format!("grep -c -E {stacks} /proc/kallsyms");
    assert_eq!(machine.run(&count).text().trim(), "0");
    // The control: the same search finds each stack where it belongs.
    for name in SANDBOXES {
        assert_ne!(vms::run(machine, name, &count), "0", "{name}");
    }

    assert_eq!(machine.call("echo", "hello"), "hello");
    assert_eq!(machine.ok("printf abc | lullctl call sha256 | wc -c"), "32");
    machine.ok("xtest 1001 4001");
    assert_eq!(machine.ok("dmesg | grep -E 'WARNING:|BUG:|Oops' || true"), "");
}

#[test]
fn phone_runs_every_sandbox() {
    check_phone(&mut boot(&phone()));
}

#[test]
#[ignore = "needs --full"]
fn phone_runs_on_gic_v2() {
    check_phone(&mut boot(&Options { gic: Some(2), ..phone() }));
}
