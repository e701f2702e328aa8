//! `lullctl selftest`, which tries what only a real machine can get wrong.

mod calls;
mod cores;
mod denials;
mod report;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use lull_client::{Lull, State};

use crate::Failure;
use crate::boot::Machine;
use report::Report;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where the report goes
    #[arg(short, long, value_name = "FILE", default_value = "/var/lib/lull/selftest.txt")]
    output: PathBuf,
    /// What the child does that is meant to be denied.
    #[arg(long, hide = true)]
    touch: Option<u64>,
}

/// Why a check did not pass.
enum Miss {
    Failed(String),
    /// This machine or system has nothing to try it on.
    Skipped(String),
}

impl<E: std::error::Error> From<E> for Miss {
    fn from(error: E) -> Self {
        Self::Failed(error.to_string())
    }
}

/// A check that has passed says what it did.
type Outcome = Result<String, Miss>;
type Check = fn(&Lull) -> Outcome;

const CHECKS: [(&str, Check); 8] = [
    ("each core", cores::each),
    ("hotplug", cores::hotplug),
    ("idle states", cores::idle_states),
    ("migrating calls", calls::migrating),
    ("restarts under load", calls::restarts),
    ("denials", denials::provoke),
    ("benchmark", calls::benchmark),
    ("no TEE has faulted", no_faults),
];

pub fn run(lull: &Lull, arguments: &Arguments, out: &mut impl Write) -> Result<ExitCode, Failure> {
    if let Some(address) = arguments.touch {
        return Ok(denials::touch(address));
    }
    let machine = Machine::read()?;
    if !rustix::process::geteuid().is_root() {
        return Err(Failure::Vm(
            "the self-test stops cores and restarts a TEE; run it as root".into(),
        ));
    }
    let mut report = Report::start(&arguments.output, lull, &machine)?;
    let mut has_failed = false;
    for (name, check) in CHECKS {
        report.begin(name)?;
        let outcome = check(lull);
        has_failed |= matches!(outcome, Err(Miss::Failed(_)));
        writeln!(out, "{name}: {}", report.end(&outcome)?)?;
        out.flush()?;
    }
    writeln!(out, "{}", report.finish(lull, has_failed)?)?;
    out.flush()?;
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn ensure(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), Miss> {
    if holds { Ok(()) } else { Err(Miss::Failed(otherwise())) }
}

fn no_faults(lull: &Lull) -> Outcome {
    let tees = lull.list()?;
    let faulted = tees.iter().filter(|tee| tee.state == State::Faulted && !lull.is_slot(&tee.name));
    let faulted = Vec::from_iter(faulted.map(|tee| tee.name.as_str()));
    ensure(faulted.is_empty(), || format!("see `lullctl log` for {}", faulted.join(", ")))?;
    Ok(format!("{} TEEs", tees.len()))
}
