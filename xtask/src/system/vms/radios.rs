//! The drivers and firmware that a sandbox needs for a board's own radio.

use lull_manifest::Sandbox;

use crate::boards::Model;
use crate::rootfs::{Package, SmallRoot};

struct Radio {
    package: &'static str,
    /// Files in `/usr/lib/firmware`.
    firmware: &'static [&'static str],
    modules: &'static [&'static str],
}

const PI_WIFI: Radio = Radio {
    package: "firmware-brcm80211",
    firmware: &[
        "brcm/brcmfmac43455-sdio.bin",
        "brcm/brcmfmac43455-sdio.clm_blob",
        "brcm/brcmfmac43455-sdio.raspberrypi,4-model-b.txt",
    ],
    // brcmfmac asks by name for the module of the chip's vendor.
    modules: &["sdhci_iproc", "brcmfmac", "brcmfmac_cyw", "brcmfmac_wcc"],
};
const PI_BLUETOOTH: Radio =
    Radio { package: "bluez-firmware", firmware: &["brcm/BCM4345C0.hcd"], modules: &[] };

/// Adds to the `root` of a `sandbox` what Debian has for its radio on `model`.
pub(super) fn add(root: &mut SmallRoot, model: Model, sandbox: Option<Sandbox>) {
    let radio = match (model, sandbox) {
        (Model::Rpi4, Some(Sandbox::Wifi)) => PI_WIFI,
        (Model::Rpi4, Some(Sandbox::Bluetooth)) => PI_BLUETOOTH,
        _ => return,
    };
    root.sources.push(Package::new(radio.package));
    root.keep.extend(radio.firmware.iter().map(|file| format!("/usr/lib/firmware/{file}")));
    root.modules.extend(radio.modules.iter().map(|&module| module.into()));
}
