//! The `check` command.

mod machine;

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use lull_abi::MIB;
use lull_manifest::parse_machine_memory;
use miette::{IntoDiagnostic, Result, WrapErr};

use crate::Toolchain;
use crate::build::boards::Model;
use crate::build::system::fit::{self, Fit};
use crate::build::system::{self, DEFAULT, Options, map, measurements};
use crate::host::{files, text};

/// More than a bundle with Linux and OP-TEE takes.
const USUAL_BUNDLE: u64 = 128 * MIB;

/// The command's arguments.
#[derive(Debug, clap::Args)]
pub struct Check {
    /// A manifest, or the name of a system in hyp/systems
    #[arg(value_name = "FILE|NAME", default_value = DEFAULT)]
    system: PathBuf,
    /// Builds nothing, and says how the system would fit the machine that this device tree describes
    #[arg(long, value_name = "FILE", conflicts_with_all = ["cpus", "signing_key", "save_bundle"])]
    dtb: Option<PathBuf>,
    /// The machine's memory, such as 2G [default: the manifest's, or 1G]
    #[arg(long, value_name = "SIZE")]
    memory: Option<String>,
    /// The number of its cores, from 1 to 16 [default: the board's, the manifest's, or 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=16))]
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
    /// Prints the system's map and measurements, or how it fits a machine.
    pub fn run(&self) -> Result<()> {
        let memory = self.memory.as_deref().map(parse_machine_memory).transpose()?;
        let report = match &self.dtb {
            Some(path) => self.fit(path, memory)?,
            None => self.build(memory)?,
        };
        match std::io::stdout().write_all(report.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            result => result.into_diagnostic(),
        }
    }

    fn fit(&self, path: &Path, memory: Option<u64>) -> Result<String> {
        let tree = fit::read_tree(path)?;
        let model = lull_devicetree::find_board(&tree).map_or(Model::Generic, Model::of);
        let (manifest, _) = system::choose(Some(&self.system), Some(model))?;
        let tees = Vec::from_iter(manifest.tees.iter().map(|tee| tee.with_image(&[])));
        let fit = Fit::of(&tree, &manifest, &tees, USUAL_BUNDLE, memory)
            .wrap_err_with(|| format!("Lull does not fit the machine in {}", text::path(path)))?;
        Ok(machine::describe(&manifest, &tree, &fit))
    }

    fn build(&self, memory: Option<u64>) -> Result<String> {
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
        self.save_bundle.iter().try_for_each(|path| system.save_bundle(path))?;
        Ok(format!("{map}\n{}", measurements::describe(&manifest, &measured)))
    }
}
