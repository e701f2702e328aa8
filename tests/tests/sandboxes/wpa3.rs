//! A network that gains WPA3, and then a namesake that has only WPA2.

use lull::emulate::peers::wifi::ACCESS_POINT;
use lull_system_tests::{Machine, PATIENCE, assert_contains, wait_until};
use serde_json::{Value, json};

use crate::stored;
use crate::wifi::{CONNECT, VM, status};

/// In the released format: `lull-open`, and `lull-demo` as the favourite.
const VERSION_1: &[u8] = include_bytes!("fixtures/wifi-data-1");
/// Turns `lull-open` into a second `lull-demo` that has WPA2 and WPA3.
const MIXED: &str = r"s/^ssid=lull-open/ssid=lull-demo\nwpa=2\nwpa_key_mgmt=WPA-PSK SAE\nrsn_pairwise=CCMP\nieee80211w=1\nwpa_passphrase=lullaby-demo/";
const MIXED_ADDRESS: &str = "02:54:00:4c:00:11";

pub fn check_old_networks_move_to_wpa3_for_good(machine: &mut Machine) {
    offer_both(machine);
    stored::restart_with(machine, VM, VERSION_1);
    stored::assert_encrypted(machine, VM, "lullaby-demo");
    assert_eq!(machine.ok("lullctl wifi known"), "lull-demo\nlull-open");
    wait_until("the link", || status(machine)["state"] == "connected");
    assert_joined_with_wpa3(machine);

    // It passes over its favourite, both as it roams and after a restart.
    edit_access_point(machine, "");
    wait_until("the other network", || is_on_the_open_network(machine));
    machine.ok("lullctl restart wifi");
    wait_until("the other network", || is_on_the_open_network(machine));
    assert_contains(&machine.fails(CONNECT), "is stored as a WPA3 network");

    machine.ok(&format!("lullctl wifi forget lull-demo && {CONNECT}"));
    assert_eq!(status(machine)["security"], "wpa2");
    machine.ok("lullctl wifi disconnect");
    offer_both(machine);
    machine.ok(CONNECT);
    assert_joined_with_wpa3(machine);
}

/// Gives `lull-open` a new name and new settings for each.
pub fn check_each_kind_of_network(machine: &mut Machine) {
    let (digits, wpa3) =
        ("a".repeat(64), r"wpa=2\nrsn_pairwise=CCMP\nieee80211w=1\nwpa_key_mgmt=SAE");
    let cases = [
        (format!(r"{wpa3}\nsae_password=tiny5"), "tiny5", "connected"),
        (
            format!(r"{wpa3} WPA-PSK\nwpa_passphrase=another-one\nsae_password={digits}"),
            &digits,
            "connected",
        ),
        (r"wpa=1\nwpa_passphrase=lullaby-demo".into(), "lullaby-demo", "uses the first WPA"),
        (r"wpa=2\nrsn_pairwise=CCMP\nieee80211w=2\nwpa_key_mgmt=OWE".into(), "", "Enhanced Open"),
        ("max_num_sta=0".into(), "", "is full"),
    ];
    machine.ok("lullctl wifi disconnect");
    for (number, (settings, password, outcome)) in cases.into_iter().enumerate() {
        let name = format!("kind-{number}");
        edit_access_point(machine, &format!(r"s/^ssid=lull-open/ssid={name}\n{settings}/"));
        wait_until("the network", || machine.ok("lullctl wifi scan").contains(&name));
        let said = machine.run(&format!("lullctl wifi connect {name} {password} 2>&1")).text();
        assert_contains(&said, outcome);
        machine.ok("lullctl wifi disconnect");
    }
}

#[track_caller]
fn assert_joined_with_wpa3(machine: &mut Machine) {
    let status = status(machine);
    assert_eq!(json!([status["bssid"], status["security"]]), json!([MIXED_ADDRESS, "wpa3"]));
}

fn is_on_the_open_network(machine: &mut Machine) -> bool {
    let status = status(machine);
    assert_ne!(status["security"], "wpa2");
    status["ssid"] == "lull-open"
}

fn offer_both(machine: &mut Machine) {
    edit_access_point(machine, MIXED);
    wait_until("a scan that finds WPA2 and WPA3", || {
        let all: Vec<Value> =
            serde_json::from_str(&machine.ok("lullctl wifi scan --json")).unwrap();
        let offers = |kind| all.iter().any(|n| n["ssid"] == "lull-demo" && n["security"] == kind);
        offers("wpa2") && offers("wpa3")
    });
}

/// Starts hostapd again, with its usual settings as sed's `script` changes them.
fn edit_access_point(machine: &mut Machine, script: &str) {
    let access_point = machine.guest.peer(ACCESS_POINT).unwrap();
    let mark = access_point.log().len();
    let line = format!(
        "sed '{script}' /etc/lull/hostapd.conf >/run/edited.conf; kill $(pidof hostapd); \
         while pidof hostapd; do sleep 0.2; done; hostapd -B /run/edited.conf; echo edit {mark}: $?"
    );
    access_point.send_line(&line).unwrap();
    access_point.wait_for_log(&format!("edit {mark}: 0"), PATIENCE).unwrap();
}
