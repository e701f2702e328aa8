//! Finds Rust's standard library for a target, or builds it once.

use std::path::{Path, PathBuf};
use std::process::Command;

use miette::{Result, miette};

use super::{Target, WRAPPER};
use crate::Toolchain;
use crate::host::cache::Recipe;
use crate::host::debian::VERSIONS;
use crate::host::{files, process, progress, workspace};

const LIBRARY_SOURCE: &str = "lib/rustlib/src/rust/library";
const DOWNLOAD_LIMIT_SECONDS: &str = "300";

const EMPTY_CRATE: &str = r#"cargo-features = ["profile-rustflags"]

[package]
name = "empty"
edition = "2021"

[lib]
path = "lib.rs"

# As in Rust's own releases, this one crate aborts, so that programs can choose either strategy.
[profile.release.package.panic_abort]
rustflags = ["-Cpanic=abort"]

# These are there only so that Clippy can check tests.
[profile.release.package]
test.opt-level = 0
proc_macro.opt-level = 0
getopts.opt-level = 0

[workspace]
"#;

/// The Rust compiler in use.
#[derive(Debug)]
pub struct Rustc {
    /// What `rustc --version` prints.
    pub version: String,
    sysroot: PathBuf,
}

impl Rustc {
    /// Asks the compiler about itself.
    pub fn find() -> Result<Self> {
        let ask = |question: &str| -> Result<String> {
            let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
            let answer =
                process::run(rustc.current_dir(workspace::working_folder()).arg(question))?;
            Ok(answer.trim().to_owned())
        };
        Ok(Self { version: ask("--version")?, sysroot: ask("--print=sysroot")?.into() })
    }

    /// Whether the standard library for `target` is installed.
    pub fn has_target(&self, target: Target) -> bool {
        let libraries = files::list(&libraries(&self.sysroot, target));
        let mut names = libraries.iter().map(|path| files::name(path));
        names.any(|name| name.starts_with("libcore-"))
    }

    /// The installed source of the standard library.
    pub fn library_source(&self) -> Option<PathBuf> {
        Some(self.sysroot.join(LIBRARY_SOURCE)).filter(|source| source.is_dir())
    }

    /// The recipe of the sysroot that is built when `target` is not installed.
    pub fn recipe(&self, target: Target) -> Recipe {
        let recipe = Recipe::new(&format!("sysroot-{target}"), 1).with(&self.version).with(WRAPPER);
        target.code_flags().iter().fold(recipe, Recipe::with)
    }

    /// Whether it takes `--remap-path-scope`, which came with Rust 1.95.
    pub(super) fn has_remap_scope(&self) -> bool {
        self.release().split('.').nth(1).and_then(|minor| minor.parse().ok()) >= Some(95)
    }

    fn release(&self) -> &str {
        self.version.split(' ').nth(1).unwrap_or_default()
    }
}

/// Makes `target` usable. Returns the sysroot to use, unless the compiler's own will do.
pub(crate) fn provide(
    toolchain: &Toolchain,
    rustc: &Rustc,
    target: Target,
) -> Result<Option<PathBuf>> {
    if rustc.has_target(target) {
        return Ok(None);
    }
    let recipe = rustc.recipe(target);
    if let Some(sysroot) = toolchain.cache().existing(&recipe) {
        return Ok(Some(sysroot));
    }
    let installed_source = rustc.library_source();
    let Some(source) = installed_source.or_else(|| conda_source(toolchain, rustc)) else {
        return add_with_rustup(toolchain, target).map(|()| None);
    };
    let label = format!("Building Rust's library for {target}");
    let sysroot = toolchain.cache().entry(&recipe, &label, |sysroot| {
        build(toolchain, rustc, target, &source, sysroot)?;
        files::write(&sysroot.join(VERSIONS), format!("rustc {}\n", rustc.release()))
    })?;
    Ok(Some(sysroot))
}

