//! Isolated Linux VMs and the sandboxes built on them. A boot is slow, so each serves many checks.

mod bluetooth;
mod commands;
mod dedicated;
mod hostile;
mod plain;
mod restarts;
mod stored;
mod usb;
mod vms;
mod wifi;
mod wpa3;

use lull::emulate::qemu::Options;
use lull_system_tests::verifier::{NONCE, Verifier, token};
use lull_system_tests::{Machine, assert_contains, scenarios};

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
    scenarios!(machine, [
        commands::check_commands("usb")
            => usb::check_usb
            => usb::check_held_keys_come_up_at_a_panic
            => bluetooth::check_bluetooth
            => bluetooth::check_recovery
            => wifi::check_wifi
            => wifi::check_recovery
            => wifi::check_a_killed_daemon_comes_back
            => stored::check_each_vm_has_a_key_of_its_own
            => check_tokens
            => check_the_main_linux,
    ]);
}

/// The `trust` suite's system has neither of these kinds of VM.
fn check_tokens(machine: &mut Machine) {
    let verifier = Verifier::of(machine);
    for (name, shown) in [("wifi", "wifi (isolated-linux)"), ("optee", "optee (optee)")] {
        let token = token(machine, &format!("attest {name}"));
        assert_contains(&verifier.verify(&token, NONCE, &["--vm", name], 0), shown);
    }
}

/// Comes last, when every link has been used.
fn check_the_main_linux(machine: &mut Machine) {
    // These are listed whether they are modules or built in.
    let find = "ls /sys/module | grep -x -e cfg80211 -e mac80211 -e bluetooth -e usbcore; true";
    assert_eq!(machine.ok(find), "");
    let found = SANDBOXES.map(|name| vms::run(machine, name, find));
    assert_eq!(found, ["cfg80211\nmac80211", "bluetooth", "usbcore"]);

    assert_eq!(machine.call("echo", "hello"), "hello");
    assert_eq!(machine.ok("printf abc | lullctl call sha256 | wc -c"), "32");
    assert_contains(&machine.ok("xtest -t regression 1004"), "of which 0 failed");
    assert_eq!(machine.ok("dmesg | grep -E 'WARNING:|BUG:|Oops' || true"), "");
}

#[test]
fn phone_runs_every_sandbox() {
    check_phone(&mut boot(&phone()));
}
