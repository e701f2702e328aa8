//! Reads a whole manifest.

use crate::boot::Boot;
use crate::error::Error;
use crate::linux::Linux;
use crate::login::Login;
use crate::machine::Machine;
use crate::manifest::Manifest;
use crate::sandbox::Sandbox;
use crate::source::{self, FileBytes};
use crate::tee::Program;
use crate::text::Source;
use crate::value::Table;
use crate::{devices, files, pals, tees};
use std::path::Path;

/// The version of the format that this crate reads.
pub const VERSION: u64 = 1;

impl Manifest {
    /// Reads and checks a manifest, and checks that the files it names exist.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let mut manifest = Self::parse(path, &source::read(path)?)?;
        files::check(&manifest)?;
        for tee in &mut manifest.tees {
            if let Program::Linux(vm) = &mut tee.program {
                vm.sandbox.iter_mut().try_for_each(Sandbox::load)?;
            }
        }
        Ok(manifest)
    }

    /// Checks `bytes` as if they were the file at `path`. Opens no file.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, Error> {
        let source = Source::decode(path, bytes)?;
        let document = source.parse()?;
        let root = Table::root(&source, &document, "the manifest");
        let keys = ["boot", "machine", "linux", "login", "tee", "pals", "watch"];
        root.allow_in_version(VERSION, &keys)?;
        let boot = root.read("boot", Boot::read)?.unwrap_or_default();
        let machine = root.read("machine", Machine::read)?.unwrap_or_default();
        let linux = root.read("linux", Linux::read)?.unwrap_or_default();
        let login = root.read("login", |value| Login::read(value, &linux))?.unwrap_or_default();
        let mut tees = root.read("tee", tees::read_all)?.unwrap_or_default();
        let watches = devices::read_watches(&root, &mut tees)?;
        root.read("pals", |value| pals::add_slots(value, &mut tees))?;
        Ok(Self {
            path: path.to_owned(),
            bytes: FileBytes(bytes.to_vec()),
            boot,
            machine,
            linux,
            login,
            tees,
            watches,
        })
    }
}
