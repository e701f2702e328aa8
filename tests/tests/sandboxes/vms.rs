//! Steps that every area's checks take with a VM.

use lull_system_tests::{Machine, assert_contains};
use serde_json::Value;

/// Waits until the VM's agent is up.
#[track_caller]
pub fn wait(machine: &mut Machine, name: &str) {
    if machine.run(&format!("lullctl wait {name} --timeout 400")).status != 0 {
        let logs = machine.run(&format!("lullctl log {name}; cat /var/log/lull/{name}.log"));
        panic!("`{name}` did not come up:\n{}", logs.text());
    }
}

/// The command that runs the shell line `line` in a VM.
pub fn command(name: &str, line: &str) -> String {
    format!("lullctl run {name} '{}'", line.replace('\'', r"'\''"))
}

/// Runs a shell line that must succeed in a VM, and returns its output.
#[track_caller]
pub fn run(machine: &mut Machine, name: &str, line: &str) -> String {
    machine.ok(&command(name, line))
}

/// A number from `lullctl status`.
#[track_caller]
pub fn status(machine: &mut Machine, name: &str, key: &str) -> u64 {
    let status: Value = machine.ok(&format!("lullctl status {name} --json")).parse().unwrap();
    status[key].as_u64().unwrap()
}

/// The VM's generation.
#[track_caller]
pub fn generation(machine: &mut Machine, name: &str) -> u64 {
    machine.entry("list", name)["generation"].as_u64().unwrap()
}

/// Panics the VM's kernel, and returns once the daemon has seen it stop.
#[track_caller]
pub fn panic(machine: &mut Machine, name: &str) {
    let error = machine.fails(&command(name, "echo c >/proc/sysrq-trigger"));
    assert_contains(&error, &format!("`{name}` stopped unexpectedly"));
}
