//! The far end of the USB channel's emulated cable: a second QEMU guest with a keyboard and a disk,
//! which runs the proxy and the verifier. It stays off until someone opens its desk.

use std::os::unix::net::UnixStream;
use std::path::Path;

use lull_bundle::{DEVELOPMENT_IDENTITY, SigningKey, Verified};
use lull_manifest::{Manifest, Program, TeeSpec};
use lull_usb_channel::{Appointment, Stored};
use miette::{IntoDiagnostic, Result};

use super::Peers;
use crate::Toolchain;
use crate::build::cross::{Build, Target};
use crate::build::rootfs::SmallRoot;
use crate::build::signing;
use crate::build::system::{BuiltSystem, vms};
use crate::build::usb_verifier::VerifierFolder;
use crate::build::vault::DeviceVault;
use crate::host::process::hand_over;
use crate::host::{files, workspace};

/// The peer's name, and that of its folder in the run's.
pub const NAME: &str = "usb-proxy";
/// The socket of its console, in that folder.
pub const CONSOLE: &str = "console";
/// The socket of its monitor.
pub const MONITOR: &str = "monitor";
/// What it prints once it takes connections.
pub const READY: &str = "is listening on";
/// The packages of its programs.
pub const PROGRAMS: [&str; 2] = ["lull-usb-proxy", "lull-usb-verifier"];
/// The size of its disk, in sectors.
pub const SECTORS: u32 = 2048;

const SCRIPTS: &str = "guest-linux/usb-proxy/emulated";
/// Like the state disk, it leaves the interrupts of slots 1 to 3 free for VMs.
const PCI_SLOT: &str = "0x18";
#[rustfmt::skip]
const MODULES: [&str; 9] = [
    "virtio_mmio", "virtio_net", "xhci_pci", "usbip_host",
    // To mount a disk, which the proxy must then leave alone.
    "usb_storage", "sd_mod", "vfat", "nls_cp437", "nls_ascii",
];

#[rustfmt::skip]
const MACHINE: [&str; 23] = [
    "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
    "-M", "virt", "-cpu", "cortex-a53", "-m", "256M",
    "-device", "virtio-net-device,netdev=cable,mac=52:54:00:4c:00:22",
    "-device", "qemu-xhci",
    "-device", "usb-kbd,port=1,id=keyboard",
    "-drive", "if=none,id=disk,format=raw,file=disk.img",
    "-device", "usb-storage,port=2,drive=disk,id=stick",
    "-serial", "chardev:console",
];

/// What the emulated disk holds in sector `number`.
pub fn sector(number: u32) -> Vec<u8> {
    format!("This is sector {number} of the proxy's disk.\n").bytes().cycle().take(512).collect()
}

/// Connects the machine to a proxy, if one of its TEEs has `usb-proxy`.
pub(crate) fn provide(
    peers: &mut Peers,
    toolchain: &Toolchain,
    manifest: &Manifest,
    system: &BuiltSystem,
    secret: &[u8; 32],
    key: Option<SigningKey>,
) -> Result<()> {
    let bundle = system.bundle_file().filter(|_| manifest.tees.iter().any(|tee| tee.usb_proxy));
    let Some(bundle) = bundle.map(files::read).transpose()? else { return Ok(()) };
    // Refusing a damaged bundle is the loader's job.
    let Ok(bundle) = lull_bundle::verify(&bundle) else { return Ok(()) };
    let folder = peers.folder(toolchain)?.join(NAME);
    let key = match key {
        Some(key) => key,
        None if bundle.measurements.signer == DEVELOPMENT_IDENTITY => SigningKey::development(),
        None => signing::own()?.into_owners_key().unwrap_or_else(SigningKey::development),
    };
    write_credentials(&folder.join("usb"), manifest, &bundle, secret, &key)?;
    files::write(&folder.join("disk.img"), (0..SECTORS).flat_map(sector).collect::<Vec<_>>())?;
    build_root(toolchain, &folder)?;

    let (near, far) = UnixStream::pair().into_diagnostic()?;
    let cable = format!("socket,id=usb-link,fd={}", peers.add_descriptor(near));
    let card =
        format!("virtio-net-pci,netdev=usb-link,addr={PCI_SLOT},mac=52:54:00:4c:00:21,romfile=");
    peers.add_arguments(["-netdev", &cable, "-device", &card]);

    let mut qemu = toolchain.qemu()?;
    // The path of a socket must be short, so these are relative.
    qemu.current_dir(&folder).args(MACHINE);
    qemu.args(["-qmp", &format!("unix:{MONITOR},server=on,wait=off")]);
    let console = format!("socket,id=console,path={CONSOLE},server=on,wait=on");
    qemu.args(["-chardev", &format!("{console},logfile=/dev/stdout,logappend=on")]);
    qemu.arg("-kernel").arg(toolchain.kernel()?.image).args(["-initrd", "initrd"]);
    qemu.args(["-append", &format!("{} loglevel=2", vms::KERNEL_ARGUMENTS.join(" "))]);
    let far = hand_over(&mut qemu, far.into());
    qemu.args(["-netdev", &format!("socket,id=cable,fd={far}")]);
    peers.start(toolchain, NAME, qemu)
}

fn write_credentials(
    folder: &Path,
    manifest: &Manifest,
    bundle: &Verified,
    secret: &[u8; 32],
    signer: &SigningKey,
) -> Result<()> {
    let vault = manifest.tees.iter().find(|tee| tee.role() == lull_bundle::Role::Vault);
    let vault = vault.map_or("vault", |tee| &tee.name);
    let device = DeviceVault::new(secret, &bundle.measurements.signer, vault).public_key()?;
    let verifier = VerifierFolder::create(&folder.join("verifier"), &SigningKey::development())?;
    verifier.allow_device("qemu", device, u32::MAX)?;
    let is_users = |tee: &TeeSpec| matches!(tee.program, Program::Crate(_) | Program::Image(_));
    for tee in manifest.tees.iter().filter(|tee| tee.usb_proxy || is_users(tee)) {
        verifier.allow_tee(bundle, &tee.name)?;
    }
    let proxy = signing::generate(&folder.join("proxy.pem"))?;
    let mut certificate = verifier.certify("emulated", proxy.public_key())?;
    // These keys lie in the cache, so a real signer's word for them must not hold on real devices.
    if signer.identity() != DEVELOPMENT_IDENTITY {
        let verifier = certificate.appointment.verifier;
        certificate.appointment = Appointment::for_device(signer, verifier, &device);
    }
    files::write(&folder.join("certificate.pem"), certificate.to_pem())
}

fn build_root(toolchain: &Toolchain, folder: &Path) -> Result<()> {
    let script = workspace::root().join(SCRIPTS).join("S70usb-proxy");
    let mut files =
        vec![("/etc/init.d/S70usb-proxy".into(), script), ("/etc/usb".into(), folder.join("usb"))];
    for program in PROGRAMS {
        toolchain.build_stripped(&Build::package(program, Target::Linux), &folder.join(program))?;
        files.push((format!("/usr/bin/{program}"), folder.join(program)));
    }
    let root =
        SmallRoot { modules: MODULES.map(String::from).into(), files, ..SmallRoot::default() };
    toolchain.build_small_root(&root, &folder.join("initrd")).map(drop)
}
