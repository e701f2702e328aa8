//! Turns off each mechanism of isolation in a copy of the source, and expects a guard to fail.
//! Arguments choose the mutations whose names contain them.

mod copy;
mod proofs;
mod table;

use copy::Copy;
use lull::Toolchain;
use proofs::{MUTANTS, PROOF};
use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, ExitCode};
use table::{Boot, MUTATIONS, Mutation};

enum Outcome {
    Passed,
    /// With the start of the guard's complaint.
    Failed(String),
    /// The system did not build or boot, which shows nothing. With all that was printed.
    NeverBegan(String),
}

fn main() -> ExitCode {
    let filters: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_chosen = |mutation: &&Mutation| {
        filters.is_empty() || filters.iter().any(|filter| mutation.name.contains(filter))
    };
    let chosen: Vec<_> = MUTATIONS.iter().chain(MUTANTS).filter(is_chosen).collect();
    if chosen.is_empty() {
        let names: Vec<_> = MUTATIONS.iter().chain(MUTANTS).map(|mutation| mutation.name).collect();
        eprintln!("no mutation has such a name; they are {}", names.join(", "));
        return ExitCode::FAILURE;
    }

    let _lock = Toolchain::new().unwrap().cache().lock("mutations").unwrap();
    let copy = Copy::refresh();
    let guards = copy.build_guards();

    // A guard that fails anyway, or is too slow on this host, would seem to kill its mutant.
    let mut sound: BTreeSet<_> = chosen.iter().map(|one| (one.boot, one.guard)).collect();
    sound.retain(|&(boot, guard)| match run(&copy, &guards, boot, guard) {
        Outcome::Passed => {
            println!("{guard} passes with no mutation");
            true
        }
        Outcome::Failed(reason) | Outcome::NeverBegan(reason) => {
            println!("{guard} FAILS with no mutation: {reason}");
            false
        }
    });

    let mut left = Vec::new();
    for mutation @ Mutation { name, boot, guard, .. } in &chosen {
        if !sound.contains(&(*boot, *guard)) {
            left.push(*name);
            continue;
        }
        match copy.with(mutation, || run(&copy, &guards, *boot, guard)) {
            Outcome::Failed(reason) => {
                println!("{name}: killed by {guard}\n    {reason}");
                continue;
            }
            Outcome::Passed => println!("{name}: SURVIVED {guard}"),
            Outcome::NeverBegan(printed) => println!("{name}: NEVER REACHED {guard}\n{printed}"),
        }
        left.push(*name);
    }
    println!("{} of {} mutants were killed", chosen.len() - left.len(), chosen.len());
    if left.is_empty() {
        return ExitCode::SUCCESS;
    }
    println!("not killed: {}", left.join(", "));
    ExitCode::FAILURE
}

/// Runs one guard. Its test builds the system from the copy as it now is.
fn run(copy: &Copy, guards: &Path, boot: Boot, guard: &str) -> Outcome {
    let mut test = Command::new(guards);
    if boot == PROOF {
        // One check links the code that it checks, so it is built anew.
        test = lull::host::workspace::cargo();
        test.args([
            "test",
            "--quiet",
            "--package",
            env!("CARGO_PKG_NAME"),
            "--test=proofs",
            "--",
            guard,
        ]);
        test.env_remove("LULL_FULL");
    } else {
        test.args(["--exact", boot.test, "--include-ignored", "--nocapture"]);
    }
    copy.enter(&mut test);
    test.env(lull_system_tests::scenarios::VARIABLE, guard)
        .env("LULL_GUARD_SECONDS", boot.seconds.to_string());
    let output = lull::host::process::capture(test.env("RUST_BACKTRACE", "0")).unwrap();
    let printed = lull::host::text::tail(&[output.stdout, output.stderr].concat(), usize::MAX);
    if !printed.contains(&format!("scenario: {guard}\n")) {
        Outcome::NeverBegan(printed)
    } else if output.status.success() {
        Outcome::Passed
    } else {
        let complaint = printed.split_once("panicked at ").or(printed.split_once(": FAILED"));
        let complaint = complaint.map_or("", |(_, rest)| rest);
        Outcome::Failed(complaint.lines().take(4).collect::<Vec<_>>().join("\n    "))
    }
}
