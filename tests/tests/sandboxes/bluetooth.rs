//! The Bluetooth sandbox, with BlueZ inside and Bumble's emulated radio outside.

use lull::emulate::qemu::Options;
use lull_system_tests::{Machine, assert_contains, wait_until};
use serde_json::Value;

use crate::{stored, vms};
use lull_system_tests::recorder::{Recorder, press, release};

const VM: &str = "bluetooth";

const SENSOR: &str = "C0:00:00:00:00:01";
const KEYBOARD: &str = "C0:00:00:00:00:02";
const PASSKEY_KEYBOARD: &str = "C0:00:00:00:00:03";
const TYPIST: &str = "C0:00:00:00:00:04";
const PRANKSTER: &str = "C0:00:00:00:00:05";
const NOBODY: &str = "C0:00:00:00:00:99";

const GREETING: &str = "4c756c6c-0001-4000-8000-000000000000";
const NOTE: &str = "4c756c6c-0002-4000-8000-000000000000";
const COUNTER: &str = "4c756c6c-0003-4000-8000-000000000000";
const SECRET: &str = "4c756c6c-0004-4000-8000-000000000000";
const ON_KEYBOARD: &str = "4c756c6c-0101-4000-8000-000000000000";
const ON_PASSKEY_KEYBOARD: &str = "4c756c6c-0102-4000-8000-000000000000";

/// A search ends as soon as it succeeds, so a long one costs nothing.
const UNTIL_FOUND: &str = "--seconds 500";

const KEY_1: u16 = 2;
const KEY_I: u16 = 23;
const KEY_H: u16 = 35;
const KEY_LEFTSHIFT: u16 = 42;
const KEY_SPACE: u16 = 57;

/// Everything but restarts. It leaves the sensor and the keyboard paired.
pub fn check_bluetooth(machine: &mut Machine) {
    vms::wait(machine, VM);
    check_scan(machine);
    check_gatt(machine);
    check_protected_characteristic(machine);
    check_keyboards(machine);
}

fn check_scan(machine: &mut Machine) {
    let mut heard = Vec::new();
    wait_until("all five devices to be heard", || {
        heard = list(machine, "scan --seconds 1");
        heard.len() == 5
    });
    assert_eq!((&heard[0]["address"], &heard[0]["name"]), (&SENSOR.into(), &"Lull Sensor".into()));
    assert_eq!(heard[4]["name"], "\x1b[2JPrank\x07\u{9b}31m\nster");

    connect(machine, PRANKSTER);
    assert_contains(&bt(machine, "devices"), r"\x1b[2JPrank\x07\u{9b}31m\nster");
    assert_eq!(
        bt(machine, &format!("read {PRANKSTER} {GREETING} --text")),
        r"\x1b]0;title\x07\xff"
    );
    bt(machine, &format!("disconnect {PRANKSTER}"));
    refused(machine, &format!("read {PRANKSTER} {GREETING}"), "not connected");
    refused(machine, &format!("connect {NOBODY} --seconds 1"), "unknown device");
}

fn check_gatt(machine: &mut Machine) {
    connect(machine, SENSOR);
    let services = list(machine, &format!("services {SENSOR}"));
    let note = services.iter().find(|entry| entry["characteristic"] == NOTE).unwrap();
    assert_eq!(note["properties"], serde_json::json!(["read", "write"]));
    assert_eq!(bt(machine, &format!("read {SENSOR} {GREETING} --text")), "hello over the air");

    let longest: String = (0..512).map(|n| format!("{:02x}", n % 251)).collect();
    bt(machine, &format!("write {SENSOR} {NOTE} {longest}"));
    assert_eq!(bt(machine, &format!("read {SENSOR} @{}", note["handle"])), longest);
    assert_eq!(bt(machine, &format!("notify {SENSOR} {COUNTER} --text --count 3")), "1\n2\n3");

    refused(machine, &format!("read {SENSOR} 2a19"), "no such characteristic");
    refused(machine, &format!("write {SENSOR} {GREETING} 00"), "does not offer `write`");
}

