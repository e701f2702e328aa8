//! The systems that are measured, and how QEMU boots each.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::ValueEnum;
use lull_bench_results::rows::{Callee, Group, Method, Row};
use miette::{Result, bail, miette};

use crate::Toolchain;
use crate::build::optee;
use crate::build::system::{self, BuiltSystem};
use crate::emulate::qemu;
use crate::host::debian::{Dependencies, GUEST_ARCH, SUITE, VERSIONS};
use crate::host::files::{self, FileContext};
use crate::host::workspace;

const XEN_PACKAGE: &str = "xen-hypervisor-4.20-arm64";
/// Where QEMU leaves dom0's kernel and initrd for Xen.
const DOM0_KERNEL: u64 = 0x4900_0000;
const DOM0_INITRD: u64 = 0x5000_0000;

/// One guest nanosecond is one instruction, and nothing comes from the host's clock or entropy.
#[rustfmt::skip]
pub(super) const CLOCK: [&str; 6] = [
    "-icount", "shift=0,sleep=off",
    "-seed", "1", "-rtc", "base=2024-01-01T00:00:00,clock=vm",
];
#[rustfmt::skip]
const MACHINE: [&str; 13] = [
    "-nodefaults", "-no-user-config", "-no-reboot",
    "-cpu", "cortex-a53", "-smp", "2", "-m", "1024M",
    "-nic", "none", "-display", "none",
];

/// A system to measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Peer {
    /// Linux with no hypervisor
    Native,
    /// Lull with Rust TEEs and OP-TEE
    Lull,
    /// Lull with 16 Rust TEEs
    #[value(name = "lull-16")]
    Lull16,
    /// Lull with the vault and a pool for PALs
    LullPals,
    /// Lull with the trusted console
    LullConsole,
    /// Lull with the vault and a TEE that runs the USB channel
    LullUsb,
    /// Lull with its TPM
    LullTpm,
    /// Linux with no hypervisor, and swtpm behind its proxy for TPMs
    Swtpm,
    /// Linux with kvm-arm.mode=protected
    Pkvm,
    /// Linux as Xen's dom0
    Xen,
    /// The same with dom0_vcpus_pin and vwfi=native; your own Xen gets sched=null too
    XenPinned,
    /// OP-TEE in TrustZone, on TF-A
    Trustzone,
    /// The WiFi stack in the main Linux, with no hypervisor
    Unsandboxed,
    /// Lull with a WiFi sandbox on the main Linux's time
    TimeShared,
    /// Lull with a WiFi sandbox on a core of its own
    Dedicated,
    /// Linux with no hypervisor, under a model of the TLB
    TlbNative,
    /// Lull under that model
    TlbBlocks,
    /// The same, with Linux's RAM in 4 KiB pages
    TlbPages,
    /// Debian on a disk, under systemd, with no hypervisor; only if it is named
    DebianNative,
    /// The same after lull.efi; only if it is named
    Debian,
}

/// How to boot a peer.
pub(super) struct Boot {
    pub qemu: Command,
    /// Shell commands that ready Linux for the rows, or fail if this is not the peer meant.
    pub setup: &'static [&'static str],
    pub versions: BTreeMap<String, String>,
}

impl Peer {
    /// What results and command lines call it.
    pub fn name(self) -> String {
        self.to_possible_value().expect("none is hidden").get_name().to_owned()
    }

    /// Whether it runs from a disk, whose first use takes long.
    pub(super) fn is_debian(self) -> bool {
        matches!(self, Self::DebianNative | Self::Debian)
    }

    pub(super) fn models_the_tlb(self) -> bool {
        matches!(self, Self::TlbNative | Self::TlbBlocks | Self::TlbPages)
    }

