//! What a user's own TEEs, programs and sandboxes get from the SDK, the manifest and the tool.

mod storage;
mod tutorial;

use std::fs;
use std::path::Path;

use lull::emulate::qemu::{Network, Options};
use lull::host::process;
use lull_system_tests::{Machine, assert_contains, fixture, scenarios, system, tool, wait_until};

const AS_NOBODY: &str = "start-stop-daemon -S -c nobody -n none -a /bin/sh -- -c";
/// That of RFC 6238, whose code at 59 seconds is 287082.
const SECRET: &str = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ";

#[test]
fn a_users_system_has_typed_calls_storage_clients_and_the_hosts_folder() {
    let folder = tempfile::tempdir().unwrap();
    let share = &folder.path().join("a, folder");
    fs::create_dir(share).unwrap();
    let machine = &mut Machine::boot(&Options {
        state: Some(folder.path().join("state")),
        share: Some(share.clone()),
        net: Some(Network::Restricted),
        ..system("sdk")
    });
    scenarios!(
        machine,
        [
            the_manifest_installs_files_and_a_c_client,
            each_user_and_each_tee_has_its_own_accounts,
            a_tee_learns_the_user_and_the_group,
            mistakes_in_a_call_are_named,
            a_crash_shows_the_users_function_and_its_callers,
            the_hosts_folder_and_network_are_there(share),
            a_users_sandbox_passes_what_it_declares,
            storage::an_old_or_missing_file_is_an_error,
            storage::it_holds_what_the_manual_says,
            storage::no_kill_or_restart_loses_what_was_acknowledged,
            storage::without_its_daemon_a_call_fails_and_the_vault_goes_on,
        ]
    );
    assert_eq!(machine.ok("dmesg | grep -E 'WARNING:|BUG:|Oops' || true"), "");
}

fn the_manifest_installs_files_and_a_c_client(machine: &mut Machine) {
    assert_eq!(machine.ok("cat /etc/motto; greeter"), "Small enough to audit.\nhello");
}

fn each_user_and_each_tee_has_its_own_accounts(machine: &mut Machine) {
    machine.ok(&format!("{AS_NOBODY} 'echo {SECRET} | otp add mail'"));
    let at_59 = r#"lullctl call totp code "{\"account\": \"mail\", \"time\": 59}""#;
    assert_eq!(machine.ok(&format!("{AS_NOBODY} '{at_59}'")), "\"287082\"");
    assert_eq!(machine.ok(&format!("{AS_NOBODY} 'otp mail'")).len(), 6);
    assert_eq!(machine.fails("otp mail"), "otp: you have no account of that name\n");
    assert_contains(&machine.fails("lullctl call keeper code"), "no account of that name");
    let add = format!(r#"lullctl call keeper code '{{"secret": "{SECRET}"}}'"#);
    assert_eq!(machine.ok(&add), "\"287082\"");
}

fn a_tee_learns_the_user_and_the_group(machine: &mut Machine) {
    machine.ok("chmod 666 /dev/lull/keeper");
    let whoami = "lullctl call keeper whoami";
    machine.ok("echo other:x:1234:56::/:/bin/sh >>/etc/passwd");
    assert_eq!(machine.ok(&format!("su other -c '{whoami}'; {whoami}")), "[1234,56]\n[0,0]");
}

fn mistakes_in_a_call_are_named(machine: &mut Machine) {
    for (words, complaint) in [
        ("keeper cuont", "the methods are: whoami, count"),
        ("keeper fill", "needs the argument `size`"),
        ("keeper fill '{size: 1}'", "bad arguments"),
        ("keeper </dev/null", "only calls of methods"),
        ("echo count", "has no methods"),
    ] {
        assert_contains(&machine.fails(&format!("lullctl call {words}")), complaint);
    }
    let saved_on_windows = r#"printf '\357\273\277{"size":\r\n 3}\r\n'"#;
    assert_eq!(machine.ok(&format!("{saved_on_windows} | lullctl call keeper fill -")), "3");
}

fn a_crash_shows_the_users_function_and_its_callers(machine: &mut Machine) {
    for wildly in [false, true] {
        machine.fails(&format!(r#"lullctl call keeper crash '{{"wildly": {wildly}}}'"#));
        machine.ok("lullctl restart keeper");
    }
    let log = tempfile::NamedTempFile::new().unwrap();
    fs::write(&log, machine.ok("lullctl log keeper")).unwrap();
    let mut symbolize = tool();
    symbolize.args(["symbolize", "--vm", "keeper", "--system"]).arg(fixture("systems/sdk.toml"));
    let report = process::run(symbolize.arg(log.path())).unwrap();
    let (panic, exception) = report.split_once("lull: fault: ").unwrap();
    for crash in [panic, exception] {
        for part in ["inner_function", "outer_function", "crash", "keeper/src/main.rs:"] {
            assert_contains(crash, part);
        }
    }
}

fn the_hosts_folder_and_network_are_there(machine: &mut Machine, share: &Path) {
    for text in ["first", "changed"] {
        fs::write(share.join("in"), text).unwrap();
        machine.ok("cat /share/in >/share/out");
        assert_eq!(fs::read_to_string(share.join("out")).unwrap(), text);
    }
    // A restricted network answers only ARP and DHCP.
    machine.ok("arping -c 1 -w 60 -I eth0 10.0.2.2 && ip route | grep -q 'default via 10.0.2.2'");
}

fn a_users_sandbox_passes_what_it_declares(machine: &mut Machine) {
    machine.ok("lullctl wait keypad");
    let devices = machine.ok("cat /sys/class/input/event*/device/name");
    assert!(devices.contains("keyboard") && !devices.contains("mouse"), "{devices}");
    machine.ok("cat /dev/input/event0 >/tmp/events &");
    wait_until("a key", || {
        machine.guest.monitor("sendkey a").unwrap();
        machine.run("[ -s /tmp/events ]").status == 0
    });
}
