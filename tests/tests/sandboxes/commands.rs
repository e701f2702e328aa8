//! `lullctl run`, and what the daemon refuses.

use lull_system_tests::{Machine, assert_contains, wait_until};

use crate::vms;

pub fn check_commands(machine: &mut Machine, name: &str) {
    let output = machine.run(&vms::command(name, r"printf 'a\033b'; echo oh >&2; exit 7"));
    assert_eq!((output.stdout.as_slice(), output.status), (&b"a\x1bb"[..], 7));
    assert_eq!(output.error_text(), "oh\n");
    assert_eq!(machine.ok(&format!("lullctl run {name} echo -n '$HOME;' \"it's\"")), "$HOME; it's");
    check_a_stalled_reader_holds_up_nobody(machine, name);
    check_leaving_kills_the_command(machine, name);

    assert_contains(&machine.fails("lullctl run echo true"), "not an isolated Linux VM");
    assert_contains(&machine.fails("lullctl run ../x true"), "there is no TEE named `../x`");
    assert_contains(&machine.fails(&format!("lullctl ping {name}")), "takes no calls");
    assert_contains(&machine.fails(&format!("lull-vmd {name}")), "has a daemon already");
    assert_eq!(machine.ok(&format!("stat -c %a /run/lull /run/lull/{name}.sock")), "700\n600");
}

fn check_a_stalled_reader_holds_up_nobody(machine: &mut Machine, name: &str) {
    let sum = "md5sum </usr/bin/busybox";
    let source = vms::command(name, "cat /usr/bin/busybox");
    let second = vms::command(name, sum);
    let sums = machine.ok(&format!("{source} | {{ sleep 1; {second} </dev/null; md5sum; }}"));
    let (inside, outside) = sums.split_once('\n').unwrap();
    assert_eq!(inside, outside);
}

fn check_leaving_kills_the_command(machine: &mut Machine, name: &str) {
    let sleeps =
        |machine: &mut Machine| machine.run(&vms::command(name, "pidof sleep")).status == 0;
    let caller = machine.ok(&format!("lullctl run {name} sleep 1000 >/dev/null 2>&1 & echo $!"));
    wait_until("the command to start", || sleeps(machine));
    machine.ok(&format!("kill {caller}"));
    wait_until("the command to end", || !sleeps(machine));
}
