//! The `pal` command: builds a TEE's crate into the flat image that a program registers.

use std::path::PathBuf;

use miette::{Result, bail};
use sha2::{Digest, Sha256};

use crate::Toolchain;
use crate::build::cross::{Build, Target};
use crate::build::program::Program;
use crate::host::files::{self, FileContext};
use crate::host::text;

/// The command's arguments.
#[derive(Debug, clap::Args)]
pub struct Pal {
    /// The folder of a crate such as `new-tee` makes
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The file to write [default: the folder's name and .pal]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Pal {
    /// Writes the image, and prints its digest as `sha256sum` would.
    pub fn run(&self) -> Result<()> {
        if !self.folder.join("Cargo.toml").is_file() {
            bail!(
                help = "`new-tee` makes such a crate",
                "{:?} is not a folder with a Cargo.toml",
                self.folder
            );
        }
        let folder = self.folder.canonicalize().cannot("resolve", &self.folder)?;
        let elf = Toolchain::new()?.build(&Build::folder(&folder, Target::BareMetal))?;
        let bytes = files::read(&elf)?;
        let image = Program::parse(&bytes)
            .and_then(|program| program.check_is_tee().and(program.flatten()));
        let image = image.map_err(|problem| format!("it {problem}")).cannot("use", &elf)?;
        let output = self.output.clone().unwrap_or_else(|| (files::name(&folder) + ".pal").into());
        files::write(&output, &image)?;
        let digest: String =
            Sha256::digest(&image).iter().map(|byte| format!("{byte:02x}")).collect();
        println!("{digest}  {}", text::escape(&output.to_string_lossy()));
        Ok(())
    }
}
