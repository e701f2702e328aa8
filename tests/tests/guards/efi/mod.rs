//! `lull.efi` under EDK2: what it leaves when it cannot start, and what Secure Boot makes of it.

mod refusals;
mod secure_boot;

use lull::Toolchain;
use lull::build::image::{esp, grub};
use lull::build::{firmware, system};
use lull::emulate::qemu::{Guest, add_smmu};
use lull::host::files;
use lull_system_tests::PATIENCE;
use lull_system_tests::monitor::with_stand_in;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tempfile::TempDir;

/// What the second disk's GRUB prints. It reads that from the disk, so the firmware's DMA works.
const NATIVE_BOOT: &str = "the machine boots without Lull";
const SECRET: [u8; 32] = *b"a device's secret, in 32 bytes..";

/// A `lull.efi` with the stand-in as its next loader, and a second disk that boots without it.
struct Device {
    toolchain: Toolchain,
    system: Arc<system::BuiltSystem>,
    folder: TempDir,
}

impl Device {
    /// `boot` is the manifest's `[boot]` table.
    fn new(boot: &str) -> Self {
        let tees = format!("{}\n[boot]\n{boot}", include_str!("../../../systems/monitor.toml"));
        let (options, folder) = with_stand_in(&tees, &Default::default());
        let toolchain = Toolchain::new().unwrap();
        let manifest = system::load(&options.system.unwrap()).unwrap();
        let signing_key = Some("development".into());
        let options = system::Options { efi: true, signing_key, ..Default::default() };
        let system = Arc::new(system::build(&toolchain, &manifest, &options).unwrap());
        let device = Self { toolchain, system, folder };
        files::write(&device.file("secret"), SECRET).unwrap();
        device.write_native_disk(&grub::program(&device.toolchain).unwrap());
        device
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn bundle(&self) -> Vec<u8> {
        files::read(self.system.bundle_file().unwrap()).unwrap()
    }

    fn packaged(&self, path: &str) -> PathBuf {
        firmware::packaged(&self.toolchain, "qemu-efi-aarch64", &format!("usr/share/{path}"))
            .unwrap()
    }

    fn write_native_disk(&self, loader: &Path) {
        let settings = self.file("grub.cfg");
        files::write(&settings, format!("echo {NATIVE_BOOT}\n")).unwrap();
        let contents = [(esp::DEFAULT_LOADER, loader), ("EFI/debian/grub.cfg", &settings)];
        esp::write(&self.toolchain, &contents, &self.file("native.img")).unwrap();
    }

    /// Starts the firmware, with `bundle` and `next` on the first disk. Later `arguments` win.
    fn start(&self, bundle: &[u8], next: Option<&Path>, arguments: &[&str]) -> Guest {
        let lull = self.file("lull.efi");
        files::write(&lull, bundle).unwrap();
        let mut contents = vec![(esp::DEFAULT_LOADER, lull.as_path())];
        contents.extend(next.map(|next| (esp::GRUB, next)));
        esp::write(&self.toolchain, &contents, &self.file("lull.img")).unwrap();

        let mut qemu = self.toolchain.qemu().unwrap();
        qemu.current_dir(&self.folder)
            .arg("-bios")
            .arg(self.packaged("qemu-efi-aarch64/QEMU_EFI.fd"));
        qemu.args([
            "-nodefaults",
            "-display",
            "none",
            "-nic",
            "none",
            "-boot",
            "menu=on,splash-time=0",
        ]);
        qemu.args([
            "-M",
            "virt,virtualization=on,gic-version=3,acpi=off",
            "-cpu",
            "cortex-a53",
            "-m",
            "1G",
        ]);
        add_smmu(&mut qemu);
        for (index, disk) in ["lull", "native"].into_iter().enumerate() {
            qemu.args(["-drive", &format!("if=none,id={disk},format=raw,file={disk}.img")]);
            qemu.args(["-device", &format!("virtio-blk-pci,drive={disk},bootindex={index}")]);
        }
        qemu.args(["-fw_cfg", "name=opt/lull/device-secret,file=secret"]).args(arguments);
        let options = crate::harness::machine(3, None);
        Guest::start_command(qemu, self.system.clone(), &options).unwrap()
    }
}

#[track_caller]
fn await_text(guest: &mut Guest, text: &str) {
    guest.wait_for_console(text, PATIENCE).unwrap_or_else(|error| panic!("{error:?}"));
}
