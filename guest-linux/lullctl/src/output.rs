//! Where a token or a signature goes.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use crate::{Failure, durable};

#[derive(clap::Args)]
pub struct BinaryOutput {
    /// Write to this file in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl BinaryOutput {
    /// Whether a file was named.
    pub fn is_given(&self) -> bool {
        self.output.is_some()
    }

    /// Writes what `make` returns. A terminal is refused first, before any input is awaited.
    pub fn write(
        &self,
        out: &mut impl Write,
        make: impl FnOnce() -> Result<Vec<u8>, Failure>,
    ) -> Result<(), Failure> {
        match self.output.as_ref().filter(|path| *path != "-") {
            Some(path) => durable::write(path, &make()?).map_err(Failure::file("write", path)),
            None if io::stdout().is_terminal() => Err(Failure::Vm(
                "the output is binary; give `-o FILE`, or send it to a file or a pipe".into(),
            )),
            None => Ok(out.write_all(&make()?)?),
        }
    }
}
