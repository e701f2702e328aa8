//! The WiFi sandbox, against the emulated access point.

use lull::Toolchain;
use lull::emulate::peers::wifi::{ACCESS_POINT, READY, SAMPLE_SIZE, served_folder};
use lull::emulate::qemu::Options;
use lull_system_tests::{Machine, PATIENCE, assert_contains, system, wait_until};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{stored, vms, wpa3};

pub const VM: &str = "wifi";
pub const CONNECT: &str = "lullctl wifi connect lull-demo lullaby-demo";
/// The access point's address on `lull-demo`.
const ROUTER: &str = "192.0.2.1";
/// The WPA3 network's name, as it is shown and in hexadecimal, and its password.
const ODD_NAME: &str = r#"café "3"\x1b[7m\xff"#;
const ODD_HEX: &str = "636166c3a9202233221b5b376dff";
const ODD_PASSWORD: &str = r#"say "$lull"; #3"#;
const NEWER: &[u8] = b"LULLDATA\x01\0\0\0\x29\x57\xde\xab\x09";

/// Leaves the link up, with an address.
pub fn check_wifi(machine: &mut Machine) {
    machine.guest.peer(ACCESS_POINT).unwrap().wait_for_log(READY, PATIENCE).unwrap();
    assert_eq!(status(machine), json!({ "state": "disconnected" }));
    check_scan(machine);
    check_bad_input(machine);

    machine.ok("echo lullaby-demo | lullctl wifi connect lull-demo");
    assert_eq!(status(machine)["security"], "wpa2");
    lease(machine, "192.0.2");
    assert_eq!(vms::run(machine, VM, "ip -o address | grep -c -v ' lo ' || true"), "0");
    check_transfers(machine, 1 << 20);
    // Of those frames, the sandbox's own IP stack has received none.
    let received = "awk '/^Ip: [0-9]/ { print $4 }' /proc/net/snmp";
    assert_eq!(vms::run(machine, VM, received), "0");
    assert_ne!(machine.ok(received), "0");

    stored::assert_encrypted(machine, VM, "lullaby-demo");
    stored::assert_needs_the_disk(machine, VM, "lullctl wifi forget lull-demo");
    assert_eq!(machine.ok("lullctl wifi known"), "lull-demo");

    // The stored password outlives the wrong one.
    let error = machine.fails("lullctl wifi connect lull-demo not-the-password");
    assert_contains(&error, "wrong password for `lull-demo`");
    check_link(machine);

    machine.ok("lullctl wifi disconnect");
    assert_eq!(
        machine.ok("lullctl wifi status; cat /sys/class/net/wifi/carrier"),
        "disconnected\n0"
    );
    machine.fails(&format!("ping -c 1 -W 1 {ROUTER}"));
    assert_eq!(machine.ok("lullctl wifi connect lull-demo"), "connected to lull-demo");
    check_link(machine);
}

/// No new lease is taken, so the link works only if the interface has kept its address.
pub fn check_a_killed_daemon_comes_back(machine: &mut Machine) {
    let addresses = "ip -4 address show dev wifi | grep inet; cat /sys/class/net/wifi/address";
    let (before, old) = (machine.ok(addresses), vms::status(machine, VM, "process"));
    let meanwhile = format!("kill -KILL {old}; while [ -e /proc/{old} ]; do sleep 0.05; done");
    assert_eq!(machine.ok(&format!("{meanwhile}; {addresses}")), before);
    check_link(machine);
    assert_ne!(vms::status(machine, VM, "process"), old);
}

/// Panics the sandbox during a download, which must then go on as if nothing had happened.
pub fn check_recovery(machine: &mut Machine) {
    check_a_download_outlives_a_panic(machine, 256 << 10);
}

