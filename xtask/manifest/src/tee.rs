//! What the manifest says of one TEE.

use crate::error::{Error, Located, shorten};
use crate::linux_vm::LinuxVm;
use crate::optee::Optee;
use lull_abi::{DeviceName, Kind, Name, VmSet};
use lull_bundle::{IsolatedLinux, Role};
use std::path::PathBuf;

/// A TEE that comes with Lull.
#[derive(Clone, Copy, Debug)]
pub struct Builtin {
    /// Its name in a manifest, and that of its package in `tee-vms`.
    pub name: &'static str,
    /// The default of its `usb-proxy`.
    pub usb_proxy: bool,
}

impl Builtin {
    const fn new(name: &'static str) -> Self {
        Self { name, usb_proxy: false }
    }
}

/// Those that `builtin` can name.
pub const BUILTINS: [Builtin; 8] = [
    Builtin::new(CONSOLE),
    Builtin::new("echo"),
    Builtin::new("keystore"),
    Builtin::new("microphone"),
    Builtin::new("sha256"),
    Builtin::new(TPM),
    Builtin { usb_proxy: true, ..Builtin::new("usb-login") },
    Builtin::new(VAULT),
];

/// The trusted console's package, and the name by which the SDK finds it.
pub(crate) const CONSOLE: &str = "console";
/// The package that waits in each slot for a PAL.
pub(crate) const STUB: &str = "pal-stub";
pub(crate) const TPM: &str = "tpm";
const VAULT: &str = "vault";
const RESERVED_NAMES: [&str; 4] = ["linux", "lull", "hypervisor", "control"];

/// One TEE.
#[derive(Clone, Debug)]
pub struct TeeSpec {
    /// Its name, at its table's header.
    pub name: Located<String>,
    /// What runs in it.
    pub program: Program,
    /// Its private memory, in bytes.
    pub memory: Located<u64>,
    /// The physical address of that memory, if it is fixed.
    pub address: Option<Located<u64>>,
    /// Who may call it.
    pub callers: VmSet,
    /// The devices that it owns or borrows.
    pub devices: Vec<Located<DeviceName>>,
    /// Whether it only borrows them from Linux.
    pub borrows: bool,
    /// How long a turn of its may take, if it watches registers.
    pub watch_time_ms: Option<u32>,
    /// Whether QEMU's machine gets an emulated USB proxy whose verifier accepts it.
    pub usb_proxy: bool,
}

/// What runs in a TEE.
#[derive(Clone, Debug)]
pub enum Program {
    /// The Rust crate in this folder.
    Crate(Located<PathBuf>),
    /// This ELF file.
    Image(Located<PathBuf>),
    /// One of [`BUILTINS`].
    Builtin(Located<&'static str>),
    /// OP-TEE.
    Optee(Box<Optee>),
    /// An isolated Linux.
    Linux(Box<LinuxVm>),
}

impl TeeSpec {
    /// Its OP-TEE settings, if it is an OP-TEE.
    pub fn optee(&self) -> Option<&Optee> {
        match &self.program {
            Program::Optee(optee) => Some(optee),
            _ => None,
        }
    }

    /// Its settings, if it is an isolated Linux.
    pub fn linux_vm(&self) -> Option<&LinuxVm> {
        match &self.program {
            Program::Linux(vm) => Some(vm),
            _ => None,
        }
    }

    /// What kind of VM it is.
    pub fn kind(&self) -> Kind {
        match self.program {
            Program::Optee(_) => Kind::Optee,
            Program::Linux(_) => Kind::Linux,
            Program::Crate(_) | Program::Image(_) | Program::Builtin(_) => Kind::Native,
        }
    }

    /// Whether it is the trusted console.
    pub fn is_console(&self) -> bool {
        matches!(&self.program, Program::Builtin(name) if **name == CONSOLE)
    }

    /// What sets it apart from other native TEEs.
    pub fn role(&self) -> Role {
        match &self.program {
            Program::Builtin(name) if **name == VAULT => Role::Vault,
            Program::Builtin(name) if **name == STUB => Role::PalSlot,
            Program::Builtin(name) if **name == TPM => Role::Tpm,
            _ if self.borrows => Role::Borrower,
            _ => Role::Ordinary,
        }
    }

    /// The bundle's entry for this TEE, given its flat image. An isolated Linux's image is its
    /// kernel, and its initrd and command line are left empty.
    pub fn with_image<'a>(&'a self, image: &'a [u8]) -> lull_bundle::TeeEntry<'a> {
        lull_bundle::TeeEntry {
            name: &self.name,
            kind: self.kind(),
            role: self.role(),
            memory: *self.memory,
            address: self.address.as_deref().copied(),
            callers: self.callers,
            shared_memory: self.optee().map(|optee| *optee.shared_memory),
            watchdog_ms: self.optee().map(|optee| optee.watchdog_ms).or(self.watch_time_ms),
            image,
            linux: self
                .linux_vm()
                .map(|vm| IsolatedLinux { cores: vm.core_mask(), ..IsolatedLinux::default() }),
        }
    }
}

/// Checks that a TEE may be called `name`.
pub fn check_name(name: &str) -> Result<(), Error> {
    if RESERVED_NAMES.contains(&name) {
        let message = format!("a TEE cannot be called `{name}`: the name is reserved");
        return Err(Error::new(&message, &format!("choose another, such as `my-{name}`")));
    }
    if Name::new(name).is_none() {
        let help = format!(
            "start with a lower-case letter, and use up to {} of a-z, 0-9, `-` and `_`",
            Name::MAX_LEN
        );
        return Err(Error::new(
            &format!("`{}` is not a valid name for a TEE", shorten(name)),
            &help,
        ));
    }
    Ok(())
}
