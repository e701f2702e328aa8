//! What the tool knows of each board, beyond what the hypervisor does.

pub mod hikey;
pub mod rpi4;

use std::path::Path;

use lull_boards::{Board, HIKEY, QEMU_VIRT, RPI4};
use lull_manifest::Manifest;
use miette::Result;

use crate::system;

/// USB keyboards and disks, and FAT file systems.
const COMMON_DRIVERS: [&str; 7] =
    ["hid_generic", "nls_ascii", "nls_cp437", "sd_mod", "usb_storage", "usbhid", "vfat"];

/// The values of `--board`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Model {
    /// QEMU's `virt` machine
    #[default]
    QemuVirt,
    /// Raspberry Pi 4 Model B
    Rpi4,
    /// HiKey with the Kirin 620
    Hikey,
}

impl Model {
    /// The model that `board` describes.
    pub fn of(board: &Board) -> Self {
        clap::ValueEnum::from_str(board.name, false).expect("every board has a model")
    }

    /// Its facts.
    pub fn board(self) -> &'static Board {
        match self {
            Self::QemuVirt => &QEMU_VIRT,
            Self::Rpi4 => &RPI4,
            Self::Hikey => &HIKEY,
        }
    }

    /// How many cores it has, unless the user chooses.
    pub fn cores(self) -> Option<u8> {
        match self {
            Self::QemuVirt => None,
            Self::Rpi4 => Some(4),
            Self::Hikey => Some(8),
        }
    }

    /// Their model, as QEMU names it, likewise.
    pub fn core(self) -> Option<&'static str> {
        match self {
            Self::QemuVirt => None,
            Self::Rpi4 => Some("cortex-a72"),
            Self::Hikey => Some("cortex-a53"),
        }
    }

    /// The system in `hyp/systems` that is meant for it.
    pub fn usual_system(self) -> &'static str {
        if self == Self::QemuVirt { system::DEFAULT } else { self.board().name }
    }

    /// The stock modules for its own devices.
    pub fn drivers(self) -> Vec<&'static str> {
        match self {
            Self::QemuVirt => Vec::new(),
            Self::Rpi4 => [&COMMON_DRIVERS, rpi4::DRIVERS].concat(),
            Self::Hikey => [&COMMON_DRIVERS, hikey::DRIVERS].concat(),
        }
    }

    /// The word of Linux's command line that sets up its console.
    pub fn console_argument(self) -> &'static str {
        // With no `console=`, Linux takes the UART that the device tree names, as the loader does.
        if self == Self::QemuVirt { "console=ttyAMA0" } else { "earlycon" }
    }
}

/// Settles `--system` and `--board`. If only one is given, it decides the other.
pub fn choose(system: Option<&Path>, model: Option<Model>) -> Result<(Manifest, Model)> {
    let manifest =
        system::load(system.unwrap_or(model.unwrap_or_default().usual_system().as_ref()))?;
    Ok(with_model(manifest, model))
}

/// Settles `--board` for a manifest that is at hand.
pub fn with_model(manifest: Manifest, model: Option<Model>) -> (Manifest, Model) {
    let model = model.or(manifest.machine.board.map(Model::of)).unwrap_or_default();
    (manifest, model)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_board_has_a_model_and_a_system_that_lead_to_each_other() {
        for board in lull_boards::BOARDS {
            let model = Model::of(board);
            assert_eq!(model.board().name, board.name);
            let (manifest, _) = choose(None, Some(model)).unwrap();
            assert_eq!(choose(Some(&manifest.path), None).unwrap().1, model);
        }
    }
}
