//! `cargo xtask fuzz`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::value_parser;
use miette::{Result, bail};

use crate::Toolchain;
use crate::host::cache::{Cache, Recipe};
use crate::host::debian::host::{self, HostPackage};
use crate::host::files::FileContext;
use crate::host::workspace::{self, Workspace};
use crate::host::{files, process};

const CARGO_FUZZ_VERSION: &str = "0.13.2";
/// libFuzzer is built from its C++ source.
const CXX: HostPackage = HostPackage { name: "g++", file: "/usr/bin/c++" };
/// An input that takes this many seconds counts as a hang.
const HANG_SECONDS: u32 = 10;

/// The command's arguments.
#[derive(clap::Args, Debug)]
pub struct Arguments {
    /// bundle, calls, channel, devicetree, manifest, tees, token or vault [default: each in turn]
    target: Option<String>,
    /// How long each target runs
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = value_parser!(u32).range(1..=1 << 30))]
    seconds: u32,
    /// Runs the target on this one input, such as a saved failure
    #[arg(long, value_name = "FILE", requires = "target", conflicts_with = "seconds")]
    input: Option<PathBuf>,
}

/// Runs the chosen targets, and says whether none of them failed.
pub fn main(arguments: &Arguments) -> Result<bool> {
    let targets = choose(arguments.target.as_deref())?;
    let input = arguments.input.as_ref().map(|file| file.canonicalize().cannot("read", file));
    let input = input.transpose()?;
    let folder = Workspace::of(workspace::root())?.target_folder.join("fuzz");
    let programs = build(Toolchain::new()?.cache(), &folder)?;
    if let Some(input) = input {
        return process::run_visibly(Command::new(programs.join(&targets[0])).arg(input));
    }

    let corpus = folder.join("corpus");
    let seed = ["run", "--locked", "--package", "lull-fuzz", "--example", "seed"];
    process::run(workspace::cargo().args(seed).arg(&corpus))?;
    let mut verdicts = Vec::new();
    for target in targets {
        eprintln!("==== {target}");
        let (corpus, failures) = (corpus.join(&target), folder.join("failures").join(&target));
        let passed = fuzz(&programs.join(&target), &corpus, &failures, arguments.seconds)?;
        verdicts.push((target, failures, passed));
    }
    for (target, failures, passed) in &verdicts {
        if *passed {
            println!("{target}: passed");
        } else {
            println!("{target}: FAILED; the input is in {}", crate::host::text::path(failures));
        }
    }
    Ok(verdicts.iter().all(|(.., passed)| *passed))
}

fn choose(wanted: Option<&str>) -> Result<Vec<String>> {
    let sources = files::list(&workspace::root().join("tests/fuzz/targets"));
    let targets: Vec<_> =
        sources.iter().map(|file| files::name(&file.with_extension(""))).collect();
    match wanted {
        None => Ok(targets),
        Some(wanted) if targets.iter().any(|target| target == wanted) => Ok(vec![wanted.into()]),
        Some(wanted) => bail!(
            help = format!("the targets are {}", targets.join(", ")),
            "there is no fuzz target called {wanted:?}"
        ),
    }
}

/// Builds every target below `folder`, and returns the folder of the programs.
fn build(cache: &Cache, folder: &Path) -> Result<PathBuf> {
    host::require(cache, &[CXX])?;
    let recipe = Recipe::new("cargo-fuzz", 1).with(CARGO_FUZZ_VERSION);
    let tool = cache.entry(&recipe, "Building cargo-fuzz", |root| {
        // It only starts Cargo, so it need not be optimised.
        let install =
            ["install", "--locked", "--debug", "cargo-fuzz", "--version", CARGO_FUZZ_VERSION];
        process::run(workspace::cargo().args(install).arg("--root").arg(root)).map(drop)
    })?;
    let triple = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    let built = process::run_visibly(
        Command::new(tool.join("bin/cargo-fuzz"))
            .current_dir(workspace::root())
            .env("CARGO_PROFILE_RELEASE_LTO", "false")
            // The targets forbid `unsafe`, and sanitizers need a nightly compiler.
            .args(["build", "--sanitizer=none", "--debug-assertions", "--features=libfuzzer"])
            .args(["--fuzz-dir=tests/fuzz", "--target", &triple, "--target-dir"])
            .arg(folder),
    )?;
    if !built {
        bail!("cannot build the fuzz targets; Cargo's errors are above");
    }
    Ok(folder.join(triple).join("release"))
}

fn fuzz(program: &Path, corpus: &Path, failures: &Path, seconds: u32) -> Result<bool> {
    files::create_folder(corpus)?;
    files::create_folder(failures)?;
    let mut prefix = OsString::from("-artifact_prefix=");
    prefix.push(failures.join(""));
    process::run_visibly(
        Command::new(program)
            .args([format!("-max_total_time={seconds}"), format!("-timeout={HANG_SECONDS}")])
            .args(["-use_value_profile=1", "-print_final_stats=1"])
            .arg(prefix)
            .arg(corpus),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_targets_are_those_that_the_help_names() {
        assert_eq!(
            choose(None).unwrap(),
            ["bundle", "calls", "channel", "devicetree", "manifest", "tees", "token", "vault"]
        );
        assert_eq!(choose(Some("tees")).unwrap(), ["tees"]);
        assert!(choose(Some("../lull")).is_err());
    }
}
