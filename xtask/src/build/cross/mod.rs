//! Builds Rust for the Arm machine.

pub mod sysroot;

use std::cell::RefCell;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::str::FromStr;

use miette::{Report, Result, bail, miette};
use serde_json::Value;

use crate::Toolchain;
use crate::build::libtpms;
use crate::host::cache::Recipe;
use crate::host::workspace::{self, Workspace};
use crate::host::{files, process, progress, text};
use sysroot::Rustc;

const WRAPPER: &str = include_str!("rustc.sh");

/// A Rust target on the Arm machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Bare metal, never touching the floating-point registers.
    SoftFloat,
    /// Bare metal.
    BareMetal,
    /// Linux programs, with `std`.
    Linux,
}

impl Target {
    /// Every target.
    pub const ALL: [Self; 3] = [Self::SoftFloat, Self::BareMetal, Self::Linux];

    /// rustc's name for it.
    pub fn triple(self) -> &'static str {
        match self {
            Self::SoftFloat => "aarch64-unknown-none-softfloat",
            Self::BareMetal => "aarch64-unknown-none",
            Self::Linux => "aarch64-unknown-linux-gnu",
        }
    }

    fn c_flags(self) -> String {
        let freestanding =
            "-ffreestanding -fno-stack-protector -mno-outline-atomics -mstrict-align";
        match self {
            Self::SoftFloat => format!("{freestanding} -mgeneral-regs-only"),
            Self::BareMetal => freestanding.to_owned(),
            Self::Linux => String::new(),
        }
    }

    /// What the standard library is compiled with too.
    fn code_flags(self) -> Vec<String> {
        match self {
            // For the backtrace of a TEE that crashes.
            Self::BareMetal => vec!["-Cforce-frame-pointers=yes".into()],
            Self::SoftFloat | Self::Linux => Vec::new(),
        }
    }

    /// The linker argument that works around the Cortex-A53's erratum 843419.
    fn erratum_fix(self) -> &'static str {
        match self {
            Self::SoftFloat | Self::BareMetal => "--fix-cortex-a53-843419",
            Self::Linux => "-mfix-cortex-a53-843419",
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.triple())
    }
}

impl FromStr for Target {
    type Err = Report;

    fn from_str(triple: &str) -> Result<Self> {
        let target = Self::ALL.into_iter().find(|t| t.triple() == triple);
        target.ok_or_else(|| {
            let known = Self::ALL.map(Self::triple).join(", ");
            miette!("Lull does not build for {triple:?}; its targets are {known}")
        })
    }
}

/// The packages that run at EL2.
const AT_EL2: [&str; 2] = ["lull-loader", "lull-runtime"];

/// Lull's usual programs for Linux. Cargo builds them all at once, so that they share one build of
/// each dependency, and every core has work.
const COMPANIONS: [&str; 5] =
    ["lullctl", "lull-agent", "lull-optee-plugin", "lull-teed", "lull-teed-shim"];
/// The lock that is held while that may replace any of their files.
pub(crate) const COMPANIONS_LOCK: &str = "companions";

/// A package and the target to build it for.
#[derive(Clone, Debug)]
pub struct Build {
    folder: PathBuf,
    package: Option<String>,
    target: Target,
    arguments: Vec<String>,
    rustc_arguments: Vec<String>,
    environment: Vec<(String, PathBuf)>,
}

impl Build {
    /// A package of Lull's workspace.
    pub fn package(name: &str, target: Target) -> Self {
        Self { package: Some(name.to_owned()), ..Self::folder(workspace::root(), target) }
    }

    /// The crate in a folder, inside Lull's workspace or not.
    pub fn folder(folder: &Path, target: Target) -> Self {
        Self {
            folder: std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned()),
            package: None,
            target,
            arguments: Vec::new(),
            rustc_arguments: Vec::new(),
            environment: Vec::new(),
        }
    }

    /// Adds arguments for Cargo, such as `--bin NAME` or `--features LIST`.
    pub fn args<'a>(mut self, arguments: impl IntoIterator<Item = &'a str>) -> Self {
        let arguments = arguments.into_iter().map(String::from);
        self.arguments.extend(arguments);
        self
    }

    /// Adds arguments for rustc, which apply to the program and not to its dependencies.
    pub fn rustc_args<'a>(mut self, arguments: impl IntoIterator<Item = &'a str>) -> Self {
        self.rustc_arguments.extend(arguments.into_iter().map(String::from));
        self
    }

    /// Tells build scripts of a path, in the environment variable `name`.
    pub fn env(mut self, name: &str, path: impl Into<PathBuf>) -> Self {
        self.environment.push((name.to_owned(), path.into()));
        self
    }

    /// Links the C library into a Linux program, so that it runs on any root file system.
    pub fn statically_linked(self) -> Self {
        self.rustc_args(["-Ctarget-feature=+crt-static"])
    }

    /// A command that lists the crates that are linked into it, one on each line.
    pub fn tree(&self) -> Command {
        let mut cargo = workspace::cargo();
        cargo.args(["tree", "--edges", "normal,no-proc-macro", "--prefix", "none"]);
        cargo.args(["--target", self.target.triple()]);
        cargo.arg("--manifest-path").arg(self.folder.join("Cargo.toml"));
        cargo.args(self.package.iter().flat_map(|package| ["--package", package]));
        cargo
    }

    /// The package, if it is Lull's and is built in the usual way.
    fn plain_package(&self) -> Option<&str> {
        let is_plain = self.arguments.is_empty() && self.rustc_arguments.is_empty();
        self.package.as_deref().filter(|_| is_plain)
    }

    /// The program, if `dist` has shipped it built in this way.
    fn prebuilt(&self) -> Option<PathBuf> {
        crate::host::prebuilt::program(self.plain_package()?)
    }

    fn has_companions(&self) -> bool {
        self.plain_package().is_some_and(|package| COMPANIONS.contains(&package))
    }

    fn name(&self) -> String {
        let package = self.package.clone();
        package.unwrap_or_else(|| files::name(&self.folder))
    }
}

