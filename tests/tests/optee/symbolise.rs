//! The host tool names the function, file and line of a real crash.

use std::fs;
use std::io::{Seek, Write};
use std::path::Path;

use lull_system_tests::{Machine, assert_contains, fixture, system, tool};

use crate::{counter, error, fault};

/// Pipes `log` through the tool.
#[track_caller]
pub fn symbolise(system: &Path, arguments: &[&str], log: &str) -> String {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(log.as_bytes()).unwrap();
    input.rewind().unwrap();
    let mut command = tool();
    command.args(["symbolise", "--system"]).arg(system);
    let output = command.args(arguments).stdin(input).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// `FILE:LINE` for the line of a source file, named from the top of the tree, that holds `code`.
#[track_caller]
pub fn place_of(code: &str, file: &str) -> String {
    let path = fixture("..").join(file).canonicalize().unwrap();
    let line = fs::read_to_string(&path).unwrap().lines().position(|line| line.contains(code));
    format!("{}:{}", path.display(), line.unwrap() + 1)
}

#[test]
#[ignore = "needs --full"]
fn a_tas_abort_and_the_cores_panic_get_their_source_lines() {
    let mut linux = Machine::boot(&system("storage"));
    assert_contains(&linux.fails(&counter("4")), error::TARGET_DEAD);
    linux.fails(&fault("0"));
    let log = linux.ok("lullctl log optee");
    assert_contains(&log, "User mode data-abort at address 0x0");
    drop(linux);

    let annotated = symbolise(&fixture("systems/storage.toml"), &[], &log);
    let ta = "tee-vms/optee/examples/counter-ta/counter.c";
    let core = "tee-vms/optee/plat-lull/fault_pta.c";
    let notes = [
        format!("-> crash at {}\n", place_of("*pointer = counter", ta)),
        format!("-> x30: TA_InvokeCommandEntryPoint at {}\n", place_of("crash(NULL)", ta)),
        format!("-> invoke at {}\n", place_of("a client asked for it", core)),
    ];
    notes.iter().for_each(|note| assert_contains(&annotated, note));
    let (_, after_fault) = annotated.split_once("lull: fault: panic").unwrap();
    assert_contains(after_fault, "-> __do_panic at ");
}

#[test]
fn the_fault_of_a_rust_tee_gets_its_source_line() {
    let mut linux = Machine::boot(&system("rogue"));
    linux.call_fails("rogue", "read 8");
    let log = linux.ok("lullctl log rogue");
    drop(linux);

    let annotated = symbolise(&fixture("systems/rogue.toml"), &["--vm", "rogue"], &log);
    let (_, after_fault) = annotated.split_once("lull: fault: forbidden read").unwrap();
    let innermost = fixture("guests/probe/src/catch.rs");
    assert_contains(after_fault, &format!("-> {{closure#0}} at {}:", innermost.display()));
    let caller = fixture("guests/rogue-tee/src/main.rs");
    assert_contains(after_fault, &format!("inlined into handle at {}:", caller.display()));
}
