//! `cargo xtask test`, and `cargo xtask prove`, which is one of its suites.

mod lint;

use std::collections::BTreeMap;
use std::io::{self, Seek, Write};
use std::num::NonZero;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{iter, thread};

use miette::{IntoDiagnostic, Result, bail};

use crate::Toolchain;
use crate::build::cross::Target;
use crate::host::workspace::{self, Workspace};
use crate::host::{process, python};

/// Each of this package's integration tests is a suite.
const SYSTEM_TESTS: &str = "lull-system-tests";
/// Rebuilds the hypervisor dozens of times, so it runs only when it is named.
const MUTATIONS: &str = "mutations";

/// About how many system suites take minutes. With more cores than that, each runs several tests at once.
const LONG_SUITES: usize = 6;

/// The command's arguments.
#[derive(clap::Args, Debug)]
pub struct Arguments {
    /// lint, host, or a system suite such as boot [default: all]
    suite: Option<String>,
    /// Includes the slow cases
    #[arg(long)]
    full: bool,
    /// Runs only this scenario of the system test that TEST_ARGS name
    #[arg(long, value_name = "SCENARIO", requires_all = ["suite", "test_args"])]
    only: Option<String>,
    /// Arguments for the test programs, such as part of a test's name
    #[arg(last = true, value_name = "TEST_ARGS")]
    test_args: Vec<String>,
}

/// The arguments of `prove`.
#[derive(clap::Args, Debug)]
pub struct Prove {
    /// Adds more kinds of core, every shipped system, the Pi, and the mutants that each claim must catch
    #[arg(long)]
    full: bool,
}

impl Prove {
    /// Prints each claim with its verdict, and says whether all stand.
    pub fn run(&self) -> Result<bool> {
        let run = |suite: &str, full, test_args| {
            main(&Arguments { suite: Some(suite.into()), full, only: None, test_args })
        };
        let stands = run("proofs", self.full, Vec::new())?;
        Ok(stands && (!self.full || run(MUTATIONS, false, vec!["proof-".into()])?))
    }
}

/// Runs the chosen suites to the end, and says whether all passed.
pub fn main(arguments: &Arguments) -> Result<bool> {
    let workspace = Workspace::of(workspace::root())?;
    let suites = choose(&workspace, arguments.suite.as_deref())?;
    let toolchain = Toolchain::new()?;
    // Asked now, since Cargo may replace the file while it builds the first suite.
    let tool = std::env::current_exe().into_diagnostic()?;
    let start = Instant::now();
    let run = |suite, is_shared| {
        let start = Instant::now();
        let outcome = match suite {
            "lint" => lint::run(&toolchain, &workspace),
            "host" => host(&toolchain, &workspace, arguments),
            _ if is_shared => system_beside_others(suite, &tool, arguments),
            _ => process::run_visibly(&mut system(suite, &tool, arguments)),
        };
        let passed = outcome.unwrap_or_else(|failure| {
            eprintln!("Error: {failure:?}");
            false
        });
        (suite, passed, start.elapsed())
    };
    let (alone, shared) = suites.split_at(suites.len().min(2));
    let announced = alone.iter().inspect(|suite| eprintln!("==== {suite}"));
    let mut results: Vec<_> = announced.map(|suite| run(*suite, false)).collect();
    results.extend(on_every_core(shared, |suite| run(*suite, true)));
    let passed = results.iter().all(|(_, passed, _)| *passed);
    if results.len() > 1 {
        results.push(("all", passed, start.elapsed()));
    }
    for (suite, passed, time) in results {
        println!("{}", verdict(suite, passed, time));
    }
    Ok(passed)
}

fn verdict(suite: &str, passed: bool, time: Duration) -> String {
    let outcome = if passed { "passed" } else { "FAILED" };
    format!("{suite}: {outcome} in {} min {} s", time.as_secs() / 60, time.as_secs() % 60)
}

