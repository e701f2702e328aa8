//! What the sandboxes store in the main Linux.

use std::collections::BTreeSet;

use lull_system_tests::{Machine, assert_contains};

use crate::{SANDBOXES, vms};

pub fn file(name: &str) -> String {
    format!("/var/lib/lull/{name}/data")
}

pub fn checksum(machine: &mut Machine, name: &str) -> String {
    machine.ok(&format!("sha256sum <{}", file(name)))
}

/// Gives a VM's next generation this file.
pub fn restart_with(machine: &mut Machine, name: &str, bytes: &[u8]) {
    let escaped: String = bytes.iter().map(|byte| format!("\\{byte:03o}")).collect();
    machine.ok(&format!("printf '{escaped}' >{} && lullctl restart {name}", file(name)));
    vms::wait(machine, name);
}

/// The VM has stored `secret`, and the main Linux cannot find it.
#[track_caller]
pub fn assert_encrypted(machine: &mut Machine, name: &str, secret: &str) {
    assert_eq!(machine.ok(&format!("head -c 12 {}", file(name))), "LULLDATA\x02\0\0\0");
    assert_eq!(machine.run(&format!("grep -r '{secret}' /var/lib/lull")).status, 1);
}

/// While nothing can be written, `command` fails and leaves the file as it was.
#[track_caller]
pub fn assert_needs_the_disk(machine: &mut Machine, name: &str, command: &str) {
    let (before, file) = (checksum(machine, name), file(name));
    let obstacle = format!("$(dirname {file})/.unfinished");
    machine.ok(&format!("mkdir {obstacle}"));
    assert_contains(&machine.fails(command), &format!("cannot write {file}"));
    machine.ok(&format!("rmdir {obstacle}"));
    assert_eq!(checksum(machine, name), before);
}

pub fn check_each_vm_has_a_key_of_its_own(machine: &mut Machine) {
    let key = "/sys/firmware/devicetree/base/security-vm-key";
    let show = format!("stat -c %a {key}; xxd -p -c 32 {key}");
    let keys = BTreeSet::from(SANDBOXES.map(|name| vms::run(machine, name, &show)));
    assert_eq!(keys.len(), SANDBOXES.len());
    let mains_tree = machine.ok("xxd -p /sys/firmware/fdt | tr -d '\\n'");
    for shown in keys {
        let key = shown.strip_prefix("400\n").unwrap();
        assert!(key.len() == 64 && !mains_tree.contains(key), "{key}");
    }
}
