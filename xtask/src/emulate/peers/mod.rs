//! What a sandbox meets on QEMU's `virt` machine: its emulated hardware, and the programs at the
//! far end of that hardware's link.

mod bluetooth;
mod peer;
mod usb;
pub mod usb_proxy;
pub mod wifi;

use std::ffi::OsString;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::Command;

use lull_manifest::{Emulated, Manifest, TeeSpec};
use miette::{Result, miette};

use crate::Toolchain;
use crate::host::cache::RunFolder;
use crate::host::process::hand_over;
pub use peer::Peer;

/// The peers of one machine. They end when this is dropped, or when this program does.
#[derive(Default)]
pub struct Peers {
    running: Vec<Peer>,
    arguments: Vec<OsString>,
    descriptors: Vec<OwnedFd>,
    console_log: Option<PathBuf>,
    state: Option<PathBuf>,
    folder: Option<RunFolder>,
}

impl Peers {
    /// None yet. With a `console_log`, each peer's log is kept beside it, as `FILE.PEER`.
    pub fn new(console_log: Option<&Path>) -> Self {
        Self { console_log: console_log.map(Path::to_owned), ..Self::default() }
    }

    /// Has the peers keep what they remember in a state folder.
    pub fn with_state(self, folder: Option<&Path>) -> Self {
        Self { state: folder.map(Path::to_owned), ..self }
    }

    /// Adds the hardware of each sandbox in `manifest`, and starts its peers.
    pub fn provide_for(&mut self, toolchain: &Toolchain, manifest: &Manifest) -> Result<()> {
        manifest.tees.iter().try_for_each(|tee| self.provide(toolchain, tee))
    }

    fn provide(&mut self, toolchain: &Toolchain, tee: &TeeSpec) -> Result<()> {
        match emulated(tee) {
            Some(Emulated::AccessPoint) => wifi::provide(self, toolchain, tee),
            Some(Emulated::BluetoothRadio) => bluetooth::provide(self, toolchain, tee),
            Some(Emulated::UsbKeyboard) => usb::provide(self, tee),
            None => Ok(()),
        }
    }

    /// Adds arguments for the machine's QEMU. They follow the console's, so a `-serial` is UART 1.
    pub fn add_arguments(&mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) {
        self.arguments.extend(arguments.into_iter().map(Into::into));
    }

    /// Lets the machine's QEMU inherit a descriptor, and returns the number that it will have.
    pub fn add_descriptor(&mut self, descriptor: impl Into<OwnedFd>) -> i32 {
        let descriptor = descriptor.into();
        let number = descriptor.as_raw_fd();
        self.descriptors.push(descriptor);
        number
    }

    /// A private folder that lasts as long as the peers.
    pub fn folder(&mut self, toolchain: &Toolchain) -> Result<PathBuf> {
        let folder = match self.folder.take() {
            Some(folder) => folder,
            None => toolchain.cache().run_folder()?,
        };
        Ok(self.folder.insert(folder).path().to_owned())
    }

    /// Starts `command` as the peer called `name`.
    pub fn start(&mut self, toolchain: &Toolchain, name: &str, command: Command) -> Result<()> {
        let log = match &self.console_log {
            Some(console_log) => {
                let mut path = console_log.clone().into_os_string();
                path.push(format!(".{name}"));
                path.into()
            }
            None => self.folder(toolchain)?.join(format!("{name}.log")),
        };
        self.running.push(Peer::start(name, command, log)?);
        Ok(())
    }

    /// The peer called `name`.
    pub fn get(&mut self, name: &str) -> Result<&mut Peer> {
        let peer = self.running.iter_mut().find(|peer| peer.name() == name);
        peer.ok_or_else(|| miette!("this machine has no peer called {name:?}"))
    }

    /// Gives the machine's QEMU what has been added for it.
    pub fn plug_into(&mut self, qemu: &mut Command) {
        qemu.args(self.arguments.drain(..));
        for descriptor in self.descriptors.drain(..) {
            hand_over(qemu, descriptor);
        }
    }

    /// Ends every peer. Their logs stay.
    pub fn stop(&mut self) {
        self.running.iter_mut().for_each(Peer::stop);
    }
}

/// The slot and function of the first PCI device that `tee` owns, as QEMU's `addr` takes them.
pub fn pci_address(tee: &TeeSpec) -> Option<String> {
    tee.devices.iter().find_map(|device| Some(device.get()?.strip_prefix("pci:")?.to_owned()))
}

/// The hardware that `tee` asks QEMU for, if it is a sandbox.
pub fn emulated(tee: &TeeSpec) -> Option<Emulated> {
    tee.linux_vm()?.sandbox.as_ref()?.emulate
}
