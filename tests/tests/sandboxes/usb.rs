//! The USB sandbox, on QEMU's xHCI controller and devices.

use lull_system_tests::{Machine, assert_contains, wait_until};
use serde_json::{Value, json};

use crate::vms;
use lull_system_tests::recorder::{Recorder, motion, press, release};

pub const KEYBOARD: &str = "Lull usb keyboard";
pub const KEY_A: u16 = 30;
const KEY_H: u16 = 35;
const LEFT_SHIFT: u16 = 42;
const LEFT_BUTTON: u16 = 0x110;

pub fn check_usb(machine: &mut Machine) {
    check_typing(machine);
    check_a_mouse(machine);
    check_a_disk_is_blocked(machine);
}

/// SysRq and Power reach the sandbox like any key, and go no further.
pub fn check_typing(machine: &mut Machine) {
    wait_for_inputs(machine, 1);
    let keys = Recorder::start(machine, KEYBOARD);
    for key in ["h", "sysrq", "power", "a"] {
        set_key(machine, key, true);
        set_key(machine, key, false);
    }
    keys.expect(machine, &[press(KEY_H), release(KEY_H), press(KEY_A), release(KEY_A)]);
}

pub fn check_held_keys_come_up_at_a_panic(machine: &mut Machine) {
    let keys = hold_shift(machine);
    let generation = vms::generation(machine, "usb");
    vms::panic(machine, "usb");
    expect_shift_to_come_up(machine, keys);
    vms::wait(machine, "usb");
    assert_eq!(vms::generation(machine, "usb"), generation + 1);
    check_typing(machine);
}

/// Returns once the main Linux has seen the key go down.
pub fn hold_shift(machine: &mut Machine) -> Recorder {
    wait_for_inputs(machine, 1);
    let keys = Recorder::start(machine, KEYBOARD);
    set_key(machine, "shift", true);
    keys.wait_for(machine, press(LEFT_SHIFT));
    keys
}

/// Only then does the real key come up.
pub fn expect_shift_to_come_up(machine: &mut Machine, keys: Recorder) {
    keys.expect(machine, &[press(LEFT_SHIFT), release(LEFT_SHIFT)]);
    set_key(machine, "shift", false);
}

fn check_a_mouse(machine: &mut Machine) {
    plug(machine, json!({ "driver": "usb-mouse", "id": "mouse" }));
    wait_for_inputs(machine, 2);
    let mouse = Recorder::start(machine, "Lull usb mouse");
    send(machine, "rel", json!({ "axis": "x", "value": 7 }));
    mouse.wait_for(machine, motion(0, 7));
    send(machine, "btn", json!({ "button": "left", "down": true }));
    mouse.wait_for(machine, press(LEFT_BUTTON));
    unplug(machine, "mouse");
    mouse.expect(machine, &[motion(0, 7), press(LEFT_BUTTON), release(LEFT_BUTTON)]);
    wait_for_inputs(machine, 1);
}

fn check_a_disk_is_blocked(machine: &mut Machine) {
    let drive = json!({ "driver": "null-co", "node-name": "stick" });
    machine.guest.qmp("blockdev-add", drive).unwrap();
    let serial = "evil\x1b[2J\nusb: fine";
    plug(
        machine,
        json!({ "driver": "usb-storage", "id": "disk", "drive": "stick", "serial": serial }),
    );
    let line = expect_blocked(machine, "storage");
    assert_contains(&line, r"QEMU USB HARDDRIVE evil\x1b[2J\nusb: fine");
    unplug(machine, "disk");
}

/// For a sandbox that allows only keyboards.
pub fn check_a_mouse_is_blocked(machine: &mut Machine) {
    plug(machine, json!({ "driver": "usb-mouse", "id": "mouse" }));
    assert_contains(&expect_blocked(machine, "mouse"), "QEMU USB Mouse");
    assert_eq!(machine.ok("cat /sys/class/input/event*/device/name | grep Lull"), KEYBOARD);
    unplug(machine, "mouse");
}

/// Checks that the one blocked device is logged, listed and has no interface. Returns the log's line.
fn expect_blocked(machine: &mut Machine, class: &str) -> String {
    let find = format!("lullctl log usb | grep 'usb: {class} blocked'");
    wait_until("the verdict", || machine.run(&find).status == 0);
    let list = machine.ok("lullctl usb list");
    let rows: Vec<Vec<_>> = list.lines().map(|row| row.split_whitespace().collect()).collect();
    assert!(rows.iter().any(|row| row[2..4] == ["keyboard", "-"]), "{list}");
    let port = rows.iter().find(|row| row[2..4] == ["-", class]).expect(&list)[0];
    let state = format!("cd /sys/bus/usb/devices; cat {port}/authorized; echo {port}:*");
    assert_eq!(vms::run(machine, "usb", &state), format!("0\n{port}:*"));
    machine.ok(&find)
}

/// Waits until the agent reads so many input devices.
fn wait_for_inputs(machine: &mut Machine, count: usize) {
    let open = "ls -l /proc/$(pidof agent)/fd | grep -c /dev/input/event; true";
    wait_until("the input devices", || vms::run(machine, "usb", open) == count.to_string());
}

fn plug(machine: &mut Machine, mut device: Value) {
    device["bus"] = "usb.0".into();
    machine.guest.qmp("device_add", device).unwrap();
}

fn unplug(machine: &mut Machine, id: &str) {
    machine.guest.qmp("device_del", json!({ "id": id })).unwrap();
}

fn set_key(machine: &mut Machine, key: &str, down: bool) {
    send(machine, "key", json!({ "down": down, "key": { "type": "qcode", "data": key } }));
}

fn send(machine: &mut Machine, kind: &str, data: Value) {
    let events = json!({ "events": [{ "type": kind, "data": data }] });
    machine.guest.qmp("input-send-event", events).unwrap();
}