/// The download is stopped once `more` bytes have followed the panic, or at its end.
fn check_a_download_outlives_a_panic(machine: &mut Machine, more: usize) {
    let size = |machine: &mut Machine| machine.ok("stat -c %s /tmp/part").parse::<usize>().unwrap();
    let download = machine.ok(&format!(
        "wget -q -O /tmp/part http://{ROUTER}/sample >/dev/null 2>&1 & echo $!; \
         until [ -s /tmp/part ]; do sleep 0.1; done"
    ));
    vms::panic(machine, VM);
    let before = size(machine);
    assert!(before < SAMPLE_SIZE, "the download had ended before the panic");
    check_link(machine);

    let wanted = SAMPLE_SIZE.min(before + more);
    machine.ok(&format!("until [ $(stat -c %s /tmp/part) -ge {wanted} ]; do sleep 0.5; done"));
    machine.run(&format!("kill {download}"));
    let sum = machine.ok(&format!("head -c {wanted} /tmp/part | sha256sum; rm /tmp/part"));
    assert_eq!(sum, checksum(wanted));
}

/// Waits until the sandbox has joined `lull-demo` by itself, and frames pass both ways.
pub fn check_link(machine: &mut Machine) {
    vms::wait(machine, VM);
    wait_until("the link", || machine.run(&format!("ping -c 1 -W 2 {ROUTER}")).status == 0);
    assert_eq!(status(machine)["ssid"], "lull-demo");
}

fn check_scan(machine: &mut Machine) {
    let mut networks: Vec<Value> = Vec::new();
    // On a busy host, the access point can answer after the scan has left its channel.
    wait_until("a scan that finds three networks", || {
        networks = serde_json::from_str(&machine.ok("lullctl wifi scan --json")).unwrap();
        networks.len() >= 3
    });
    let seen: Vec<_> = networks.iter().map(|n| json!([n["ssid"], n["security"]])).collect();
    assert_eq!(
        json!(seen),
        json!([["lull-demo", "wpa2"], ["lull-open", "open"], [ODD_NAME, "wpa3"]])
    );
    assert_eq!(
        (&networks[2]["ssid_hex"], &networks[2]["frequency"]),
        (&json!(ODD_HEX), &json!(2437))
    );
}

fn check_bad_input(machine: &mut Machine) {
    for (arguments, cause) in [
        ("connect lull-demo short", "8 to 63 bytes"),
        ("connect lull-demo </dev/null", "`lull-demo` needs a password"),
        ("connect lull-open a-password", "is an open network"),
        ("connect ''", "1 to 32 bytes"),
        ("forget lull-demo", "no network called `lull-demo` is stored"),
    ] {
        assert_contains(&machine.fails(&format!("lullctl wifi {arguments}")), cause);
    }
}

/// Fetches the first `size` bytes of the sample, and sends them back.
fn check_transfers(machine: &mut Machine, size: usize) {
    machine.ok(&format!("wget -q -O - http://{ROUTER}/sample | head -c {size} >/tmp/part"));
    assert_eq!(machine.ok("sha256sum </tmp/part"), checksum(size));
    assert_eq!(machine.ok(&format!("nc {ROUTER} 9000 </tmp/part; rm /tmp/part")), checksum(size));
}

/// What `sha256sum` prints for the first `size` bytes of the sample.
fn checksum(size: usize) -> String {
    let folder = served_folder(&Toolchain::new().unwrap()).unwrap();
    let sample = std::fs::read(folder.join("sample")).unwrap();
    format!("{:x}  -", Sha256::digest(&sample[..size]))
}

#[track_caller]
fn lease(machine: &mut Machine, subnet: &str) {
    machine.ok("udhcpc -i wifi -n -q -t 30");
    assert_contains(&machine.ok("ip -4 address show dev wifi"), &format!("inet {subnet}.1"));
    assert_contains(&machine.ok("ip route"), &format!("default via {subnet}.1 dev wifi"));
    assert_eq!(machine.ok("cat /etc/resolv.conf"), format!("nameserver {subnet}.1"));
}

pub fn status(machine: &mut Machine) -> Value {
    machine.ok("lullctl wifi status --json").parse().unwrap()
}

fn boot(options: &Options) -> Machine {
    let mut machine = Machine::boot(options);
    vms::wait(&mut machine, VM);
    machine.guest.peer(ACCESS_POINT).unwrap().wait_for_log(READY, PATIENCE).unwrap();
    machine
}

