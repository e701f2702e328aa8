//! `cargo xtask symbolize`: adds functions, files and lines to the crash reports in a TEE's log.

mod dump;
mod dwarf;
mod line;
mod symbols;
#[cfg(test)]
mod tests;

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use lull_manifest::{Size, TeeSpec};
use miette::{IntoDiagnostic, Result, WrapErr, bail, miette};

use crate::Toolchain;
use crate::build::system;
use crate::host::files::FileContext;
use crate::host::text;
use dump::Reference;
use symbols::Symbols;

const MAX_LOG: u64 = 16 << 20;

/// The command's arguments.
#[derive(clap::Args, Debug)]
pub struct Symbolize {
    /// The system that ran: a name in hyp/systems, or the path of a manifest
    #[arg(long, value_name = "NAME|FILE", default_value = system::DEFAULT)]
    system: PathBuf,
    /// The TEE whose log it is [default: for OP-TEE's dumps, the first OP-TEE]
    #[arg(long, value_name = "NAME")]
    vm: Option<String>,
    /// A folder of UUID.elf files, which win over the manifest's TAs; may be repeated
    #[arg(long, value_name = "DIR")]
    symbols: Vec<PathBuf>,
    /// What `lullctl log` printed [default: standard input]
    #[arg(value_name = "FILE")]
    log: Option<PathBuf>,
}

impl Symbolize {
    /// Prints the log with its annotations.
    pub fn run(&self) -> Result<()> {
        if let Some(path) = self.symbols.iter().find(|path| !path.is_dir()) {
            bail!(help = "--symbols takes a folder of UUID.elf files", "{path:?} is not a folder");
        }
        let (manifest, model) = system::choose(Some(&self.system), None)?;
        let named = self.vm.as_deref().map(|name| find_tee(&manifest.tees, name)).transpose()?;
        let log = clean(&read_log(self.log.as_deref())?);
        let references = dump::references(&log);
        if references.is_empty() {
            eprintln!("note: the log holds no abort dump, panic or fault");
            return print(&annotate(&log, &[], &[]));
        }

        let tee = named.map_or_else(|| guess_tee(&manifest.tees, &log), Ok)?;
        let toolchain = Toolchain::new()?;
        let scratch = toolchain.cache().run_folder()?;
        let symbols = Symbols::build(&toolchain, tee, model, &self.symbols, scratch.path())?;
        let notes = symbols.describe(&references, dwarf::look_up)?;
        print(&annotate(&log, &references, &notes))
    }
}

fn read_log(file: Option<&Path>) -> Result<Vec<u8>> {
    let Some(path) = file.filter(|path| *path != Path::new("-")) else {
        if io::stdin().is_terminal() {
            eprintln!("Paste the log, then press Ctrl-D.");
        }
        return within_limit(
            lull_text::read_from(io::stdin(), MAX_LOG),
            Path::new("standard input"),
        );
    };
    within_limit(lull_text::read(path, MAX_LOG), path)
}

fn within_limit(log: io::Result<Vec<u8>>, name: &Path) -> Result<Vec<u8>> {
    if log.as_ref().is_err_and(|cause| cause.kind() == ErrorKind::FileTooLarge) {
        bail!(help = "cut it down to the crash", "{name:?} holds more than {}", Size(MAX_LOG));
    }
    log.cannot("read the log", name)
}

/// The log as text that is safe to show. A terminal's capture may end lines with several CRs.
fn clean(log: &[u8]) -> String {
    let log = lull_text::decode(log).text;
    log.lines().map(|line| text::escape(line.trim_end_matches('\r')) + "\n").collect()
}

fn find_tee<'a>(tees: &'a [TeeSpec], name: &str) -> Result<&'a TeeSpec> {
    let found = tees.iter().find(|tee| *tee.name == name);
    found.ok_or_else(|| miette!(help = choices(tees), "the system has no TEE called {name:?}"))
}

fn guess_tee<'a>(tees: &'a [TeeSpec], log: &str) -> Result<&'a TeeSpec> {
    let is_optees = log.lines().any(|text| line::optee_words(text).is_some());
    let fits = |tee: &&TeeSpec| tee.linux_vm().is_none() && (!is_optees || tee.optee().is_some());
    let fitting: Vec<_> = tees.iter().filter(fits).collect();
    match fitting[..] {
        [only] => Ok(only),
        [first, ..] if is_optees => {
            eprintln!("note: taking this for the log of `{}`; --vm names another", *first.name);
            Ok(first)
        }
        [] if is_optees => bail!(
            help = "name the system that ran with --system",
            "the log is OP-TEE's, and the system has no OP-TEE"
        ),
        _ => bail!(help = choices(tees), "cannot tell which TEE the log is from"),
    }
}

fn choices(tees: &[TeeSpec]) -> String {
    let names: Vec<_> = tees.iter().map(|tee| tee.name.as_str()).collect();
    if names.is_empty() {
        return "name the system that ran with --system".into();
    }
    format!("give --vm one of: {}; or name another system with --system", names.join(", "))
}

/// Puts the lines of each reference's note below the line of the log that it is about.
fn annotate(log: &str, references: &[Reference], notes: &[Vec<String>]) -> String {
    let mut annotated = String::with_capacity(log.len());
    let mut pending = references.iter().zip(notes).peekable();
    for (number, line) in log.lines().enumerate() {
        annotated.extend([line, "\n"]);
        while let Some((reference, note)) = pending.next_if(|(next, _)| next.line == number) {
            let label = reference.register.map(|name| format!("{name}: ")).unwrap_or_default();
            let mut lead = format!("    -> {label}");
            for text in note {
                annotated.extend([&lead, &text::escape(text), "\n"]);
                lead = " ".repeat(lead.len());
            }
        }
    }
    annotated
}

fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.into_diagnostic().wrap_err("cannot write the log"),
    }
}
