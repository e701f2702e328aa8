//! Every kind of TEE, under systemd.

use lull::emulate::peers::wifi::{ACCESS_POINT, READY};
use lull::emulate::qemu::Options;
use lull::host::{files, process};
use lull_system_tests::checks::{check_cores, check_hotplug};
use lull_system_tests::{Machine, PATIENCE, assert_contains, fixture, scenarios, tool, wait_until};

#[test]
#[ignore = "needs --full"]
fn debian_runs_every_kind_of_tee() {
    let folder = tempfile::tempdir().unwrap();
    let host = folder.path().join("host");
    files::create_folder(&host).unwrap();
    let mut pal = tool();
    pal.arg("pal").arg(fixture("../tee-vms/examples/echo")).arg("-o").arg(host.join("echo.pal"));
    process::run(&mut pal).unwrap();
    let options = Options { add: vec![host], ..crate::device(&folder.path().join("device")) };

    let mut linux = Machine::boot(&options);
    scenarios!(
        &mut linux,
        [
            systemd_has_started_everything,
            the_group_may_call_tees_but_not_the_vault,
            ssh_signs_with_the_keystore,
            a_pal_answers,
            the_tpm_is_there_before_the_root,
            optee_keeps_a_note,
            networkd_configures_the_sandboxs_interface,
            killed_daemons_come_back,
        ]
    );

    linux.ok("lullctl key create kept && echo kept | notebook put kept");
    assert!(linux.guest.power_off(PATIENCE).unwrap().success());
    drop(linux);
    let linux = &mut Machine::boot(&options);
    scenarios!(linux, [the_device_has_its_data => data_under_other_keys_is_left_alone]);
}

fn systemd_has_started_everything(linux: &mut Machine) {
    assert_eq!(linux.ok("systemctl --failed --no-legend; systemctl is-system-running"), "running");
    assert_eq!(linux.ok("dpkg --audit && apt-get check -qq"), "");
    assert_contains(&linux.ok("dkms status"), "installed");
    check_cores(linux, 2);
    check_hotplug(linux, 1);
    assert!(linux.run("printf abc | lullctl call sha256").stdout.starts_with(&[0xba, 0x78, 0x16]));
}

fn the_group_may_call_tees_but_not_the_vault(linux: &mut Machine) {
    let call = |groups, tee| {
        format!("echo hi | setpriv --reuid 4000 --regid 4000 {groups} lullctl call {tee}")
    };
    assert_eq!(linux.ok(&call("--groups lull", "echo")), "hi");
    for refused in [
        call("--clear-groups", "echo"),
        call("--groups lull", "vault"),
        call("--groups lull", "tpm"),
    ] {
        assert_contains(&linux.fails(&refused), "permission denied");
    }
    assert_eq!(linux.ok("stat -c %a /dev/lull/pal-0"), "600");
}

fn ssh_signs_with_the_keystore(linux: &mut Machine) {
    linux.ok("lullctl key create mine && lullctl key public mine >/tmp/mine.pub");
    linux.ok("ssh-add -T /tmp/mine.pub");
}

fn a_pal_answers(linux: &mut Machine) {
    assert_contains(&linux.ok("echo hello | lullctl load /host/echo.pal"), "hello");
}

fn the_tpm_is_there_before_the_root(linux: &mut Machine) {
    let first = linux.ok("dmesg | grep -E -m 1 'lull: loading|EXT4-fs'");
    assert_contains(&first, "lull");
    let events = lull_system_tests::event_log::check(linux);
    for text in ["MokList", "kernel_cmdline: /boot/vmlinuz"] {
        assert_contains(&events, text);
    }
}

fn optee_keeps_a_note(linux: &mut Machine) {
    assert_eq!(linux.ok("echo hello | notebook put greeting && notebook get greeting"), "hello");
}

fn networkd_configures_the_sandboxs_interface(linux: &mut Machine) {
    linux.guest.peer(ACCESS_POINT).unwrap().wait_for_log(READY, PATIENCE).unwrap();
    let connect = "lullctl wifi connect lull-demo lullaby-demo";
    wait_until("the sandbox to join", || linux.run(connect).status == 0);
    wait_until("a lease", || linux.ok("networkctl list --no-legend wifi").contains("routable"));
    assert_contains(&linux.ok("ip -4 address show dev wifi"), "inet 192.0.2.");
}

fn killed_daemons_come_back(linux: &mut Machine) {
    linux.ok("lullctl key create again && lullctl key public again >/tmp/again.pub");
    linux.ok(
        "systemctl kill --signal KILL lull-storage lull-key-agent lull-teed@optee lull-vmd@wifi",
    );
    for command in
        ["ssh-add -T /tmp/again.pub", "echo again | notebook put again", "lullctl wifi status"]
    {
        wait_until(command, || linux.run(command).status == 0);
    }
}

fn the_device_has_its_data(linux: &mut Machine) {
    assert_eq!(
        linux.ok("lullctl key sign kept /etc/hostname -o /tmp/signature && notebook get kept"),
        "kept"
    );
}

fn data_under_other_keys_is_left_alone(linux: &mut Machine) {
    let digest = "cd /mnt/var/lib && find lull lull-keys optee -type f | sort | xargs sha256sum";
    linux.ok("systemctl stop lull.service && echo 'lull-data 1 other' >/var/lib/lull-owner");
    let before = linux.ok(&format!("mount --bind --make-private / /mnt && {digest}"));
    linux.fails("systemctl start lull-teed@optee lull-storage");
    assert_contains(
        &linux.ok("journalctl -b -u lull.service"),
        "under another signing key or secret",
    );
    linux.fails("lullctl key create other");
    assert_eq!(linux.ok(digest), before);
}
