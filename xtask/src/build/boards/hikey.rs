//! HiKey with the Kirin 620.

use std::path::PathBuf;

use miette::Result;

use super::{COMMON_DRIVERS, CONSOLE_OF_THE_TREE, Description, Emulation};
use crate::Toolchain;

/// The name of its device tree's file.
pub const TREE: &str = "hi6220-hikey.dtb";

pub(super) const DESCRIPTION: Description = Description {
    board: &lull_boards::HIKEY,
    cores: Some((8, "cortex-a53")),
    usual_system: "hikey",
    drivers: &[COMMON_DRIVERS, DRIVERS],
    console_argument: CONSOLE_OF_THE_TREE,
    emulation: Emulation::None {
        title: "HiKey",
        nearest: "--system hikey --board qemu-virt --firmware tf-a",
    },
};

#[rustfmt::skip]
const DRIVERS: &[&str] = &[
    // Power, clocks and temperature. Lull hides the SRAM that cpufreq needs, and a native Linux
    // that had that driver would run at another speed.
    "fixed", "hi655x_pmic", "hi655x_regulator", "clk_hi655x", "hisi_thermal",
    // eMMC and SD.
    "dw_mmc_k3",
    // USB, and common Ethernet adapters: the board has no port of its own.
    "dwc2", "phy_hi6220_usb", "asix", "ax88179_178a", "cdc_ether", "r8152",
    // HDMI.
    "i2c_designware_platform", "adv7511", "dw_drm_dsi", "kirin_drm",
    "leds_gpio",
];

/// The device tree in Debian's kernel package.
pub fn stock_tree(toolchain: &Toolchain) -> Result<PathBuf> {
    Ok(toolchain.kernel()?.device_trees().join("hisilicon").join(TREE))
}
