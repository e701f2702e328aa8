//! The `check` command.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use lull_manifest::parse_machine_memory;
use miette::{IntoDiagnostic, Result};

use super::{DEFAULT, Options, map};
use crate::Toolchain;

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
}

impl Check {
    /// Builds the system and prints its map.
    pub fn run(&self) -> Result<()> {
        let memory = self.memory.as_deref().map(parse_machine_memory).transpose()?;
        let manifest = super::load(&self.system)?;
        let options = Options { memory, cpus: self.cpus, ..Options::default() };
        let system = super::build(&Toolchain::new()?, &manifest, &options)?;
        let bundle = system.bundle.as_ref().expect("only a native build has no bundle");
        let (board, memory) = (options.board_for(&manifest), options.memory_for(&manifest));
        let map = map::describe(&manifest, board, memory, &bundle.plan);
        match std::io::stdout().write_all(map.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            result => result.into_diagnostic(),
        }
    }
}