fn check_protected_characteristic(machine: &mut Machine) {
    refused(machine, &format!("read {SENSOR} {SECRET}"), "needs pairing");
    assert!(!is(machine, SENSOR, "paired"));
    assert_eq!(bt(machine, &format!("read {SENSOR} {GREETING} --text")), "hello over the air");
    pair(machine, SENSOR);
    assert_eq!(bt(machine, &format!("read {SENSOR} {SECRET} --text")), "for paired eyes only");
}

fn check_keyboards(machine: &mut Machine) {
    connect(machine, TYPIST);
    connect(machine, KEYBOARD);
    refused(machine, &format!("write {TYPIST} {ON_KEYBOARD} --text x"), "ATT error 0x80");
    let inputs = |machine: &mut Machine| vms::run(machine, VM, "cat /proc/bus/input/devices");
    assert_eq!(inputs(machine), "");
    stored::assert_needs_the_disk(machine, VM, &format!("lullctl bt pair {KEYBOARD}"));
    assert!(!is(machine, KEYBOARD, "paired"));
    pair(machine, KEYBOARD);
    assert_contains(&inputs(machine), "Lull Keyboard");
    check_typing(machine, ON_KEYBOARD);

    assert_contains(&enter_passkey(machine, "$((1$key % 999999))"), "pairing failed");
    assert!(!is(machine, PASSKEY_KEYBOARD, "paired"));
    assert_eq!(enter_passkey(machine, "$key"), "");
    check_typing(machine, ON_PASSKEY_KEYBOARD);
    forget_passkey_keyboard(machine);
}

/// The main Linux's copy must lose the pairing too, or a restart would bring it back.
fn forget_passkey_keyboard(machine: &mut Machine) {
    let (forget, file) = (format!("lullctl bt forget {PASSKEY_KEYBOARD}"), stored::file(VM));
    let size = |machine: &mut Machine| -> usize {
        machine.ok(&format!("stat -c %s {file}")).parse().unwrap()
    };
    stored::assert_encrypted(machine, VM, "Lull Passkey Keyboard");
    stored::assert_needs_the_disk(machine, VM, &forget);
    assert!(is(machine, PASSKEY_KEYBOARD, "paired"));
    let before = size(machine);
    machine.ok(&forget);
    assert!(size(machine) < before);
    assert!(!is(machine, PASSKEY_KEYBOARD, "paired"));
}

/// Pairs, and types what the shell makes of `digits`, given the `$key` shown. Returns any error.
fn enter_passkey(machine: &mut Machine, digits: &str) -> String {
    let pair = format!("lullctl bt pair {PASSKEY_KEYBOARD} {UNTIL_FOUND}");
    let enter = format!("lullctl bt write {TYPIST} {ON_PASSKEY_KEYBOARD} --text {digits}");
    machine.run(&format!("{pair} | while read -r _ key _; do {enter}; done")).error_text()
}

/// Has a keyboard type, and reads the keys from the main Linux's input device.
fn check_typing(machine: &mut Machine, hand: &str) {
    let write = |text| format!("lullctl bt write {TYPIST} {hand} --text '{text}'");
    let keys = Recorder::start(machine, "Lull bluetooth keyboard");
    // Keys that are typed before every layer listens are lost.
    wait_until("a first key", || {
        machine.run(&write(" "));
        !keys.events(machine).is_empty()
    });
    machine.ok(&write("Hi1"));
    keys.wait_for(machine, release(KEY_1));
    let spaces = keys.events(machine).iter().filter(|&&key| key == press(KEY_SPACE)).count();
    let mut expected = [press(KEY_SPACE), release(KEY_SPACE)].repeat(spaces);
    expected.extend([press(KEY_LEFTSHIFT), press(KEY_H), release(KEY_LEFTSHIFT), release(KEY_H)]);
    expected.extend([press(KEY_I), release(KEY_I), press(KEY_1), release(KEY_1)]);
    keys.expect(machine, &expected);
}

/// Panics the sandbox in mid-notification, and checks that all returns. It needs the pairings.
pub fn check_recovery(machine: &mut Machine) {
    connect(machine, SENSOR);
    let notify = format!("lullctl bt notify {SENSOR} {COUNTER} --text");
    machine.ok(&format!(": >/tmp/notify; ({notify}; echo status $?) >/tmp/notify 2>&1 &"));
    wait_until("a notification", || machine.run("grep -q '^[0-9]' /tmp/notify").status == 0);
    vms::panic(machine, VM);
    wait_until("the command to end", || machine.run("grep -q status /tmp/notify").status == 0);
    let output = machine.ok("cat /tmp/notify");
    assert_contains(&output, "will be restarted");
    assert_contains(&output, "status 1");
    check_link(machine);
}

