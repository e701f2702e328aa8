//! What a manifest says, once it is checked.

use crate::boot::Boot;
use crate::error::Located;
use crate::linux::Linux;
use crate::linux_vm::LinuxVm;
use crate::login::Login;
use crate::machine::Machine;
use crate::source::FileBytes;
use crate::tee::TeeSpec;
use std::path::PathBuf;

/// A checked manifest. Its paths are absolute.
#[derive(Clone, Debug)]
pub struct Manifest {
    /// The file that it came from, as the user named it.
    pub path: PathBuf,
    /// That file's bytes, which go into the bundle.
    pub bytes: FileBytes,
    /// How the bundle is signed.
    pub boot: Boot,
    /// Defaults for the machine that runs it.
    pub machine: Machine,
    /// The main Linux.
    pub linux: Linux,
    /// Who may log in to a board's image.
    pub login: Login,
    /// The TEEs, in the file's order. The first is VM 1.
    pub tees: Vec<TeeSpec>,
    /// The registers that Linux cannot write freely.
    pub watches: Vec<Located<lull_bundle::Watch>>,
}

impl Manifest {
    /// The isolated Linux VMs, in the file's order.
    pub fn linux_vms(&self) -> impl Iterator<Item = (&TeeSpec, &LinuxVm)> {
        self.tees.iter().filter_map(|tee| Some((tee, tee.linux_vm()?)))
    }
}
