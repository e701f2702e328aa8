//! Raspberry Pi 4 Model B, and the changes that its device tree may need.

use std::path::PathBuf;

use lull_devicetree::Tree;
use lull_manifest::Manifest;
use miette::{Result, bail};

use super::tree::{childless, disabled, edit, find};
use super::{COMMON_DRIVERS, CONSOLE_OF_THE_TREE, Description, Emulation};
use crate::Toolchain;
use crate::build::firmware::{self, Firmware};
use crate::host::files::{self, FileContext};

/// The name by which the firmware looks for its device tree.
pub const TREE: &str = "bcm2711-rpi-4-b.dtb";

pub(super) const DESCRIPTION: Description = Description {
    board: &lull_boards::RPI4,
    cores: Some((4, "cortex-a72")),
    usual_system: "rpi4",
    drivers: &[COMMON_DRIVERS, DRIVERS],
    console_argument: CONSOLE_OF_THE_TREE,
    emulation: Emulation::Raspi4b,
};

#[rustfmt::skip]
const DRIVERS: &[&str] = &[
    // Power, clocks, temperature and entropy. A native Linux reboots through the watchdog.
    "fixed", "gpio_regulator", "raspberrypi_cpufreq", "cpufreq_dt", "bcm2711_thermal",
    "iproc_rng200", "bcm2835_wdt",
    // SD.
    "sdhci_iproc",
    // USB: the four ports behind PCIe, and the one that takes power.
    "reset_raspberrypi", "xhci_pci", "dwc2", "phy_generic",
    // Ethernet.
    "genet", "mdio_bcm_unimac", "broadcom",
    // HDMI.
    "i2c_brcmstb", "snd_soc_hdmi_codec", "vc4",
    "leds_gpio",
];

const PL011: &str = "soc/serial@7e201000";
const MINI_UART: &str = "soc/serial@7e215040";
const PL011_ON_HEADER: &str = "soc/gpio@7e200000/uart0-gpio14";

/// The UART on pins 8 and 10 of the header, which is the console.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Uart {
    /// The mini-UART, as the stock device tree has it
    Mini,
    /// The PL011, which Bluetooth then loses
    Pl011,
}

impl Uart {
    /// The console that `--uart` and `--firmware` leave, with `usual` where neither decides.
    pub fn choose(wanted: Option<Self>, firmware: Option<Firmware>, usual: Self) -> Result<Self> {
        match (wanted, firmware) {
            (Some(Self::Mini), Some(Firmware::TfA)) => bail!(
                help = "use --uart pl011, which is on the same pins",
                "TF-A always names the PL011 as the console, so the mini-UART would be silent"
            ),
            (_, Some(Firmware::TfA)) => Ok(Self::Pl011),
            _ => Ok(wanted.unwrap_or(usual)),
        }
    }

    /// Refuses to be the console if `manifest` gives this UART to a Linux VM.
    pub fn check_is_free(self, manifest: &Manifest) -> Result<()> {
        let mut devices = manifest.linux_vms().flat_map(|(tee, _)| &tee.devices);
        match devices.find(|device| device.get() == Some("uart0")) {
            Some(device) if self == Self::Pl011 => {
                let message = "`uart0` is the PL011, which is also the main Linux's console";
                Err(device.at.error(message, "use --uart mini, without --firmware tf-a").into())
            }
            _ => Ok(()),
        }
    }
}

/// The device tree in Debian's kernel package.
pub fn stock_tree(toolchain: &Toolchain) -> Result<PathBuf> {
    Ok(toolchain.kernel()?.device_trees().join("broadcom").join(TREE))
}

/// That tree, with `uart` as the console.
pub fn tree(toolchain: &Toolchain, uart: Uart) -> Result<Tree> {
    let path = stock_tree(toolchain)?;
    let mut tree = Tree::parse(&files::read(&path)?).cannot("read", &path)?;
    if uart == Uart::Pl011 {
        let pins = find(&mut tree, PL011_ON_HEADER)?.get("phandle").unwrap_or_default().to_vec();
        edit(&mut tree, PL011, |node| {
            childless(node.with("pinctrl-0", pins).without("uart-has-rtscts"))
        })?;
        edit(&mut tree, MINI_UART, disabled)?;
        edit(&mut tree, "chosen", |node| node.with_strings("stdout-path", &["serial0:115200n8"]))?;
    }
    Ok(tree)
}

/// The file of the tree for a card. With the mini-UART it is the stock one, byte for byte.
pub fn tree_file(toolchain: &Toolchain, uart: Uart) -> Result<Vec<u8>> {
    match uart {
        Uart::Mini => files::read(&stock_tree(toolchain)?),
        Uart::Pl011 => Ok(tree(toolchain, uart)?.flatten()),
    }
}

/// Debian's build of TF-A's BL31, which takes the place of the firmware's own stub.
pub fn bl31(toolchain: &Toolchain) -> Result<PathBuf> {
    let path = "usr/lib/arm-trusted-firmware/rpi4/bl31.bin";
    firmware::packaged(toolchain, "arm-trusted-firmware", path)
}

/// Debian's build of U-Boot.
pub fn u_boot(toolchain: &Toolchain) -> Result<PathBuf> {
    firmware::packaged(toolchain, "u-boot-rpi", "usr/lib/u-boot/rpi_4/u-boot.bin")
}