/// Checks that the pairings of [`check_bluetooth`] work, and that the keyboard is back unasked.
pub fn check_link(machine: &mut Machine) {
    vms::wait(machine, VM);
    wait_until("the keyboard to reconnect", || is(machine, KEYBOARD, "connected"));
    assert!(is(machine, SENSOR, "paired"));
    assert!(!is(machine, PASSKEY_KEYBOARD, "paired"));
    connect(machine, SENSOR);
    assert_eq!(bt(machine, &format!("read {SENSOR} {SECRET} --text")), "for paired eyes only");
    connect(machine, TYPIST);
    check_typing(machine, ON_KEYBOARD);
}

/// Abandons one pairing halfway, then pairs with a passkey that the user chose.
fn check_given_passkey(machine: &mut Machine) {
    let pair = format!("lullctl bt pair {PASSKEY_KEYBOARD} {UNTIL_FOUND}");
    let process = machine.ok(&format!(": >/tmp/pair; {pair} >/tmp/pair 2>&1 & echo $!"));
    wait_until("a passkey", || machine.run("grep -q Type /tmp/pair").status == 0);
    refused(machine, &format!("pair {SENSOR}"), "another device is being paired");
    machine.ok(&format!("kill {process}"));
    wait_until("the pairing to end", || {
        machine.run(&format!("lullctl bt pair {SENSOR}")).status == 0
    });

    let enter = format!("lullctl bt write {TYPIST} {ON_PASSKEY_KEYBOARD} --text 004711");
    let enter = format!("while kill -0 $! && ! {enter}; do :; done");
    machine.ok(&format!("{pair} --passkey 4711 & {enter}; wait $!"));
    assert!(is(machine, PASSKEY_KEYBOARD, "paired"));
    forget_passkey_keyboard(machine);
}

#[test]
#[ignore = "needs --full"]
fn bluetooth_pairings_outlast_a_reboot() {
    let state = tempfile::tempdir().unwrap();
    let options =
        Options { state: Some(state.path().into()), ..lull_system_tests::system("bluetooth") };
    let mut machine = Machine::boot(&options);
    check_bluetooth(&mut machine);
    check_given_passkey(&mut machine);
    check_recovery(&mut machine);
    machine.guest.power_off(lull_system_tests::PATIENCE).unwrap();
    drop(machine);
    check_link(&mut Machine::boot(&options));
}

/// Removing a keyboard the wrong way corrupts BlueZ's heap, which shows only after a few rounds.
#[test]
#[ignore = "needs --full"]
fn a_keyboard_can_be_paired_and_forgotten_again_and_again() {
    let machine = &mut Machine::boot(&lull_system_tests::system("bluetooth"));
    for _ in 0..20 {
        pair(machine, KEYBOARD);
        bt(machine, &format!("forget {KEYBOARD}"));
    }
    assert_eq!(vms::status(machine, VM, "failures"), 0);
}

#[track_caller]
fn bt(machine: &mut Machine, arguments: &str) -> String {
    machine.ok(&format!("lullctl bt {arguments}"))
}

#[track_caller]
fn refused(machine: &mut Machine, arguments: &str, cause: &str) {
    assert_contains(&machine.fails(&format!("lullctl bt {arguments}")), cause);
}

#[track_caller]
fn connect(machine: &mut Machine, device: &str) {
    bt(machine, &format!("connect {device} {UNTIL_FOUND}"));
}

#[track_caller]
fn pair(machine: &mut Machine, device: &str) {
    bt(machine, &format!("pair {device} {UNTIL_FOUND}"));
}

#[track_caller]
fn list(machine: &mut Machine, arguments: &str) -> Vec<Value> {
    serde_json::from_str(&bt(machine, &format!("{arguments} --json"))).unwrap()
}

#[track_caller]
fn is(machine: &mut Machine, device: &str, state: &str) -> bool {
    list(machine, "devices").iter().any(|entry| entry["address"] == device && entry[state] == true)
}
