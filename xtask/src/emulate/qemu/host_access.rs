//! `--share` and `--net`: what lets the main Linux reach the host.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use lull_manifest::Manifest;
use miette::{Result, bail};

use super::Options;
use crate::build::boards::Model;
use crate::build::system;
use crate::host::files::FileContext;
use crate::host::workspace;

const SCRIPTS: &str = "guest-linux/qemu";
// Like the state disk, these leave the interrupts of slots 1 to 3 free for VMs.
const SHARE: &str = "virtio-9p-pci,fsdev=lull-share,mount_tag=lull-share,addr=0x14";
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
        // The guest's root acts as the user who runs QEMU.
        let mut option = b"local,id=lull-share,security_model=none,multidevs=remap,path=".to_vec();
        let parts: Vec<_> = folder.as_os_str().as_bytes().split(|&byte| byte == b',').collect();
        option.extend(parts.join(&b",,"[..]));
        arguments.extend([
            "-fsdev".into(),
            OsString::from_vec(option),
            "-device".into(),
            SHARE.into(),
        ]);
    }
    if let Some(network) = options.net {
        let restrict = if network == Network::Restricted { "on" } else { "off" };
        let backend = format!("user,id=lull-net,restrict={restrict}");
        arguments.extend(["-netdev", &backend, "-device", CARD].map(OsString::from));
    }
    Ok(arguments)
}
