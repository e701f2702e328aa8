//! OP-TEE's own test suite, on the default system and on one with the published keys.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::time::Duration;

use lull::Toolchain;
use lull::emulate::qemu::{DeviceSecret, Options};
use lull::host::files;
use lull_system_tests::{Machine, assert_contains, fixture, is_full, system};

use crate::storage::{KEY_WARNINGS, STORAGE, entries};
use crate::{error, own_build};

const SUITE_LIMIT: Duration = Duration::from_secs(2 * 60 * 60);
const REGRESSION_CASES: usize = 112;
const PKCS11_CASES: usize = 31;
const PKCS11_TA: &str = "fd02c9da-306c-48c7-a49c-bbd827ae86ee.ta";
/// Its TAs are signed through subkeys under the published key, and directly under any other.
const SUBKEY_CASE: &str = "1039";
const TA_WARNINGS: [&str; 3] =
    ["optee: warning: development TA signing key", "trusts a published TA key", "test services"];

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
    let plural = if count == 1 { "" } else { "s" };
    assert_contains(&text, &format!("\n{count} test case{plural} of which 0 failed"));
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

/// Has the published keys and secret, and OP-TEE's test services.
fn published() -> Options {
    Options {
        signing_key: Some("development".into()),
        device_secret: Some(DeviceSecret::Development),
        ..system("xtest")
    }
}

#[test]
fn xtest_passes_on_two_cores_with_gicv3() {
    // Calls, ciphers, faults, waits, sockets, storage and big numbers.
    const SUBSET: [&str; 11] =
        ["1004", "1005", "1008", "1009", "1010", "2001", "4001", "4003", "4101", "6001", "8001"];
    let host = tempfile::tempdir().unwrap();
    let manifest = own_build::manifest(host.path(), "lull.toml", "ta-signing-key = 'development'");
    let scratch = tempfile::tempdir().unwrap();
    let instance = own_build::build(&Toolchain::new().unwrap(), &manifest, scratch.path()).unwrap();
    files::copy(&instance.tas[0].file, &host.path().join(PKCS11_TA)).unwrap();

    let add = vec![host.path().into()];
    let linux =
        &mut Machine::boot(&Options { gic: Some(3), cpus: Some(2), add, ..Options::default() });
    let console = linux.guest.console();
    assert!(!TA_WARNINGS.iter().chain(&KEY_WARNINGS).any(|it| console.contains(it)), "{console}");
    assert_contains(&pass(linux, "regression", &["1001"], 1), "pseudo TA not found");
    the_published_key_cannot_stand_in_for_pkcs11(linux);

    if is_full() {
        pass(linux, "regression", &[], REGRESSION_CASES);
    } else {
        pass(linux, "regression", &[&SUBSET[..], &[SUBKEY_CASE]].concat(), SUBSET.len() + 1);
    }
    pass(linux, "pkcs11", &["1000", "1001", "1002", "1004"], 4);
}

fn the_published_key_cannot_stand_in_for_pkcs11(linux: &mut Machine) {
    let installed = format!("/usr/lib/lull/optee/optee/{PKCS11_TA}");
    linux.ok(&format!("mv {installed} /tmp && cp /host/{PKCS11_TA} {installed}"));
    linux.fails("xtest -t pkcs11 1000");
    assert_contains(&linux.ok("lullctl log optee"), error::SECURITY);
    linux.ok(&format!("mv /tmp/{PKCS11_TA} {installed}"));
}

#[test]
fn the_published_keys_open_released_storage_and_pass_the_other_cases() {
    let linux =
        &mut Machine::boot(&Options { add: vec![fixture("tests/optee/fixtures")], ..published() });
    let console = linux.guest.console();
    TA_WARNINGS.iter().chain(&KEY_WARNINGS).for_each(|warning| assert_contains(&console, warning));

    linux.ok(&format!("mkdir -p {STORAGE} && tar -xz -C {STORAGE} -f /host/storage-4.10.tar.gz"));
    assert_eq!(entries(linux), [4, 5, 6, 7]);

    let output = pass(linux, "regression", &["1001", "1002", "1003", SUBKEY_CASE], 4);
    assert!(!output.contains("pseudo TA not found"), "{output}");
    pass(linux, "pkcs11", &["1000"], 1);
}

#[test]
#[ignore = "needs --full"]
fn the_whole_pkcs11_suite_passes() {
    pass(&mut Machine::boot(&Options::default()), "pkcs11", &[], PKCS11_CASES);
}

#[test]
#[ignore = "needs --full"]
fn xtest_passes_on_four_cores_with_gicv2() {
    let linux = &mut Machine::boot(&Options { gic: Some(2), cpus: Some(4), ..published() });
    let output = pass(linux, "regression", &[], REGRESSION_CASES);
    let manual = std::fs::read_to_string(fixture("../docs/guides/optee.md")).unwrap();
    assert_eq!(skipping_cases(&output), documented_skips(&manual));
}
