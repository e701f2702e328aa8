//! A TEE's storage, through the real module, daemon and disk.

use std::time::Duration;

use lull::emulate::qemu::Options;
use lull_system_tests::{Machine, assert_contains, system, wait_until};

const FILE: &str = "/var/lib/lull/storage/keeper.sealed";
const READ: &str = "lullctl call keeper count";
const RAISE: &str = r#"lullctl call keeper count '{"by": 1}'"#;
const DAEMON: &str = r"$(ps -o pid,args | sed -n 's/^ *\([0-9]*\) lullctl storage.*/\1/p')";

fn count(machine: &mut Machine) -> u64 {
    machine.ok(READ).parse().unwrap()
}

pub fn an_old_or_missing_file_is_an_error(machine: &mut Machine) {
    machine.ok(&format!("{RAISE} && cp {FILE} /tmp/old && {RAISE} && cp {FILE} /tmp/new"));
    let before = count(machine);
    for (harm, complaint) in [
        (format!("cp /tmp/old {FILE}"), "not the latest copy"),
        ("rm /var/lib/lull/storage/keeper.*".into(), "storage is missing"),
    ] {
        machine.ok(&format!("{harm} && lullctl restart vault && lullctl restart keeper"));
        assert_contains(&machine.fails(RAISE), complaint);
    }
    machine.ok(&format!("cp /tmp/new {FILE}"));
    assert_eq!(count(machine), before);
}

pub fn it_holds_what_the_manual_says(machine: &mut Machine) {
    let fill = |size: usize| format!(r#"lullctl call keeper fill '{{"size": {size}}}'"#);
    assert_eq!(machine.ok(&fill(262_000)), "262000");
    assert_contains(&machine.fails(&fill(262_144)), "at most 256 KiB");
    machine.ok(&fill(0));
}

pub fn no_kill_or_restart_loses_what_was_acknowledged(machine: &mut Machine) {
    let mut random = fastrand::Rng::with_seed(1);
    let kill_daemon = format!("kill -KILL {DAEMON}");
    let blows =
        [&kill_daemon, "lullctl restart vault", "lullctl restart keeper", "killall -KILL lullctl"];
    for blow in blows.repeat(2) {
        let acknowledged = machine.ok(&format!(
            "rm -f /tmp/stop; : >/tmp/acks
             while [ ! -e /tmp/stop ] && {RAISE}; do :; done >/tmp/acks 2>/dev/null &
             until [ -s /tmp/acks ]; do sleep 0.05; done; usleep {}000
             {blow}; touch /tmp/stop; wait; tail -n 1 /tmp/acks",
            random.u32(..200)
        ));
        let acknowledged: u64 = acknowledged.parse().unwrap();
        assert!((acknowledged..=acknowledged + 1).contains(&count(machine)), "{blow}");
    }
}

pub fn without_its_daemon_a_call_fails_and_the_vault_goes_on(machine: &mut Machine) {
    let before = count(machine);
    machine.ok("/etc/lull/supervise --stop storage");
    assert_contains(&machine.fails(RAISE), "`lullctl storage` must be running");
    machine
        .ok("lullctl public-key; rm /run/lull-storage.ready; /etc/init.d/S25storage 2>/dev/null");
    assert_eq!(count(machine), before);
}

#[test]
#[ignore = "needs --full"]
fn power_cuts_leave_the_old_or_the_new_value() {
    let folder = tempfile::tempdir().unwrap();
    let options = Options { state: Some(folder.path().into()), ..system("sdk") };
    let (mut random, mut acknowledged) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..8 {
        let mut machine = Machine::boot(&options);
        let found = count(&mut machine);
        // The last one may have been on its way to the console.
        assert!((acknowledged..=acknowledged + 2).contains(&found), "{found} after {acknowledged}");
        machine.ok(&format!(
            "while n=$({RAISE}); do echo \"<0>stored $n.\" >/dev/kmsg; done >/dev/null 2>&1 &"
        ));
        wait_until("a change", || machine.guest.console().contains("stored "));
        std::thread::sleep(Duration::from_millis(random.u64(..500)));
        machine.guest.kill();
        let console = machine.guest.console();
        let counts =
            console.split("stored ").filter_map(|rest| rest.split_once('.')?.0.parse().ok());
        acknowledged = counts.max().unwrap();
    }
}
