//! Has tpm2-tools on the host judge a machine's event log.

use std::path::Path;
use std::process::Command;

use lull::Toolchain;
use lull::host::{files, process};

use crate::Machine;

const LOG: &str = "/sys/kernel/security/tpm0/binary_bios_measurements";

/// `sh -c script` in `folder`, with tpm2-tools.
pub fn on_the_host(folder: &Path, script: &str) -> Command {
    let tools = Toolchain::new().unwrap().debian().tools("tpm2-tools", &["tpm2-tools"]).unwrap();
    let mut shell = Command::new("sh");
    shell.env("PATH", lull::host::debian::Tools::search_path(&[&tools]));
    shell.env("TPM2TOOLS_TCTI", "none").current_dir(folder).args(["-c", script]);
    shell
}

/// Checks that the log leads to the PCRs' values, and that no other PCR has changed. Returns it as text.
pub fn check(linux: &mut Machine) -> String {
    let folder = tempfile::tempdir().unwrap();
    files::write(&folder.path().join("log"), linux.run(&format!("cat {LOG}")).stdout).unwrap();
    let events = process::run(&mut on_the_host(folder.path(), "tpm2_eventlog log")).unwrap();
    let (_, replayed) = events.split_once("\npcrs:\n  sha256:\n").expect(&events);
    let replayed = replayed.replace(' ', "");
    let values = linux.ok("cd /sys/class/tpm/tpm0/pcr-sha256 && cat $(seq 0 15)").to_lowercase();
    let used = values.lines().enumerate().filter(|(_, value)| *value != "0".repeat(64));
    let used: String = used.map(|(pcr, value)| format!("{pcr}:0x{value}\n")).collect();
    assert_eq!(replayed, used, "{events}");
    events
}