/// Where Cargo builds for the Arm machine, for the workspace around `folder`.
pub(crate) fn target_folder(folder: &Path) -> Result<PathBuf> {
    Ok(Workspace::of(folder)?.target_folder.join("cross"))
}

/// Whether nothing of Lull's workspace has been built for the Arm machine yet.
pub(crate) fn has_built_nothing() -> bool {
    target_folder(workspace::root()).is_ok_and(|folder| !folder.exists())
}

thread_local! {
    /// What this thread has built inside [`record`].
    static BUILT: RefCell<Option<Vec<Build>>> = RefCell::default();
}

/// Runs `work`, and also returns the programs that it has built.
pub fn record<T>(work: impl FnOnce() -> T) -> (T, Vec<Build>) {
    BUILT.set(Some(Vec::new()));
    (work(), BUILT.take().unwrap_or_default())
}

impl Toolchain {
    /// Builds a program with the release profile and returns its ELF file.
    pub fn build(&self, build: &Build) -> Result<PathBuf> {
        BUILT.with_borrow_mut(|built| built.as_mut().map(|built| built.push(build.clone())));
        if let Some(program) = build.prebuilt() {
            return Ok(program);
        }
        let (name, output) = (build.name(), self.run_cargo(build)?);
        if !output.status.success() {
            let diagnostics = text::tail(&output.stderr, usize::MAX);
            progress::suspend(|| eprintln!("{diagnostics}"));
            bail!("cannot build `{name}`; Cargo's errors are above");
        }
        let messages = String::from_utf8_lossy(&output.stdout);
        match programs(&messages, build.has_companions().then_some(&name)).as_slice() {
            [program] => Ok(program.clone()),
            programs => bail!(
                help = "give the crate one binary target, such as src/main.rs",
                "`{name}` builds {} programs, and exactly one is needed",
                programs.len()
            ),
        }
    }

    /// Builds a program for a later [`build`](Self::build), which is the one to report its errors.
    pub(crate) fn build_ahead(&self, build: &Build) -> Result<()> {
        self.run_cargo(build).map(drop)
    }

    fn run_cargo(&self, build: &Build) -> Result<Output> {
        let mut rustc_arguments = build.rustc_arguments.clone();
        if build.package.as_deref().is_some_and(|package| AT_EL2.contains(&package)) {
            // Of the Cortex-A53's two errata, Rust's own linker works around only one.
            let linker = self.c_tools()?.program("aarch64-linux-gnu-ld.bfd");
            rustc_arguments.push(format!("-Clinker={}", linker.display()));
            let flags = ["-Clinker-flavor=ld", "-Clink-arg=--fix-cortex-a53-835769"];
            rustc_arguments.extend(flags.map(String::from));
        }
        if build.package.as_deref() == Some(libtpms::TEE) {
            rustc_arguments.extend(libtpms::link_arguments(self)?);
        }
        let subcommand = if rustc_arguments.is_empty() { "build" } else { "rustc" };
        let mut cargo = self.cargo_for(build, subcommand)?;
        cargo.arg("--message-format=json-render-diagnostics");
        if build.has_companions() {
            cargo.args(COMPANIONS.iter().flat_map(|package| ["--package", package]));
        }
        if !rustc_arguments.is_empty() {
            cargo.arg("--").args(rustc_arguments);
        }
        let _step = progress::step(format!("Building {}", build.name()));
        let _lock =
            build.has_companions().then(|| self.cache().lock(COMPANIONS_LOCK)).transpose()?;
        process::capture(&mut cargo)
    }

    /// Runs Clippy with warnings denied, showing its output, and says whether it passed.
    pub fn clippy(&self, build: &Build) -> Result<bool> {
        let mut cargo = self.cargo_for(build, "clippy")?;
        // Bare metal has no test harness to check tests against.
        if build.target == Target::Linux {
            cargo.arg("--all-targets");
        }
        process::run_visibly(cargo.args(["--", "-D", "warnings"]))
    }

