//! Calls to TEEs that behave.

use lull::emulate::qemu::Options;
use lull_abi::{MAX_MESSAGE, MAX_TEES, VmId, layout};
use lull_system_tests::{Machine, assert_contains, scenarios, system, wait_until};

#[test]
fn calls_work() {
    let linux = &mut Machine::boot(&system("rogue"));
    scenarios!(
        linux,
        [
            every_size_is_answered,
            errors_name_their_cause,
            a_tee_calls_the_services_that_it_may,
            a_call_moves_between_cores,
            an_abandoned_call_does_not_reach_the_next_caller,
            many_callers_get_their_own_replies,
            file_modes_govern_access,
            the_log_is_only_text,
        ]
    );
}

fn every_size_is_answered(linux: &mut Machine) {
    assert_eq!(
        linux.ok("printf abc | lullctl call sha256 | xxd -p -c 32"),
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    );
    for size in [0, 1, 4097, MAX_MESSAGE] {
        linux.ok(&format!("head -c {size} /dev/urandom >/tmp/request"));
        linux.ok("lullctl call echo </tmp/request >/tmp/reply && cmp /tmp/request /tmp/reply");
        assert_eq!(
            linux.ok("lullctl call sha256 </tmp/request | xxd -p -c 32"),
            linux.ok("sha256sum </tmp/request")[..64]
        );
    }
    let before = linux.entry("list", "echo")["calls"].as_u64().unwrap();
    assert_contains(&linux.ok("lullctl ping echo -c 25"), "25 calls");
    assert_eq!(linux.entry("list", "echo")["calls"], before + 25);
    assert!(linux.entry("stats", "echo")["exits"]["hvc"].as_u64().unwrap() > 25);
}

fn errors_name_their_cause(linux: &mut Machine) {
    assert_contains(
        &linux.fails(&format!("head -c {} /dev/zero | lullctl call echo", MAX_MESSAGE + 1)),
        "1 MiB",
    );
    assert_contains(&linux.fails("lullctl call echo </dev/zero"), "1 MiB");
    assert_contains(&linux.call_fails("rogue", "flood"), "1 MiB");
    assert_contains(&linux.call_fails("rogue", "refuse not today"), "not today");
    assert_contains(&linux.call_fails("hidden", "status"), "manifest");
    assert_contains(&linux.call_fails("missing", ""), "sha256");
    assert_eq!(linux.state("rogue"), "ready");
}

fn a_tee_calls_the_services_that_it_may(linux: &mut Machine) {
    assert_eq!(linux.call("rogue", "call echo hello"), "hello");
    assert_eq!(
        linux.call("rogue", "call other call hidden status"),
        "call 1 of generation 1 from other"
    );
    assert_contains(&linux.call_fails("rogue", "call other refuse not you"), "not you");
    assert_contains(
        &linux.call_fails("rogue", "call hidden status"),
        "does not let `rogue` call `hidden`",
    );
}

/// Where `other` looks for the signal to end a call, within its window to Linux.
const GATE: u64 = 0x8_0000;

/// A request that keeps `other` working until [`open_gate`].
fn await_gate() -> String {
    format!("await {:x}", layout::window_from(VmId::LINUX) + GATE)
}

fn open_gate(linux: &mut Machine) {
    let ends =
        (VmId::LINUX, VmId::new(linux.entry("list", "other")["id"].as_u64().unwrap()).unwrap());
    let window =
        linux.plan().windows.into_iter().find(|window| (window.caller, window.service) == ends);
    linux.ok(&format!("devmem {:#x} 64 1", window.unwrap().memory.start + GATE));
}

fn a_call_moves_between_cores(linux: &mut Machine) {
    linux.start_call("rogue", &format!("call other {}", await_gate()));
    let preemptions =
        |linux: &mut Machine| linux.entry("stats", "other")["exits"]["interrupt"].as_u64().unwrap();
    for core in [0, 1, 0] {
        linux.ok(&format!("taskset -pc {core} $(cat /tmp/rogue.pid)"));
        let before = preemptions(linux);
        wait_until("the TEE to run on its new core", || preemptions(linux) > before + 1);
    }
    open_gate(linux);
    assert_eq!(linux.end_of_call("rogue"), "0 registers changedstatus 0");
}

fn an_abandoned_call_does_not_reach_the_next_caller(linux: &mut Machine) {
    linux.start_call("other", &await_gate());
    linux.ok("kill -KILL $(cat /tmp/other.pid)");
    assert_contains(&linux.end_of_call("other"), "status 137");
    open_gate(linux);
    assert_contains(&linux.call("other", "status"), "of generation 1 from linux");
    wait_until("the TEE to be free", || linux.state("other") == "ready");
}

fn many_callers_get_their_own_replies(linux: &mut Machine) {
    let direct = "for i in $(seq 10); do echo d$j$i | lullctl call echo; done";
    let relayed = "for i in $(seq 10); do echo call echo r$j$i | lullctl call rogue; done";
    linux
        .ok(&format!("for j in 1 2; do ({direct}) >/tmp/d$j & ({relayed}) >/tmp/r$j & done; wait"));
    for caller in ["d1", "d2", "r1", "r2"] {
        let expected: Vec<String> = (1..=10).map(|round| format!("{caller}{round}")).collect();
        assert_eq!(linux.ok(&format!("cat /tmp/{caller}")), expected.join("\n"));
    }
}

fn file_modes_govern_access(linux: &mut Machine) {
    linux.ok("echo user:x:1000:1000::/:/bin/sh >>/etc/passwd");
    let call = "su user -c 'echo hi | lullctl call echo'";
    assert_contains(&linux.fails(call).to_lowercase(), "permission");
    linux.ok("chmod 666 /dev/lull/echo");
    assert_eq!(linux.ok(call), "hi");
    linux.fails("su user -c 'lullctl restart echo'");
}

fn the_log_is_only_text(linux: &mut Machine) {
    linux.ok(r"printf 'log before\033[2J\rafter' | lullctl call rogue");
    let log = linux.ok("lullctl log rogue");
    assert_contains(&log, "INFO: before");
    assert_contains(&log, "after");
    assert!(!log.contains(['\x1b', '\r']), "{log:?}");
}

#[test]
#[ignore = "needs --full"]
fn the_most_tees_all_answer() {
    let tees: String = (1..=MAX_TEES)
        .map(|n| format!("[tee.echo-{n}]\nbuiltin = \"echo\"\nmemory = \"2M\"\n"))
        .collect();
    let folder = tempfile::tempdir().unwrap();
    let manifest = folder.path().join("many.toml");
    std::fs::write(&manifest, format!("version = 1\n{tees}")).unwrap();

    let mut linux = Machine::boot(&Options { system: Some(manifest), ..Options::default() });
    let replies =
        linux.ok(&format!("for n in $(seq {MAX_TEES}); do echo $n | lullctl call echo-$n; done"));
    assert_eq!(replies, linux.ok(&format!("seq {MAX_TEES}")));
    assert_eq!(linux.entry("list", "echo-32")["calls"], 1);
}
