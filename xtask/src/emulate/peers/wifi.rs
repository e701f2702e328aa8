//! The far end of the WiFi sandbox's emulated air: a second QEMU guest, which runs hostapd.

use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use lull_manifest::TeeSpec;
use miette::{IntoDiagnostic, Result};
use sha2::{Digest, Sha256};

use super::{Peers, pci_address};
use crate::Toolchain;
use crate::build::cross::{Build, Target};
use crate::build::rootfs::{Package, SmallRoot};
use crate::build::system::vms;
use crate::host::cache::Recipe;
use crate::host::process::hand_over;
use crate::host::{files, workspace};

/// The peer's name.
pub const ACCESS_POINT: &str = "access-point";
/// What it prints once its networks are on the air.
pub const READY: &str = "The access point is ready.";
/// The size of the file `sample` that it serves, in bytes.
pub const SAMPLE_SIZE: usize = 20 << 20;

const PROGRAM: &str = "lull-wifi";
const MODULES: [&str; 5] = ["virtio_mmio", "virtio_net", "mac80211_hwsim", "aes_ce_ccm", "cmac"];

#[rustfmt::skip]
const MACHINE: [&str; 17] = [
    "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
    "-M", "virt", "-cpu", "cortex-a53", "-m", "256M",
    "-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console",
    "-device", "virtio-net-device,netdev=air,mac=52:54:00:4c:00:10",
];

/// Connects the sandbox's first PCI device, if it has one, to an access point.
pub(super) fn provide(peers: &mut Peers, toolchain: &Toolchain, tee: &TeeSpec) -> Result<()> {
    pci_address(tee).map_or(Ok(()), |address| connect(peers, toolchain, &address))
}

/// Gives the machine an e1000e at the PCI `address`, with an access point at its cable's far end.
pub fn connect(peers: &mut Peers, toolchain: &Toolchain, address: &str) -> Result<()> {
    let (near, far) = UnixStream::pair().into_diagnostic()?;
    let near = peers.add_descriptor(near);
    let cable = format!("socket,id=air{near},fd={near}");
    let card = format!("e1000e,netdev=air{near},addr={address},mac=52:54:00:4c:00:01,romfile=");
    peers.add_arguments(["-netdev", &cable, "-device", &card]);

    let initrd = peers.folder(toolchain)?.join(format!("access-point-{near}.cpio"));
    build_access_point(toolchain, &initrd)?;
    let mut qemu = toolchain.qemu()?;
    qemu.args(MACHINE).arg("-kernel").arg(toolchain.kernel()?.image).arg("-initrd").arg(initrd);
    qemu.args(["-append", &format!("{} quiet", vms::KERNEL_ARGUMENTS.join(" "))]);
    let far = hand_over(&mut qemu, far.into());
    qemu.args(["-netdev", &format!("socket,id=air,fd={far}")]);
    peers.start(toolchain, ACCESS_POINT, qemu)
}

/// The folder that the access point serves over HTTP: `sample`, and its checksum.
pub fn served_folder(toolchain: &Toolchain) -> Result<PathBuf> {
    let recipe = Recipe::new("wifi-sample", 1).with(SAMPLE_SIZE.to_le_bytes());
    toolchain.cache().entry(&recipe, "Making the access point's sample", write_sample)
}

fn build_access_point(toolchain: &Toolchain, initrd: &Path) -> Result<()> {
    let relay = initrd.with_extension("relay");
    toolchain.build_stripped(&Build::package(PROGRAM, Target::Linux), &relay)?;
    let root = SmallRoot {
        sources: vec![Package::new("hostapd")],
        keep: vec!["/usr/sbin/hostapd".into()],
        modules: MODULES.map(String::from).into(),
        files: vec![
            ("/".into(), workspace::root().join("tests/peers/access-point")),
            (format!("/usr/bin/{PROGRAM}"), relay),
            ("/srv".into(), served_folder(toolchain)?),
        ],
        ..SmallRoot::default()
    };
    toolchain.build_small_root(&root, initrd).map(drop)
}

/// No two words of it are alike, so its checksum notices bytes that change places.
fn write_sample(folder: &Path) -> Result<()> {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let words = (0..SAMPLE_SIZE as u64 / 8).map(|index| index.wrapping_mul(ODD).to_le_bytes());
    let sample = words.collect::<Vec<_>>().into_flattened();
    files::write(
        &folder.join("sample.sha256"),
        format!("{:x}  sample\n", Sha256::digest(&sample)),
    )?;
    files::write(&folder.join("sample"), sample)
}
