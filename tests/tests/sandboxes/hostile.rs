//! A sandbox that misbehaves: it corrupts its channel, hogs its core, and hangs.

use std::fs;

use lull::Toolchain;
use lull::build::cross::{Build, Target};
use lull::emulate::qemu::Options;
use lull_system_tests::{Machine, assert_contains, fixture, scenarios, wait_until};

use crate::{usb, vms};
use lull_system_tests::recorder::{Recorder, press, release};

const LOG: &str = "/var/log/lull/usb.log";

#[test]
fn a_hostile_sandbox_harms_only_itself() {
    let folder = tempfile::tempdir().unwrap();
    let rogue = Toolchain::new().unwrap().build(&Build::package("rogue-agent", Target::Linux));
    fs::create_dir(folder.path().join("rogue")).unwrap();
    fs::copy(rogue.unwrap(), folder.path().join("rogue/rogue-agent")).unwrap();
    let manifest = folder.path().join("keyboard.toml");
    let text = fs::read_to_string(fixture("systems/keyboard.toml")).unwrap();
    fs::write(&manifest, text + "add = [\"rogue\"]\n").unwrap();

    let machine = &mut Machine::boot(&Options { system: Some(manifest), ..Options::default() });
    // This must wait for the boot.
    assert_eq!(vms::run(machine, "usb", "echo up"), "up");
    scenarios!(machine, [
        usb::check_a_mouse_is_blocked
            => guard_30_corrupt_rings_are_reset
            => forged_events_are_filtered
            => nice_and_cgroups_limit_a_busy_vm
            => a_new_daemon_takes_over_and_restarts_a_hung_vm,
    ]);
}

fn guard_30_corrupt_rings_are_reset(machine: &mut Machine) {
    let daemon = vms::status(machine, "usb", "process");
    vms::run(machine, "usb", "/rogue-agent ring");
    assert_eq!(vms::status(machine, "usb", "resets"), 0);

    let attacks = [
        ("sent control 1000000", "the control ring has the impossible index 1000000"),
        ("sent control 0", "the control ring has the impossible index 0"),
        ("taken frame 1", "the frame ring has the impossible index 1"),
        ("length control 18446744073709551615", "impossible length 18446744073709551615"),
        ("length input 249", "a slot of the input ring has the impossible length 249"),
        ("length input 7", "part of an input event"),
        ("length control 8", "a malformed message"),
        ("session", "the session's number was overwritten"),
        ("noise 1", "the session's number was overwritten"),
    ];
    for (resets, (attack, complaint)) in (1..).zip(attacks) {
        let error = machine.fails(&format!("lullctl run usb /rogue-agent {attack}"));
        assert_contains(&error, "had its channel reset");
        assert_eq!(vms::run(machine, "usb", "echo back"), "back");
        assert_contains(&machine.ok(&format!("tail -n 1 {LOG}")), complaint);
        assert_eq!(vms::status(machine, "usb", "resets"), resets);
    }
    assert_eq!(vms::status(machine, "usb", "process"), daemon);
    assert_eq!(vms::generation(machine, "usb"), 1);
    usb::check_typing(machine);
}

/// The agent then finds a count that is not its own and resets the channel, which lifts the key.
fn forged_events_are_filtered(machine: &mut Machine) {
    let keys = Recorder::start(machine, usb::KEYBOARD);
    // SysRq, Power, Sleep, a mouse's button, and A.
    machine.ok("lullctl run usb /rogue-agent press 99 116 142 272 30 >/dev/null 2>&1 &");
    keys.wait_for(machine, press(usb::KEY_A));
    machine.run("lullctl run usb true");
    keys.expect(machine, &[press(usb::KEY_A), release(usb::KEY_A)]);
    vms::wait(machine, "usb");
}

/// The VM and a process both spin on core 1, and the kernel's own accounts give their shares.
fn nice_and_cgroups_limit_a_busy_vm(machine: &mut Machine) {
    let [daemon, thread] = ["process", "thread"].map(|key| vms::status(machine, "usb", key));
    let task = format!("/proc/{daemon}/task/{thread}");
    assert_eq!(machine.ok(&format!("cat {task}/comm")), "vm/usb");
    machine.ok(&format!("taskset -p 2 {thread}"));
    let spinner = vms::run(machine, "usb", "while :; do :; done >/dev/null 2>&1 & echo $!");
    let rival = machine.ok("taskset 2 sh -c 'while :; do :; done' >/dev/null 2>&1 & echo $!");
    let share = |machine: &mut Machine| {
        let times = format!("cut -d ' ' -f 1 {task}/schedstat /proc/{rival}/schedstat");
        let times = machine.ok(&format!("{times}; sleep 2; {times}"));
        let times: Vec<f64> = times.lines().map(|time| time.parse().unwrap()).collect();
        let (vm, rival) = (times[2] - times[0], times[3] - times[1]);
        vm / (vm + rival)
    };

    let equal = share(machine);
    machine.ok(&format!("renice 15 -p {thread}"));
    let nice = share(machine);
    machine.ok(&format!("renice 0 -p {thread}"));
    machine.ok(&format!(
        "mount -t cgroup2 none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir usb && \
         echo +cpu >cgroup.subtree_control && echo 5000 100000 >usb/cpu.max && \
         echo {daemon} >usb/cgroup.procs"
    ));
    let capped = share(machine);
    machine
        .ok(&format!("echo max >/sys/fs/cgroup/usb/cpu.max; kill {rival}; taskset -p 3 {thread}"));
    vms::run(machine, "usb", &format!("kill {spinner}"));
    println!(
        "the VM's share: {equal:.2} as an equal, {nice:.2} at nice 15, {capped:.2} capped at 5%"
    );
    assert!(equal > 0.35 && nice < equal / 2.0 && capped < equal / 2.0);
}

fn a_new_daemon_takes_over_and_restarts_a_hung_vm(machine: &mut Machine) {
    replace_daemon(machine, "commands=false");
    assert_contains(&machine.fails("lullctl run usb true"), "add `commands = true` to [tee.usb]");
    replace_daemon(machine, "commands=true\nanswer-timeout=5");
    assert_eq!(vms::generation(machine, "usb"), 1);

    let error = machine.fails(&vms::command("usb", "kill -STOP $(pidof agent); sleep 1000"));
    assert_contains(&error, "`usb` did not answer in 5 s, and will be restarted");
    assert_eq!(vms::generation(machine, "usb"), 2);

    machine.ok("lullctl restart usb");
    assert_eq!(vms::run(machine, "usb", "echo again"), "again");
    assert_eq!((vms::generation(machine, "usb"), vms::status(machine, "usb", "failures")), (3, 1));
}

fn replace_daemon(machine: &mut Machine, settings: &str) {
    let daemon = vms::status(machine, "usb", "process");
    machine.ok(&format!("kill {daemon}; echo '{settings}' >>/etc/lull/vms/usb"));
    wait_until("the daemon to end", || machine.run(&format!("test -e /proc/{daemon}")).status != 0);
    machine.ok("/etc/init.d/S40vms start 2>/dev/null");
    vms::wait(machine, "usb");
}