/// conda-forge's copy of the source. If that fails, rustup is still to be tried.
fn conda_source(toolchain: &Toolchain, rustc: &Rustc) -> Option<PathBuf> {
    let micromamba = process::find("micromamba")?;
    let recipe = Recipe::new("rust-src", 1).with(rustc.release());
    let fetch = |entry: &Path| {
        let scratch = toolchain.cache().run_folder()?;
        let prefix = scratch.path().join("prefix");
        process::run(
            time_limited(&micromamba)
                .env("MAMBA_ROOT_PREFIX", scratch.path())
                .env("CONDA_PKGS_DIRS", scratch.path().join("packages"))
                .args(["create", "--yes", "--no-deps", "--override-channels"])
                .args(["--channel", "conda-forge", "--prefix"])
                .arg(&prefix)
                .arg(format!("rust-src=={}", rustc.release())),
        )?;
        files::rename(&prefix.join(LIBRARY_SOURCE), &entry.join("library"))
    };
    let label = "Fetching the source of Rust's library";
    match toolchain.cache().entry(&recipe, label, fetch) {
        Ok(entry) => Some(entry.join("library")),
        Err(failure) => {
            progress::suspend(|| eprintln!("{failure:#}\nTrying rustup instead."));
            None
        }
    }
}

fn add_with_rustup(toolchain: &Toolchain, target: Target) -> Result<()> {
    let _step = progress::step(format!("Adding {target} with rustup"));
    let _one_rustup_at_a_time = toolchain.cache().lock("rustup")?;
    let mut rustup = time_limited(Path::new("rustup"));
    rustup.current_dir(workspace::working_folder());
    let added = process::run(rustup.args(["target", "add", target.triple()]));
    added.map(drop).map_err(|cause| {
        miette!(
            help = format!("run `rustup target add {target}`, or install rust-src"),
            "Rust's library for {target} is missing, and rustup did not add it within \
             {DOWNLOAD_LIMIT_SECONDS} seconds: {cause}"
        )
    })
}

fn time_limited(program: &Path) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--foreground", "--kill-after=5", DOWNLOAD_LIMIT_SECONDS]);
    command.arg(program);
    command
}

/// Has Cargo build the library for an empty crate, and lays the result out as a sysroot.
fn build(
    toolchain: &Toolchain,
    rustc: &Rustc,
    target: Target,
    source: &Path,
    sysroot: &Path,
) -> Result<()> {
    let scratch = toolchain.cache().run_folder()?;
    let manifest = scratch.path().join("Cargo.toml");
    files::write(&manifest, EMPTY_CRATE)?;
    files::write(&scratch.path().join("lib.rs"), "#![no_std]\n")?;
    let (crates, features) = match target {
        Target::Linux => ("std,panic_abort,test", "panic-unwind"),
        Target::SoftFloat | Target::BareMetal => ("core,alloc", "compiler-builtins-mem"),
    };
    // Link-time optimisation needs the bitcode. A program may have its own copy of one of the
    // library's dependencies, whose symbols must differ.
    let mut flags = target.code_flags();
    flags.extend(["-Cembed-bitcode=yes", "-Cmetadata=sysroot"].map(String::from));
    process::run(
        toolchain
            .cargo_with_c_tools(rustc, target, flags)?
            .env("RUSTC_BOOTSTRAP", "1")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", source)
            .env("CARGO_TARGET_DIR", scratch.path())
            .args(["build", "--release", "--manifest-path"])
            .arg(&manifest)
            .arg(format!("-Zbuild-std={crates}"))
            .arg(format!("-Zbuild-std-features={features}")),
    )?;
    for output in files::walk(&scratch.path().join(target.triple()))? {
        let name = files::name(output.path());
        let is_library = name.ends_with(".rlib") || name.ends_with(".rmeta");
        if is_library && !name.starts_with("libempty") {
            files::copy(output.path(), &libraries(sysroot, target).join(name))?;
        }
    }
    Ok(())
}

fn libraries(sysroot: &Path, target: Target) -> PathBuf {
    sysroot.join(format!("lib/rustlib/{target}/lib"))
}
