//! `cargo xtask prove`: prints each claim of docs/proofs.md with its verdict.
//! Arguments choose the checks whose names contain them.

mod binary;
mod ownership;
mod silicon;
mod walk;

use std::panic::catch_unwind;
use std::process::ExitCode;
use std::time::Instant;

/// What was covered, or why the claim does not stand.
type Verdict = Result<String, String>;

struct Check {
    name: &'static str,
    /// Each with the word that it earns.
    claims: &'static [(&'static str, &'static str)],
    /// Gives a verdict for each.
    run: fn() -> Vec<Verdict>,
}

const CHECKS: [Check; 4] = [
    Check {
        name: "release_binary",
        claims: &[
            ("PROVED", "1. The world switch leaks no register and loses none"),
            ("PROVED", "2. No guest value panics or hangs EL2"),
        ],
        run: binary::release_binary,
    },
    Check {
        name: "interleavings",
        claims: &[("PROVED", "3. Calls, faults and restarts are safe in every interleaving")],
        run: interleavings,
    },
    Check {
        name: "live_tables",
        claims: &[("CHECKED", "4. The live tables give each page to its owner alone")],
        run: ownership::live_tables,
    },
    Check {
        name: "caches_and_tlbs",
        claims: &[("CHECKED", "5. Caches and TLBs get the maintenance that silicon needs")],
        run: silicon::caches_and_tlbs,
    },
];

fn interleavings() -> Vec<Verdict> {
    begin("interleavings");
    vec![lull_interleavings::check().map(|states| format!("{states} states"))]
}

/// Tells `cargo xtask test mutations` that the system has been built, and the check is under way.
fn begin(check: &str) {
    let chosen = std::env::var(lull_system_tests::scenarios::VARIABLE).unwrap_or_default();
    if chosen.starts_with(check) {
        println!("scenario: {chosen}");
    }
}

fn main() -> ExitCode {
    let filters: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_chosen = |check: &&Check| {
        filters.is_empty()
            || filters.iter().any(|it| check.name.contains(it) || it.starts_with(check.name))
    };
    let mut stands = CHECKS.iter().any(|check| is_chosen(&check));
    if !stands {
        eprintln!("the checks are {}", CHECKS.map(|check| check.name).join(", "));
    }
    for check in CHECKS.iter().filter(is_chosen) {
        let start = Instant::now();
        let broken = |_| vec![Err("the check itself has failed".into()); check.claims.len()];
        for ((word, claim), verdict) in
            check.claims.iter().zip(catch_unwind(check.run).unwrap_or_else(broken))
        {
            stands &= verdict.is_ok();
            let (word, detail) =
                verdict.map_or_else(|why| ("FAILED", why), |covered| (*word, covered));
            println!("{claim}: {word} ({} s)", start.elapsed().as_secs());
            detail.lines().for_each(|line| println!("   {line}"));
        }
    }
    if stands { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
