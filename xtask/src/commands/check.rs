//! The `check` command.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use lull_manifest::parse_machine_memory;
use miette::{IntoDiagnostic, Result};

use crate::Toolchain;
use crate::build::system::{self, DEFAULT, Options, map, measurements};
use crate::host::files;

/// The command's arguments.
#[derive(Debug, clap::Args)]
pub struct Check {
    /// A manifest, or the name of a system in hyp/systems
    #[arg(value_name = "FILE|NAME", default_value = DEFAULT)]
    system: PathBuf,
    /// The machine's memory, such as 2G [default: the manifest's, or 1G]
    #[arg(long, value_name = "SIZE")]
    memory: Option<String>,
    /// The number of its cores, from 1 to 8 [default: the board's, the manifest's, or 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=8))]
    cpus: Option<u8>,
    /// Signs the bundle with this key, or `development` [default: the manifest's, or your own]
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
    /// Builds lull.efi, a bundle with no Linux in it
    #[arg(long)]
    efi: bool,
    /// Keeps the bundle in a file
    #[arg(long, value_name = "FILE")]
    save_bundle: Option<PathBuf>,
}

impl Check {
    /// Builds the system and prints its map and measurements.
    pub fn run(&self) -> Result<()> {
        let memory = self.memory.as_deref().map(parse_machine_memory).transpose()?;
        let manifest = system::load(&self.system)?;
        let signing_key = self.signing_key.clone();
        let options =
            Options { memory, cpus: self.cpus, signing_key, efi: self.efi, ..Options::default() };
        let system = system::build(&Toolchain::new()?, &manifest, &options)?;
        let bundle = system.bundle.as_ref().expect("only a native build has no bundle");
        let (board, memory) = (options.board_for(&manifest), options.memory_for(&manifest));
        let map = map::describe(&manifest, board, memory, &bundle.plan);
        let file = files::read(&bundle.path)?;
        let measured = lull_bundle::verify(&file).into_diagnostic()?.measurements;
        let map = format!("{map}\n{}", measurements::describe(&manifest, &measured));
        self.save_bundle.iter().try_for_each(|path| system.save_bundle(path))?;
        match std::io::stdout().write_all(map.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            result => result.into_diagnostic(),
        }
    }
}
