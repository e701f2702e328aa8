//! The integration tests of tpm2-tools, from Debian's source of it.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use lull::Toolchain;
use lull::emulate::qemu::Options;
use lull::host::debian::SUITE;
use lull::host::files;
use lull_system_tests::{Machine, PATIENCE, fixture, system};

const LIMIT: Duration = Duration::from_secs(1200);
const SKIPPED: u8 = 77;

/// The first asks makers' servers for certificates. The others test the tools, and use no TPM.
const NOT_RUN: [&str; 5] =
    ["getekcertificate", "eventlog", "rc_decode", "symlink", "toggle_options"];

/// Each cause of a failure, and the tests that have it.
const FAILURES: [(&str, &str); 2] = [
    (
        "needs a SHA-1 bank",
        "abrmd_extended-sessions abrmd_policyauthorizenv abrmd_policyor abrmd_policypcr createpolicy \
         forward-seal nv nvinc pcrallocate pcrevent pcrlist unseal",
    ),
    (
        "needs the platform's hierarchy",
        "abrmd_nvundefinespecial abrmd_policycphash changeeps changepps clear clearcontrol \
         clockrateadjust evictcontrol hierarchycontrol sessionaudit setclock",
    ),
];

#[test]
#[ignore = "needs --full"]
fn tpm2_tools_tests_pass_but_for_what_the_tpm_leaves_out() {
    let source = Toolchain::new().unwrap().debian().source(SUITE, "tpm2-tools").unwrap();
    let tests = files::list(&source.join("test/integration/tests"));
    let add = vec![source, fixture("scripts")];
    let linux = &mut Machine::boot(&Options { add, ..system("tpm-suite") });
    let (mut totals, mut surprises) = (BTreeMap::<_, u32>::new(), Vec::new());
    for name in tests.iter().map(|test| files::name(&test.with_extension(""))) {
        if NOT_RUN.contains(&name.as_str()) {
            continue;
        }
        let output = linux.guest.run(&format!("/host/tpm2-tools.sh {name}"), LIMIT).unwrap();
        let cause = FAILURES.iter().find(|(_, names)| names.split(' ').any(|it| it == name));
        let verdict = match (output.status, cause) {
            (0, None) => "passed",
            (SKIPPED, None) => "skipped itself",
            (1.., Some((cause, _))) => cause,
            _ => "FAILED",
        };
        let _ = writeln!(std::io::stderr(), "  {name} ... {verdict}");
        *totals.entry(verdict).or_default() += 1;
        if verdict == "FAILED" {
            surprises.push(format!("{name}:\n{}", lull::host::text::tail(&output.stdout, 25)));
            let _ = writeln!(std::io::stderr(), "{}", surprises.last().unwrap());
        }
        // A C function that the TEE lacks would have stopped it.
        assert_eq!(linux.state("tpm"), "ready", "{}", linux.ok("lullctl log tpm"));
        // This machine gets a new TPM at each boot.
        if linux.run("tpm2 clear -c lockout").status != 0 {
            linux.guest.reboot(PATIENCE).unwrap();
        }
    }
    let _ = writeln!(std::io::stderr(), "  {totals:?}");
    assert!(surprises.is_empty() && totals["passed"] > 0, "{}", surprises.join("\n"));
}
