//! `--share` and `--net`: what lets the main Linux reach the host.

use std::ffi::OsString;
use std::path::Path;

use lull_manifest::Manifest;
use miette::{Result, bail};

use super::Options;
use crate::build::boards::Model;
use crate::build::system;
use crate::emulate::state::with_path;
use crate::host::files::FileContext;
use crate::host::workspace;

const SCRIPTS: &str = "guest-linux/qemu";
// Like the state disk, these leave the interrupts of slots 1 to 3 free for VMs.
const SHARE_SLOT: &str = "0x14";
const INITS_FILES_SLOT: &str = "0x0c";
const CARD: &str = "virtio-net-pci,netdev=lull-net,mac=52:54:00:4c:00:02,addr=0x10,romfile=";

/// What the card of `--net` is connected to.
#[derive(Clone, Copy, Debug, Eq, PartialEq, clap::ValueEnum)]
pub enum Network {
    /// Whatever the host can reach, through QEMU's NAT
    Nat,
    /// Nothing but QEMU's own gateway
    Restricted,
}

pub(super) fn check(options: &Options, model: Model, manifest: &Manifest) -> Result<()> {
    if let Some(path) = options.share.as_ref().filter(|path| !path.is_dir()) {
        bail!(help = "--share takes a folder, which appears at /share", "{path:?} is not a folder");
    }
    if options.share.is_none() && options.net.is_none() {
        Ok(())
    } else if !model.is_virtual() {
        bail!(help = "use --board qemu-virt", "--share and --net need PCI, which this board lacks")
    } else if manifest.linux.initrd.is_some() {
        let help = "give QEMU's own arguments after `--`, and set the device up in your init";
        bail!(help = help, "--share and --net need Lull's root file system")
    } else {
        Ok(())
    }
}

/// Adds the drivers, and the scripts that set the devices up.
pub(super) fn prepare_linux(options: &Options, build: &mut system::Options) {
    let mut add = |script: &str, modules: &[&str]| {
        let source = workspace::root().join(SCRIPTS).join(script);
        build.extras.files.push((format!("/etc/init.d/{script}"), source));
        build.modules.extend(modules.iter().map(|&module| module.into()));
    };
    if options.share.is_some() {
        add("S32share", &["9p", "9pnet_virtio"]);
    }
    if options.net.is_some() {
        add("S33net", &["virtio_net"]);
    }
}

pub(super) fn arguments(options: &Options) -> Result<Vec<OsString>> {
    let mut arguments = Vec::new();
    if let Some(folder) = &options.share {
        let folder = folder.canonicalize().cannot("share", folder)?;
        arguments.extend(shared_folder("lull-share", SHARE_SLOT, "", &folder));
    }
    if let Some(network) = options.net {
        let restrict = if network == Network::Restricted { "on" } else { "off" };
        let backend = format!("user,id=lull-net,restrict={restrict}");
        arguments.extend(["-netdev", &backend, "-device", CARD].map(OsString::from));
    }
    Ok(arguments)
}

/// Offers the folder in which Debian and a release look for the agent and for `/host`.
pub(super) fn files_for_init(folder: &Path) -> [OsString; 4] {
    shared_folder("lull-host", INITS_FILES_SLOT, "readonly=on,", folder)
}

/// The guest's root acts there as the user who runs QEMU.
fn shared_folder(tag: &str, slot: &str, properties: &str, folder: &Path) -> [OsString; 4] {
    let backend = format!("local,id={tag},security_model=none,multidevs=remap,{properties}path=");
    let device = format!("virtio-9p-pci,fsdev={tag},mount_tag={tag},addr={slot}");
    ["-fsdev".into(), with_path(&backend, folder), "-device".into(), device.into()]
}
