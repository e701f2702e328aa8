//! What the SSH agent offers, and what a signature costs it.

use lull_system_tests::{Machine, assert_contains, wait_until};

use crate::keystore::FOLDER;

/// Needs the key `ed25519`, and leaves no other.
pub fn check_agent(machine: &mut Machine) {
    machine.ok("cd /tmp && lullctl key public ed25519 >me.pub");
    a_certificate_is_offered_and_signs(machine);
    more_keys_cost_no_more_calls(machine);

    for other in ["--dir /tmp/other", "--keystore user"] {
        assert_contains(&machine.fails(&format!("lullctl key agent {other}")), "has other keys");
    }
    assert_contains(&machine.ok(&format!("lullctl key agent --dir {FOLDER}/.")), "SSH_AUTH_SOCK");
    machine.ok("kill -KILL $(pidof lullctl)");
    wait_until("a new agent", || machine.run("ssh-add -l").status == 0);
}

fn a_certificate_is_offered_and_signs(machine: &mut Machine) {
    machine.ok(&format!(
        "cd /tmp && ssh-keygen -q -t ed25519 -N '' -f ca && ssh-keygen -q -s ca -I me -n me me.pub && \
         sed 's/$/\\r/' me-cert.pub >{FOLDER}/ed25519-cert.pub"
    ));
    assert_contains(&machine.ok("ssh-add -l"), "(ED25519-CERT)");
    machine.ok("ssh-add -T /tmp/me-cert.pub");

    machine.ok(&format!(
        "cd /tmp && ssh-keygen -q -s ca -I ca ca.pub && cp ca-cert.pub {FOLDER}/ed25519-cert.pub"
    ));
    assert!(!machine.ok("ssh-add -l").contains("CERT"));
    machine.fails("ssh-add -T /tmp/ca-cert.pub");
}

fn more_keys_cost_no_more_calls(machine: &mut Machine) {
    let cost = |machine: &mut Machine| {
        let calls = |machine: &mut Machine| {
            ["keystore", "vault"].map(|tee| machine.entry("list", tee)["calls"].as_u64().unwrap())
        };
        let before = calls(machine);
        machine.ok("ssh-keygen -Y sign -f /tmp/me.pub -n file </init");
        let after = calls(machine);
        [after[0] - before[0], after[1] - before[1]]
    };
    let alone = cost(machine);
    machine.ok("for n in $(seq 12); do lullctl key create more-$n || exit; done");
    // One more call tells it about all the new ones.
    assert_eq!(cost(machine)[0], alone[0] + 1);
    assert_eq!(cost(machine), alone);
    machine.ok(&format!("rm {FOLDER}/more-* {FOLDER}/*-cert.pub"));
}