    /// Whether `row` means anything on this system.
    pub fn runs(self, row: &Row) -> bool {
        match self {
            Self::Lull => {
                row.group.is_linux_alone()
                    || matches!(row.group, Group::Calls | Group::Cryptography | Group::Interrupts)
            }
            Self::LullConsole => row.group == Group::Prompts,
            Self::LullPals => row.group == Group::Pals,
            Self::LullUsb => row.group == Group::Usb,
            Self::LullTpm | Self::Swtpm => row.group == Group::Tpm,
            Self::TimeShared => row.group == Group::Sandboxes,
            Self::Unsandboxed | Self::Dedicated => matches!(row.method, Method::Machine(_)),
            Self::Lull16 => matches!(row.method, Method::Call(Callee::Tee, _)),
            // TF-A swaps Linux's timer out for a call, so no timer can interrupt OP-TEE there.
            Self::Trustzone => row.callee() == Some(Callee::Ta) && row.group != Group::Interrupts,
            _ if self.models_the_tlb() => row.group == Group::Tlb,
            _ => row.group.is_linux_alone(),
        }
    }

    /// The system whose kernel and root file system it boots.
    pub(super) fn manifest(self) -> PathBuf {
        let name = match self {
            Self::Lull16 => "sixteen-tees.toml",
            Self::LullPals => "pals.toml",
            Self::LullConsole => "console.toml",
            Self::LullUsb => "usb.toml",
            Self::TlbNative | Self::TlbBlocks => "blocks.toml",
            Self::LullTpm | Self::Swtpm => "tpm.toml",
            Self::TlbPages => "pages.toml",
            Self::DebianNative | Self::Debian => "debian.toml",
            _ => "usual.toml",
        };
        workspace::root().join("guest-linux/bench/systems").join(name)
    }

    pub(super) fn boot(
        self,
        toolchain: &Toolchain,
        system: &BuiltSystem,
        own_xen: Option<&Path>,
    ) -> Result<Boot> {
        let mut qemu = toolchain.qemu()?;
        let levels = match self {
            Self::Native | Self::TlbNative | Self::Swtpm => "virtualization=off",
            Self::Trustzone => "virtualization=off,secure=on",
            _ => "virtualization=on",
        };
        qemu.args(MACHINE)
            .args(CLOCK)
            .args(["-M", &format!("virt,gic-version=3,its=off,{levels}")]);
        let mut boot = Boot { qemu, setup: &[], versions: BTreeMap::new() };
        match self {
            Self::Native | Self::TlbNative => boot.load_linux(system, ""),
            Self::Lull
            | Self::Lull16
            | Self::LullPals
            | Self::LullUsb
            | Self::LullTpm
            | Self::TlbBlocks
            | Self::TlbPages => {
                let bundle = system.bundle.as_ref().expect("the system was built with Lull");
                boot.qemu.arg("-kernel").arg(&bundle.path);
                boot.setup = &["lullctl list"];
            }
            Self::LullConsole => {
                boot.qemu.args(system.qemu_arguments());
                qemu::add_smmu(&mut boot.qemu);
                boot.qemu.args(qemu::console_devices(&system::load(&self.manifest())?));
                boot.setup = &["sleep 5; ls /dev/fb0 /dev/input/event0"];
            }
            Self::Swtpm => {
                boot.load_linux(system, "");
                boot.setup = &[
                    "modprobe tpm_vtpm_proxy",
                    "swtpm chardev --vtpm-proxy --tpm2 --tpmstate dir=/tmp --daemon >/dev/null 2>&1",
                ];
            }
            Self::Pkvm => {
                boot.load_linux(system, "kvm-arm.mode=protected");
                boot.setup = &["dmesg | grep 'Protected nVHE mode initialized'"];
            }
            Self::Xen => boot.load_xen(toolchain, system, own_xen, "")?,
            Self::XenPinned => {
                // Debian's build has no null scheduler.
                let scheduler = if own_xen.is_some() { "sched=null" } else { "" };
                let options = format!("dom0_vcpus_pin vwfi=native {scheduler}");
                boot.load_xen(toolchain, system, own_xen, &options)?;
            }
            Self::Trustzone => super::trustzone::load(&mut boot, toolchain, system)?,
            _ => bail!("{} does not boot from a RAM disk", self.name()),
        }
        if matches!(self, Self::Lull | Self::Trustzone) {
            let source = toolchain.debian().source(optee::SUITE, "optee-os")?;
            let entry = source.parent().expect("it is in a cache entry");
            boot.versions.insert("OP-TEE".into(), recorded_version(entry)?);
        }
        Ok(boot)
    }
}

