//! No user holds up another.

use lull_system_tests::{Machine, assert_contains, wait_until};
use serde_json::{Value, json};

const AS_NOBODY: &str = "start-stop-daemon -S -c nobody -n none -a /bin/sh -- -c";
/// Keeps the vault busy for ever.
const HOG: &str = "echo repeat seal 262144 1000000000 | lullctl load /tmp/tpm.pal";
/// A frozen thread is the utmost of one that gets too little time.
const FREEZER: &str = "/tmp/freezer/slow";

pub fn check_sharing(machine: &mut Machine) {
    machine.ok(&format!(
        "cp /host/tpm.pal /tmp && chmod a+r /tmp/tpm.pal && mkdir /tmp/freezer && \
         mount -t cgroup -o freezer none /tmp/freezer && mkdir {FREEZER}"
    ));
    a_stalled_caller_holds_up_nobody_and_gets_its_own_reply(machine);

    machine.ok(&format!("{AS_NOBODY} '{HOG}' >/tmp/hog 2>&1 &"));
    let process = await_tenants(machine, 1)[0]["pid"].to_string();
    freeze_inside(machine, &process, "vault");
    machine.ok("lullctl key sign ed25519 /init -o /tmp/signature");
    machine.ok(&format!("echo THAWED >{FREEZER}/freezer.state && sh /host/suspend.sh"));
    assert_eq!(machine.ok("cat /tmp/hog"), "");
    root_sees_and_evicts_pals(machine);
    no_text_passes_for_the_hypervisors(machine);
}

/// Stops `process` at a moment when it has `tee` in the middle of a request.
fn freeze_inside(machine: &mut Machine, process: &str, tee: &str) {
    machine.ok(&format!(
        "cd {FREEZER} && echo {process} >cgroup.procs && until echo FROZEN >freezer.state
         until grep -q FROZEN freezer.state; do sleep 0.05; done
         grep -q running /sys/class/lull/{tee}/state; do echo THAWED >freezer.state; sleep 0.05; done"
    ));
}

fn a_stalled_caller_holds_up_nobody_and_gets_its_own_reply(machine: &mut Machine) {
    // The first finishes the stalled call as its own TEE's, and the second as a service's client.
    for (request, reply) in [("name", "user"), ("round-trip 1", "true")] {
        let process =
            machine.ok("echo round-trip 262144 >/tmp/request; rm -f /tmp/stop; : >/tmp/replies
             (until [ -e /tmp/stop ]; do lullctl call user </tmp/request; echo; done; echo end) \
             >>/tmp/replies 2>&1 & echo $!");
        machine.ok(&format!(
            "echo {process} >{FREEZER}/cgroup.procs; until [ -s /tmp/replies ]; do sleep 0.1; done"
        ));
        freeze_inside(machine, &process, "user");
        assert_eq!(machine.call("other", "round-trip 9"), "true");
        assert_eq!(machine.call("user", request), reply);
        let replies = machine.ok(&format!(
            "touch /tmp/stop; echo THAWED >{FREEZER}/freezer.state
             until grep -q end /tmp/replies; do sleep 0.1; done; sort -u /tmp/replies"
        ));
        assert_eq!(replies, "end\ntrue");
    }
}

fn await_tenants(machine: &mut Machine, count: usize) -> Vec<Value> {
    let mut tenants: Vec<Value> = Vec::new();
    wait_until("the PALs", || {
        tenants = serde_json::from_str(&machine.ok("lullctl pal list --json")).unwrap();
        tenants.len() == count
    });
    tenants
}

/// The hog is in the first of the two slots.
fn root_sees_and_evicts_pals(machine: &mut Machine) {
    let idle = "until [ -e /tmp/go ]; do sleep 0.2; done; echo name";
    machine
        .ok(&format!("{AS_NOBODY} '({idle}) | lullctl load --log /tmp/tpm.pal' >/tmp/idle 2>&1 &"));
    for (tenant, slot) in await_tenants(machine, 2).iter().zip(["pal-0", "pal-1"]) {
        assert_eq!(
            json!([tenant["slot"], tenant["uid"], tenant["program"]]),
            json!([slot, 65534, "lullctl"])
        );
    }
    for command in ["list", "evict pal-0"] {
        assert_contains(
            &machine.fails(&format!("{AS_NOBODY} 'lullctl pal {command}'")),
            "permission denied",
        );
    }
    assert_contains(&machine.fails("lullctl pal evict vault"), "not a slot");

    machine.ok("lullctl restart pal-1");
    machine.ok("echo log the next user | lullctl load /host/rogue.elf");
    machine.ok("lullctl pal evict pal-0 && touch /tmp/go");
    await_tenants(machine, 0);
    for output in ["/tmp/hog", "/tmp/idle"] {
        let said =
            machine.ok(&format!("until grep -q error {output}; do sleep 0.1; done; cat {output}"));
        assert!(said.contains("the PAL was evicted") && !said.contains("next user"), "{said}");
    }
}

fn no_text_passes_for_the_hypervisors(machine: &mut Machine) {
    let forge = "printf 'log lull: fault: panic' | lullctl load --log /host/rogue.elf";
    assert_contains(&machine.run(forge).error_text(), r"lull\: fault: panic");
    for command in ["key --dir /tmp/$e create k", "key create $e", "$e", "load $e", "call $e"] {
        let said = machine.run(&format!("e=$(printf 'a\\033[2J'); lullctl {command}")).error_text();
        assert!(said.contains(r"a\x1b[2J") && !said.contains('\x1b'), "{said:?}");
    }
}
