//! OP-TEE's own test suite, on the default system.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::time::Duration;

use lull::qemu::Options;
use lull_system_tests::{Machine, assert_contains, fixture, is_full};

use crate::storage::KEY_WARNINGS;

const SUITE_LIMIT: Duration = Duration::from_secs(2 * 60 * 60);
const REGRESSION_CASES: usize = 112;
const PKCS11_CASES: usize = 31;

/// Keeps a command's output, and prints it as it comes, which `--nocapture` shows.
#[derive(Default)]
struct Shown(String);

impl Write for Shown {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(bytes);
        print!("{text}");
        self.0 += &text;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Runs `cases`, or else all, of `suite`. Checks that `count` pass, and returns the output.
fn pass(linux: &mut Machine, suite: &str, cases: &[&str], count: usize) -> String {
    let command = format!("xtest -t {suite} {} 2>&1", cases.join(" "));
    let mut shown = Shown::default();
    let status = linux.guest.stream(command.as_bytes(), SUITE_LIMIT, &mut shown, &mut io::sink());
    let text = shown.0;
    assert_eq!(status.unwrap(), 0, "{}", linux.ok("lullctl log optee"));
    assert_eq!(linux.state("optee"), "ready");
    assert_contains(&text, &format!("\n{count} test cases of which 0 failed"));
    text
}

/// The regression cases that say that they skip something.
fn skipping_cases(output: &str) -> BTreeSet<&str> {
    let cases = output.split("* regression_").skip(1);
    let says_skip =
        |case: &&str| case.split("\n+---").next().unwrap().to_lowercase().contains("skip");
    cases.filter(says_skip).map(|case| &case[..4]).collect()
}

/// The cases in the manual's table of skips.
fn documented_skips(manual: &str) -> BTreeSet<&str> {
    let starts = manual.lines().filter_map(|line| line.strip_prefix("| ")?.get(..4));
    starts.filter(|start| start.parse::<u16>().is_ok()).collect()
}

fn boot(gic: u8, cpus: u8) -> Machine {
    Machine::boot(&Options { gic: Some(gic), cpus: Some(cpus), ..Options::default() })
}

fn regression(linux: &mut Machine) {
    // Calls, parameters, locks, faults, waits, sockets, ciphers, storage and big numbers.
    const SUBSET: [&str; 14] = [
        "1001", "1002", "1003", "1004", "1005", "1008", "1009", "1010", "2001", "4001", "4003",
        "4101", "6001", "8001",
    ];
    if is_full() {
        let output = pass(linux, "regression", &[], REGRESSION_CASES);
        let manual = std::fs::read_to_string(fixture("../docs/optee.md")).unwrap();
        assert_eq!(skipping_cases(&output), documented_skips(&manual));
    } else {
        pass(linux, "regression", &SUBSET, SUBSET.len());
    }
}

#[test]
fn xtest_passes_on_two_cores_with_gicv3() {
    let mut linux = boot(3, 2);
    assert_contains(&linux.guest.console(), "optee: warning: development TA signing key");
    KEY_WARNINGS.iter().for_each(|warning| assert_contains(&linux.guest.console(), warning));
    regression(&mut linux);
    pass(&mut linux, "pkcs11", &["1000", "1001", "1002", "1004"], 4);
}

#[test]
#[ignore = "needs --full"]
fn the_whole_pkcs11_suite_passes() {
    pass(&mut boot(3, 2), "pkcs11", &[], PKCS11_CASES);
}

#[test]
#[ignore = "needs --full"]
fn xtest_passes_on_four_cores_with_gicv2() {
    regression(&mut boot(2, 4));
}