#[test]
#[ignore = "needs --full"]
fn wifi_carries_20_mib_each_way_and_recovers() {
    let machine = &mut boot(&system("wifi"));
    check_wifi(machine);
    check_a_download_outlives_a_panic(machine, SAMPLE_SIZE);
    check_transfers(machine, SAMPLE_SIZE);

    // A dead supplicant is a dead sandbox.
    let generation = vms::generation(machine, VM);
    machine.run(&vms::command(VM, "kill $(pidof wpa_supplicant)"));
    wait_until("a restart", || vms::generation(machine, VM) > generation);
    check_link(machine);

    machine.guest.peer(ACCESS_POINT).unwrap().stop();
    wait_until("the link to go", || status(machine)["state"] == "searching");
    assert_eq!(machine.ok("cat /sys/class/net/wifi/carrier"), "0");
}

#[test]
#[ignore = "needs --full"]
fn wifi_joins_the_network_that_is_named() {
    let machine = &mut boot(&system("wifi"));
    assert_contains(&machine.ok("lullctl wifi scan"), &format!("wpa3      {ODD_NAME}"));
    assert_contains(&machine.fails("lullctl wifi connect absent a-password"), "is in range");
    machine.ok("lullctl wifi connect lull-open");
    lease(machine, "198.51.100");

    let connect = format!("lullctl wifi connect --hex {ODD_HEX}");
    for password in ["not-the-password", "tiny5", &"long-".repeat(16), &"a".repeat(64)] {
        assert_contains(&machine.fails(&format!("{connect} {password}")), "wrong password");
    }
    machine.ok(&format!("{connect} '{ODD_PASSWORD}'"));
    lease(machine, "203.0.113");
    assert_eq!(machine.ok("lullctl wifi known"), format!("{ODD_NAME}\nlull-open"));

    machine.ok(&format!("lullctl wifi forget --hex {ODD_HEX}"));
    wait_until("the other network", || status(machine)["ssid"] == "lull-open");

    let access_point = machine.guest.peer(ACCESS_POINT).unwrap();
    let hide = r"sed -i 's/^ssid=lull-demo/ssid=unseen\nignore_broadcast_ssid=1/'";
    let reload = "kill -HUP $(pidof hostapd); sleep 2; echo changed $?";
    access_point.send_line(&format!("{hide} /etc/lull/hostapd.conf; {reload}")).unwrap();
    access_point.wait_for_log("changed 0", PATIENCE).unwrap();
    assert!(!machine.ok("lullctl wifi scan").contains("unseen"));
    machine.ok("lullctl wifi connect --hidden unseen lullaby-demo");
    lease(machine, "192.0.2");
    wpa3::check_each_kind_of_network(machine);
}

#[test]
#[ignore = "needs --full"]
fn wifi_networks_outlive_the_machine() {
    let folder = tempfile::tempdir().unwrap();
    let options = Options { state: Some(folder.path().join("state")), ..system("wifi") };
    let mut machine = boot(&options);
    // More than the daemon would write of what nobody asked for.
    machine.ok("for _ in $(seq 20); do lullctl wifi disconnect || exit; done");
    stored::assert_needs_the_disk(&mut machine, VM, "lullctl wifi connect lull-open");
    assert_eq!(machine.ok("lullctl wifi known"), "");
    machine.ok(CONNECT);
    machine.guest.power_off(PATIENCE).unwrap();
    drop(machine);

    let machine = &mut boot(&options);
    wait_until("the link", || status(machine)["ssid"] == "lull-demo");
    lease(machine, "192.0.2");

    machine.ok("lullctl wifi disconnect && lullctl restart wifi");
    assert_eq!(status(machine)["state"], "disconnected");
    assert_eq!(machine.ok("lullctl wifi known"), "lull-demo");

    check_newer_networks_are_left_alone(machine);
    wpa3::check_old_networks_move_to_wpa3_for_good(machine);
}

/// Only the list in this file is newer, so the agent must hear from its role before it encrypts it.
fn check_newer_networks_are_left_alone(machine: &mut Machine) {
    stored::restart_with(machine, VM, NEWER);
    for command in ["lullctl wifi known", CONNECT, "lullctl wifi disconnect"] {
        let error = machine.fails(command);
        assert_contains(&error, "format 9, from a newer release");
        assert_contains(&error, "move /var/lib/lull/wifi/data away");
    }
    assert_eq!(stored::checksum(machine, VM), format!("{:x}  -", Sha256::digest(NEWER)));
}
