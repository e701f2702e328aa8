//! The self-test's report. It is on the disk before each check starts, so a machine that dies leaves
//! the name of that check.
//!
//! It holds no key, no serial number and no TEE's log.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use lull_client::{Escaped, Lull};

use super::{Miss, Outcome};
use crate::boot::Machine;
use crate::{Failure, durable, machine, status};

const TITLE: &str = "Lull self-test, report version 1";
const UNFINISHED: &str = " ...";
const FACTS: [(&str, &str); 5] = [
    ("Model", "/proc/device-tree/model"),
    ("Linux", "/proc/sys/kernel/osrelease"),
    ("Cores", "/sys/devices/system/cpu/online"),
    ("First core's MIDR", "/sys/devices/system/cpu/cpu0/regs/identification/midr_el1"),
    ("Idle driver", "/sys/devices/system/cpu/cpuidle/current_driver"),
];

pub struct Report {
    path: PathBuf,
    file: File,
}

impl Report {
    pub fn start(path: &Path, lull: &Lull, machine: &Machine) -> Result<Self, Failure> {
        let mut text = format!("{TITLE}\nLull: {}\n", env!("CARGO_PKG_VERSION")).into_bytes();
        for (name, source) in FACTS {
            let fact = fs::read_to_string(source).unwrap_or_default();
            writeln!(
                text,
                "{name}: {}",
                Escaped::line(fact.trim_end_matches(['\0', '\n']).as_bytes())
            )?;
        }
        machine::show(machine, false, &mut text)?;
        status::list(&lull.list()?, false, &mut text)?;
        if let Some(check) = died_in(&fs::read_to_string(path).unwrap_or_default()) {
            writeln!(
                text,
                "The last run never finished the check `{}`.",
                Escaped::line(check.as_bytes())
            )?;
        }
        writeln!(text)?;
        let create = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            durable::write(path, &text)?;
            File::options().append(true).open(path)
        };
        Ok(Self { path: path.into(), file: create().map_err(Failure::file("write", path))? })
    }

    pub fn begin(&mut self, check: &str) -> Result<(), Failure> {
        self.add(&format!("{check}{UNFINISHED}"))
    }

    /// Returns the verdict.
    pub fn end(&mut self, outcome: &Outcome) -> Result<String, Failure> {
        let (verdict, detail) = match outcome {
            Ok(detail) => ("pass", detail),
            Err(Miss::Failed(detail)) => ("FAIL", detail),
            Err(Miss::Skipped(detail)) => ("skipped", detail),
        };
        let verdict = format!("{verdict} ({})", Escaped::line(detail.as_bytes()));
        self.add(&format!(" {verdict}\n")).map(|()| verdict)
    }

    /// Adds the hypervisor's log, and returns the last words for the user.
    pub fn finish(mut self, lull: &Lull, has_failed: bool) -> Result<String, Failure> {
        let verdict = if has_failed { "The self-test FAILED." } else { "The self-test passed." };
        let log = lull.hypervisor_log()?.text;
        self.add(&format!("{verdict}\n\nThe hypervisor's log:\n{}\n", Escaped::lines(&log)))?;
        let path = Escaped::line(self.path.as_os_str().as_encoded_bytes());
        Ok(format!("{verdict} Its report is in {path}."))
    }

    fn add(&mut self, text: &str) -> Result<(), Failure> {
        let written = self.file.write_all(text.as_bytes());
        let synced = written.and_then(|()| durable::sync_if_supported(&self.file));
        synced.map_err(Failure::file("write", &self.path))
    }
}

fn died_in(report: &str) -> Option<&str> {
    report.strip_prefix(TITLE)?.rsplit('\n').next()?.strip_suffix(UNFINISHED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_report_that_stops_inside_a_check_names_it() {
        let start = "Lull self-test, report version 1\neach core ... pass (4 cores)\n";
        assert_eq!(died_in(&format!("{start}hotplug ...")), Some("hotplug"));
        assert_eq!(died_in(start), None);
        assert_eq!(died_in("another file ..."), None);
    }
}
