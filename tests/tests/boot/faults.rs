//! A TEE that faults or spins harms nothing else, and comes back clean.

use lull_abi::layout;
use lull_system_tests::{Machine, assert_contains, scenarios, system, wait_until};

#[test]
fn faults_stay_in_their_tee() {
    let linux = &mut Machine::boot(&system("rogue"));
    scenarios!(linux, [
        each_fault_is_explained
            => a_restart_forgets_everything
            => a_restart_frees_a_stuck_caller
            => a_failed_service_gives_its_client_an_error,
    ]);
    assert_eq!(linux.entry("list", "echo")["generation"], 1);
    linux.ok("rmmod lull && insmod $(find /usr/lib -name lull.ko)");
    assert_eq!(linux.call("echo", "still here"), "still here");
}

fn each_fault_is_explained(linux: &mut Machine) {
    let cases: [(&str, &[&str]); 4] = [
        ("panic", &["panicked at", "main.rs", "as asked", "fault: panic, pc 0x1"]),
        ("overflow", &["fault: forbidden write, pc 0x1", ", address 0x1"]),
        ("hoard 1000000", &["allocation of 16777216 bytes failed"]),
        ("read 8", &["fault: forbidden read, pc 0x1", "address 0x8"]),
    ];
    for (request, explanation) in cases {
        assert_contains(&linux.call_fails("rogue", request), "faulted");
        assert_eq!(linux.state("rogue"), "faulted");
        assert_contains(&linux.call_fails("rogue", "status"), "lullctl restart rogue");
        let log = linux.ok("lullctl log rogue | grep -v 'called from' | tail -n 3");
        explanation.iter().for_each(|part| assert_contains(&log, part));
        linux.ok("lullctl restart rogue");
        assert_eq!(linux.state("rogue"), "ready");
    }
}

fn a_restart_forgets_everything(linux: &mut Machine) {
    let last_word = layout::MEMORY + linux.plan().tees[2].memory.size - 8;
    let read = format!("read {last_word:x}");
    linux.call("rogue", &format!("write {last_word:x} 77"));
    assert_eq!(linux.call("rogue", &read), "value 0x77");
    // It also spoils its own first instruction, which the restart must bring back.
    linux.call("rogue", &format!("write {:x} 0", layout::MEMORY));

    linux.ok("lullctl restart rogue");
    assert_eq!(linux.call("rogue", "status"), "call 1 of generation 6 from linux");
    assert_eq!(linux.call("rogue", &read), "value 0x0");
}

fn a_restart_frees_a_stuck_caller(linux: &mut Machine) {
    linux.start_call("rogue", "spin");
    assert_eq!(linux.call("echo", "meanwhile"), "meanwhile");
    linux.ok("lullctl restart rogue");
    assert_contains(&linux.end_of_call("rogue"), "restarted");
    assert_contains(&linux.call("rogue", "status"), "call 1 ");
}

fn a_failed_service_gives_its_client_an_error(linux: &mut Machine) {
    assert_contains(&linux.call_fails("rogue", "call other panic"), "`other` has faulted");
    assert_contains(&linux.call_fails("rogue", "call other status"), "`other` has faulted");
    assert_eq!(linux.state("rogue"), "ready");
    linux.ok("lullctl restart other");

    linux.start_call("rogue", "call other spin");
    wait_until("the service to run", || linux.state("other") == "running");
    linux.ok("lullctl restart other");
    assert_contains(&linux.end_of_call("rogue"), "restarted");
    assert_eq!(linux.call("rogue", "call other status"), "call 1 of generation 3 from rogue");
}