impl Boot {
    pub fn load_linux(&mut self, system: &BuiltSystem, options: &str) {
        self.qemu.arg("-kernel").arg(&system.kernel).arg("-initrd").arg(&system.initrd);
        self.qemu.args(["-append", &format!("{} {options}", system.cmdline)]);
    }

    fn load_xen(
        &mut self,
        toolchain: &Toolchain,
        system: &BuiltSystem,
        own: Option<&Path>,
        options: &str,
    ) -> Result<()> {
        let (xen, version) = match own {
            Some(file) => (file.to_owned(), format!("from {}", files::name(file))),
            None => debians_xen(toolchain)?,
        };
        let options = format!("dom0_mem=512M bootscrub=off {options}");
        self.versions.insert("Xen".into(), format!("{version} with {}", options.trim_end()));
        self.qemu.arg("-kernel").arg(xen).args(["-append", &options]);
        // Xen's console clears the top bit of what is typed, which the agent's frames need. So Xen
        // keeps the first UART for its messages, and the console is the second, which dom0 drives.
        self.qemu.args(["-chardev", "file,id=xen,path=/dev/stdout,append=on"]);
        self.qemu.args(["-serial", "chardev:xen"]);
        let (kernel, initrd) = (system.kernel.display(), system.initrd.display());
        let cmdline = system.cmdline.replace("ttyAMA0", "ttyAMA1").replace(',', ",,");
        for module in [
            format!("guest-loader,addr={DOM0_KERNEL:#x},kernel={kernel},bootargs={cmdline}"),
            format!("guest-loader,addr={DOM0_INITRD:#x},initrd={initrd}"),
        ] {
            self.qemu.args(["-device", &module]);
        }
        self.setup = &["grep xen /sys/hypervisor/type"];
        Ok(())
    }
}

fn debians_xen(toolchain: &Toolchain) -> Result<(PathBuf, String)> {
    let debian = toolchain.debian();
    let root = debian.unpacked(SUITE, GUEST_ARCH, &[XEN_PACKAGE], Dependencies::Omitted)?;
    let image = files::list(&root.join("boot")).into_iter().find(|file| check_xen(file).is_ok());
    let image = image.ok_or_else(|| miette!("{XEN_PACKAGE} holds no image of Xen"))?;
    Ok((image, recorded_version(&root)?))
}

/// The version of the one package in a cache entry.
pub(super) fn recorded_version(entry: &Path) -> Result<String> {
    let record = files::read_text(&entry.join(VERSIONS))?;
    Ok(record.split_whitespace().nth(1).unwrap_or_default().to_owned())
}

/// The scheduler that Xen says it uses. One that lacks the one asked for boots with another.
pub(super) fn xen_scheduler(console: &str) -> Option<&str> {
    let (_, rest) = console.split_once("(XEN) Using scheduler: ")?;
    rest.lines().next()?.rsplit_once('(')?.1.strip_suffix(')')
}

/// Refuses a file that QEMU could not boot as Xen.
pub(super) fn check_xen(file: &Path) -> Result<PathBuf> {
    const MAGIC_OFFSET: usize = 56;
    let mut header = Vec::new();
    File::open(file).and_then(|f| f.take(64).read_to_end(&mut header)).cannot("read", file)?;
    if !header.get(MAGIC_OFFSET..).is_some_and(|rest| rest.starts_with(b"ARM\x64")) {
        bail!(
            help = "give xen/xen from a build with XEN_TARGET_ARCH=arm64, uncompressed",
            "{file:?} is not an arm64 image of Xen"
        );
    }
    std::path::absolute(file).cannot("resolve", file)
}
