//! QEMU's ZCU102 and i.MX 8M Plus. QEMU stands in for their firmware, and Lull has no board file.

use std::process::Command;

use lull_devicetree::{Node, Tree};
use lull_manifest::{DEFAULT_MACHINE_MEMORY, Manifest};
use miette::{Result, bail};

use super::emulator::preload;
use super::options::first_refused;
use super::{Options, stand_in};
use crate::Toolchain;
use crate::build::boards::tree::{disabled, edit, find};
use crate::build::boards::{Model, Soc};
use crate::build::system::BuiltSystem;
use crate::host::files::{self, FileContext};

/// Where the stand-in for the ZCU102's firmware goes. QEMU puts the tree just after it.
const FIRMWARE_ADDRESS: u64 = 0x1000_0000;
/// Turns its first UART on, as its firmware does: `mov x6, #0xff000000`, `mov w5, #0x14`, `str w5, [x6]`.
const START_UART: [u32; 3] = [0xd2bf_e006, 0x5280_0285, 0xb900_00c5];
/// Linux has drivers for these built in, and QEMU lacks their registers.
const MISSING_IN_IMX8MP: [&str; 2] = ["soc@0/bus@30400000/timer@306a0000", "soc@0/pcie@33800000"];

/// Refuses the flags that these machines cannot follow.
pub(super) fn check(options: &Options, manifest: &Manifest) -> Result<()> {
    let refused = [
        ("--gic", options.gic.is_some()),
        ("--cpus", options.cpus.is_some_and(|count| count != 4)),
        ("--cpu", options.cpu.as_ref().is_some_and(|model| model != "cortex-a53")),
        ("--uart", options.uart.is_some()),
        ("--state", options.state.is_some()),
        ("--firmware", options.firmware.is_some()),
        ("Debian", manifest.linux.is_debian),
        ("--efi", options.efi),
    ];
    match first_refused(&refused) {
        Some(flag) => bail!(
            help = "it has four Cortex-A53 cores, and no firmware or disk; \
                    `--board qemu-virt` takes every flag",
            "this machine of QEMU's cannot take {flag}"
        ),
        None => Ok(()),
    }
}

/// Makes `qemu` that machine, booting `system`.
pub(super) fn boot(
    qemu: &mut Command,
    toolchain: &Toolchain,
    soc: Soc,
    memory: Option<u64>,
    system: &BuiltSystem,
) -> Result<()> {
    match soc {
        // Its DisplayPort insists on somewhere to send sound.
        Soc::Zcu102 => qemu.args(["-M", "xlnx-zcu102,virtualization=on", "-audio", "none"]),
        // Its console is the second UART.
        Soc::Imx8mp => qemu.args(["-M", "imx8mp-evk", "-serial", "null"]),
    };
    let memory = memory.unwrap_or(DEFAULT_MACHINE_MEMORY) >> 20;
    let tree = system.folder().join("machine.dtb");
    qemu.args(["-smp", "4", "-m", &format!("{memory}M"), "-dtb"]).arg(&tree);
    if let (Soc::Zcu102, Some(bundle)) = (soc, system.bundle_file()) {
        let (entry, firmware) = (Model::Zcu102.board().load_address, tree.with_extension("img"));
        preload(qemu, bundle, entry);
        files::write(&firmware, stand_in::jump_to(entry, FIRMWARE_ADDRESS, &START_UART))?;
        qemu.arg("-kernel").arg(firmware);
    } else {
        qemu.args(system.qemu_arguments());
    }
    files::write(&tree, emulated_tree(toolchain, soc)?.flatten())
}

fn emulated_tree(toolchain: &Toolchain, soc: Soc) -> Result<Tree> {
    let path = toolchain.kernel()?.device_trees().join(match soc {
        Soc::Zcu102 => "xilinx/zynqmp-zcu102-rev1.0.dtb",
        Soc::Imx8mp => "freescale/imx8mp-evk.dtb",
    });
    let mut tree = Tree::parse(&files::read(&path)?).cannot("read", &path)?;
    stand_in::add_seed(&mut tree)?;
    match soc {
        Soc::Zcu102 => do_without_power_firmware(&mut tree)?,
        Soc::Imx8mp => {
            MISSING_IN_IMX8MP.iter().try_for_each(|path| edit(&mut tree, path, disabled))?
        }
    }
    // QEMU's PSCI has no such states, and no timer that would end one.
    let cpus = find(&mut tree, "cpus")?;
    let stay_awake = |cpu: Node| cpu.without("cpu-idle-states");
    cpus.children = std::mem::take(&mut cpus.children).into_iter().map(stay_awake).collect();
    Ok(tree)
}

/// A firmware that QEMU lacks runs the ZCU102's clocks, pins and power. The console gets by without.
fn do_without_power_firmware(tree: &mut Tree) -> Result<()> {
    let clock = find(tree, "pss-ref-clk")?.get("phandle").unwrap_or_default().repeat(2);
    edit(tree, "axi/serial@ff000000", |node| {
        let links = ["power-domains", "resets", "pinctrl-0", "pinctrl-names", "assigned-clocks"];
        links.into_iter().fold(node, Node::without).with("clocks", clock)
    })
}