    /// A `cargo` command for `target`, which builds apart from the host's files of the workspace
    /// around `folder`. The caller adds the subcommand.
    pub fn cross_cargo(&self, target: Target, folder: &Path) -> Result<Command> {
        let target_folder = target_folder(folder)?;
        let mut flags = vec![format!("-Clink-arg={}", target.erratum_fix())];
        flags.extend(target.code_flags());
        let rustc = Rustc::find()?;
        if let Some(sysroot) = sysroot::provide(self, &rustc, target)? {
            flags.push(format!("--sysroot={}", sysroot.display()));
        }
        let mut cargo = self.cargo_with_c_tools(&rustc, target, flags)?;
        cargo.env("CARGO_TARGET_DIR", target_folder);
        Ok(cargo)
    }

    fn cargo_for(&self, build: &Build, subcommand: &str) -> Result<Command> {
        let mut cargo = self.cross_cargo(build.target, &build.folder)?;
        cargo.args([subcommand, "--release", "--manifest-path"]);
        cargo.arg(build.folder.join("Cargo.toml"));
        if let Some(package) = &build.package {
            cargo.args(["--package", package]);
        }
        cargo.args(&build.arguments).envs(build.environment.iter().cloned());
        Ok(cargo)
    }

    fn cargo_with_c_tools(
        &self,
        rustc: &Rustc,
        target: Target,
        mut rust_flags: Vec<String>,
    ) -> Result<Command> {
        let recipe = Recipe::new("rustc-wrapper", 1).with(WRAPPER);
        let write = |entry: &Path| files::write_script(&entry.join("rustc"), WRAPPER);
        let wrapper = self.cache().entry(&recipe, "Setting rustc up", write)?.join("rustc");
        // Cargo rebuilds for other flags, and not for another wrapper.
        rust_flags
            .push(format!("--cfg=lull_wrapper=\"{:x}\"", crc32fast::hash(WRAPPER.as_bytes())));
        // Debuggers and `symbolize` need the true paths, which are not in what is loaded.
        rust_flags.extend(rustc.has_remap_scope().then(|| "--remap-path-scope=macro".into()));
        let compiler = self.c_compiler()?;
        let archiver = self.c_tools()?.program("aarch64-linux-gnu-ar");
        let suffix = target.triple().replace('-', "_");
        let mut cargo = workspace::cargo();
        cargo
            .env("RUSTC_WRAPPER", wrapper)
            .env("CARGO_BUILD_TARGET", target.triple())
            // This form overrides every other source of flags, which are meant for the host.
            .env("CARGO_ENCODED_RUSTFLAGS", rust_flags.join("\x1f"))
            .env(format!("CC_{suffix}"), &compiler)
            .env(format!("AR_{suffix}"), archiver)
            .env(format!("CFLAGS_{suffix}"), target.c_flags())
            .env_remove("CFLAGS");
        if target == Target::Linux {
            let linker = format!("CARGO_TARGET_{}_LINKER", suffix.to_uppercase());
            cargo.env(linker, &compiler);
        }
        Ok(cargo)
    }
}

/// The executables that Cargo's JSON messages announce or, if there are none, the plug-ins.
/// With a `package`, only its own count.
fn programs(messages: &str, package: Option<&str>) -> Vec<PathBuf> {
    let is_wanted = |built: &Value| {
        let name = built["target"]["name"].as_str().unwrap_or_default();
        package.is_none_or(|package| name.replace('_', "-") == package)
    };
    let messages = || messages.lines().flat_map(serde_json::from_str::<Value>).filter(is_wanted);
    let path = |value: &Value| value.as_str().map(PathBuf::from);
    let executables: Vec<_> = messages().filter_map(|built| path(&built["executable"])).collect();
    if !executables.is_empty() {
        return executables;
    }
    let libraries = messages().filter(|built| built["target"]["kind"][0] == "cdylib");
    libraries.filter_map(|built| path(&built["filenames"][0])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_executables_count_as_programs() {
        let messages = r#"{"reason":"compiler-artifact","executable":null}
printed by a macro
{"reason":"compiler-artifact","executable":"/out/echo"}
{"reason":"build-finished","success":true}"#;
        assert_eq!(programs(messages, None), [Path::new("/out/echo")]);
    }

    #[test]
    fn a_plug_in_is_found_among_its_companions() {
        let messages = r#"{"target":{"name":"lullctl","kind":["bin"]},"executable":"/out/lullctl"}
{"target":{"name":"lull_teed_shim","kind":["cdylib"]},"filenames":["/out/shim.so"]}"#;
        assert_eq!(programs(messages, Some("lull-teed-shim")), [Path::new("/out/shim.so")]);
        assert_eq!(programs(messages, Some("lullctl")), [Path::new("/out/lullctl")]);
    }
}
