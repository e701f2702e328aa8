//! A machine with the WiFi stack, in a sandbox or not, and an access point beside it.

use std::num::NonZeroU16;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use lull_bench_results::rows::{Load, Row};
use lull_manifest::{Manifest, Sandbox};
use miette::{Result, bail};

use crate::Toolchain;
use crate::build::cross::{Build, Target};
use crate::build::rootfs::Extras;
use crate::build::system::vms;
use crate::build::system::{self, BuiltSystem};
use crate::commands::bench::Peer;
use crate::commands::bench::counter::Counter;
use crate::commands::bench::guest_half::PROGRAM;
use crate::emulate::peers::{Peers, wifi};
use crate::emulate::qemu::{Guest, Options, Output};
use crate::host::{files, text, workspace};

const LIMIT: Duration = Duration::from_secs(600);
const MAIN_CORES: u8 = 2;
const CARD: &str = "02.0";

/// One guest nanosecond is one instruction. While every core sleeps the clock keeps real time, or
/// it would race ahead of the access point's, and every timeout would expire.
#[rustfmt::skip]
const MACHINE: [&str; 13] = [
    "-nodefaults", "-no-user-config", "-no-reboot", "-cpu", "cortex-a53", "-m", "1024M",
    "-nic", "none", "-display", "none", "-icount", "shift=0,sleep=on",
];
/// A sandbox's card has no MSI. IPv6 would ask for a router now and then, on a link that must idle.
const CMDLINE: &str = "nokaslr norandmaps quiet cryptomgr.notests pci=nomsi ipv6.disable=1";

/// A booted machine.
pub struct Machine {
    pub counter: Counter,
    guest: Guest,
    is_sandboxed: bool,
    is_connected: bool,
}

impl Machine {
    pub fn boot(toolchain: &Toolchain, plugin: &Path, peer: Peer) -> Result<Self> {
        let is_sandboxed = peer != Peer::Unsandboxed;
        let mut peers = Peers::default();
        let folder = peers.folder(toolchain)?;
        let system = build(toolchain, peer, &folder)?;
        wifi::connect(&mut peers, toolchain, CARD)?;

        let mut qemu = toolchain.qemu()?;
        let board =
            if is_sandboxed { "virtualization=on,iommu=smmuv3" } else { "virtualization=off" };
        qemu.args(MACHINE).args(["-M", &format!("virt,gic-version=3,{board}")]);
        qemu.args(["-smp", &cores(peer).to_string()]).args(system.qemu_arguments());
        let (counter, plugin) = Counter::of_whole_machine(plugin, folder.join("counts"));
        let options = Options { qemu_args: plugin.into(), ..Options::default() };
        let mut guest = Guest::start_with_peers(qemu, Arc::new(system), peers, &options)?;
        guest.wait_for_agent(LIMIT)?;
        guest.peer(wifi::ACCESS_POINT)?.wait_for_log(wifi::READY, LIMIT)?;

        let mut machine = Self { counter, guest, is_sandboxed, is_connected: false };
        machine.run(if is_sandboxed { "lullctl wait wifi" } else { "sh /host/unsandboxed.sh" })?;
        Ok(machine)
    }

    /// Has the guest's half do the work of `row`. After [`Load::Silence`] there is no link.
    pub fn perform(&mut self, row: &Row, load: Load, samples: NonZeroU16) -> Result<Output> {
        if load == Load::Silence {
            self.run(if self.is_sandboxed {
                "lullctl wifi disconnect"
            } else {
                "wpa_cli disconnect"
            })?;
            self.guest.peer(wifi::ACCESS_POINT)?.stop();
        } else if !std::mem::replace(&mut self.is_connected, true) {
            if self.is_sandboxed {
                self.run("lullctl wifi connect lull-demo lullaby-demo")?;
            }
            self.run("udhcpc -i wifi -n -q -t 30")?;
        }
        if load == Load::Idle {
            // The last connection's closing words, and ARP's check of the neighbour.
            self.run("sleep 10")?;
        }
        let place =
            if self.is_sandboxed && load == Load::Compute { "lullctl run wifi " } else { "/host" };
        let command =
            format!("{place}/{PROGRAM} qemu --icount --samples {samples} --rows {}", row.name);
        self.guest.run(&command, LIMIT * samples.get().into())
    }

    fn run(&mut self, command: &str) -> Result<()> {
        let output = self.guest.run(command, LIMIT)?;
        if output.status != 0 {
            bail!("`{command}` failed in Linux\n{}", text::escape(&output.error_text()));
        }
        Ok(())
    }
}

fn cores(peer: Peer) -> u8 {
    MAIN_CORES + u8::from(peer == Peer::Dedicated)
}

fn build(toolchain: &Toolchain, peer: Peer, folder: &Path) -> Result<BuiltSystem> {
    let host = folder.join("host");
    let wifi = Sandbox::shipped().find(|it| it.name == "wifi").expect("it comes with Lull");
    let parts = wifi.parts(&lull_boards::QEMU_VIRT);
    files::create_folder(&host)?;
    let install = |name: &str| {
        toolchain.build_stripped(&Build::package(name, Target::Linux), &host.join(name))
    };
    install(PROGRAM)?;
    let mut text = format!("version = 1\n[machine]\ncpus = {}\n", cores(peer));
    text += &format!("[linux]\ncmdline = {CMDLINE:?}\n");
    if peer == Peer::Unsandboxed {
        install(&vms::shipped_agent(&wifi))?;
        for file in [
            "guest-linux/bench/systems/unsandboxed.sh",
            "tee-vms/sandboxes/wifi/rootfs/etc/lull/wpa_supplicant.conf",
        ] {
            let source = workspace::root().join(file);
            files::copy(&source, &host.join(files::name(&source)))?;
        }
        text += &format!("packages = {:?}\nmodules = {:?}\n", parts.packages, parts.modules);
    } else {
        text += "[tee.wifi]\nkind = \"linux\"\nsandbox = \"wifi\"\ncommands = true\n";
        text += &format!("devices = [\"pci:{CARD}\"]\nadd = [\"host\"]\ncmdline = \"nokaslr\"\n");
    }
    if peer == Peer::Dedicated {
        text += &format!("cores = [{MAIN_CORES}]\n");
    }
    let path = folder.join("system.toml");
    files::write(&path, text)?;
    let extras = Extras { host_folders: vec![host], agent: true, ..Extras::default() };
    let native = peer == Peer::Unsandboxed;
    let options = system::Options { extras, native, ..system::Options::default() };
    system::build(toolchain, &Manifest::load(&path)?, &options)
}