fn choose<'a>(workspace: &'a Workspace, wanted: Option<&'a str>) -> Result<Vec<&'a str>> {
    let system_tests = workspace.members.iter().filter(|m| m.name == SYSTEM_TESTS);
    let mut suites = vec!["lint", "host"];
    suites.extend(system_tests.flat_map(|m| &m.tests).map(String::as_str));
    let Some(wanted) = wanted else {
        suites.retain(|&suite| suite != MUTATIONS);
        return Ok(suites);
    };
    let is_wanted = |suite: &&&str| suite.replace('_', "-") == wanted.replace('_', "-");
    match suites.iter().find(is_wanted) {
        Some(suite) => Ok(vec![suite]),
        None => bail!(
            help = format!("the suites are {}", suites.join(", ")),
            "there is no suite called {wanted:?}"
        ),
    }
}

fn host(toolchain: &Toolchain, workspace: &Workspace, arguments: &Arguments) -> Result<bool> {
    let mut cargo = cargo_test(arguments);
    for member in &workspace.members {
        let triple = member.triple.as_deref();
        let has_std = triple.is_none_or(|triple| triple == Target::Linux.triple());
        if (has_std || member.has_host_tests) && member.name != SYSTEM_TESTS {
            cargo.args(["--package", &member.name]);
        }
    }
    let passed = process::run_visibly(cargo.arg("--").args(&arguments.test_args))?;
    // The arguments are for Rust's test programs, and pick among their tests.
    Ok(passed & (!arguments.test_args.is_empty() || python::test(toolchain)?))
}

/// Does `work` on one of `items` for each core at a time. Returns the results in order.
fn on_every_core<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let queue = Mutex::new(items.iter().enumerate());
    let next = || queue.lock().expect("it only counts").next();
    let worker = || iter::from_fn(next).map(|(at, item)| (at, work(item))).collect::<Vec<_>>();
    let results: BTreeMap<_, _> = thread::scope(|scope| {
        let workers: Vec<_> = (0..cores()).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("no suite panics")).collect()
    });
    results.into_values().collect()
}

fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// By itself, a suite leaves cores idle while its longest test ends. Its output comes whole.
fn system_beside_others(suite: &str, tool: &Path, arguments: &Arguments) -> Result<bool> {
    eprintln!("==== {suite} has started");
    let mut output = tempfile::tempfile().into_diagnostic()?;
    let mut tests = system(suite, tool, arguments);
    tests.env("RUST_TEST_THREADS", cores().div_ceil(LONG_SUITES).to_string());
    tests
        .stdout(output.try_clone().into_diagnostic()?)
        .stderr(output.try_clone().into_diagnostic()?);
    let passed = process::run_visibly(&mut tests)?;
    let mut terminal = io::stderr().lock();
    let shown = writeln!(terminal, "==== {suite}").and_then(|()| output.rewind());
    shown.and_then(|()| io::copy(&mut output, &mut terminal)).into_diagnostic().map(|_| passed)
}

fn system(suite: &str, tool: &Path, arguments: &Arguments) -> Command {
    let mut cargo = cargo_test(arguments);
    cargo
        .env("LULL_BIN", tool)
        .env("LULL_SCENARIO", arguments.only.as_deref().unwrap_or_default())
        .args(["--package", SYSTEM_TESTS, "--test", suite, "--"])
        .args(arguments.full.then_some("--include-ignored"))
        .args(&arguments.test_args);
    cargo
}

fn cargo_test(arguments: &Arguments) -> Command {
    let mut cargo = workspace::cargo();
    cargo.args(["test", "--no-fail-fast"]);
    if arguments.full {
        cargo.env("LULL_FULL", "1");
    } else {
        cargo.env_remove("LULL_FULL");
    }
    cargo
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::workspace::Member;

    #[test]
    fn suites_come_from_the_system_tests_alone() {
        let member = |name: &str, test: &str| Member {
            name: name.into(),
            triple: None,
            has_host_tests: false,
            tests: vec![test.into()],
        };
        let workspace = Workspace {
            target_folder: "target".into(),
            members: vec![
                member("other", "parse"),
                member(SYSTEM_TESTS, "a_b"),
                member(SYSTEM_TESTS, MUTATIONS),
            ],
        };
        assert_eq!(choose(&workspace, None).unwrap(), ["lint", "host", "a_b"]);
        assert_eq!(choose(&workspace, Some("a-b")).unwrap(), ["a_b"]);
        assert_eq!(choose(&workspace, Some(MUTATIONS)).unwrap(), [MUTATIONS]);
        assert!(choose(&workspace, Some("parse")).is_err());
    }
}
