//! What the tool knows of each board, beyond what the hypervisor does.

mod generic;
pub mod hikey;
mod qemu_virt;
pub mod rpi4;
pub mod tree;

use lull_boards::Board;

/// USB keyboards and disks, and FAT file systems.
const COMMON_DRIVERS: &[&str] =
    &["hid_generic", "nls_ascii", "nls_cp437", "sd_mod", "usb_storage", "usbhid", "vfat"];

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
    /// Raspberry Pi 5
    Rpi5,
    /// Radxa's ROCK 5B, with the RK3588
    Rock5b,
    /// Any machine that has no board file
    Generic,
    /// One such machine that QEMU has: Xilinx's ZCU102
    Zcu102,
    /// Another: NXP's i.MX 8M Plus EVK
    Imx8mp,
}

impl Model {
    /// The model that `board` describes.
    pub fn of(board: &Board) -> Self {
        clap::ValueEnum::from_str(board.name, false).expect("every board has a model")
    }

    /// All that the tool knows of it.
    pub fn description(self) -> &'static Description {
        match self {
            Self::QemuVirt => &qemu_virt::DESCRIPTION,
            Self::Rpi4 => &rpi4::DESCRIPTION,
            Self::Hikey => &hikey::DESCRIPTION,
            Self::Rpi5 => &generic::RPI5,
            Self::Rock5b => &generic::ROCK5B,
            Self::Generic => &generic::ANY,
            Self::Zcu102 => &generic::ZCU102,
            Self::Imx8mp => &generic::IMX8MP,
        }
    }

    /// What the hypervisor knows of it.
    pub fn board(self) -> &'static Board {
        self.description().board
    }

    /// Whether it is QEMU's own machine, to which the tool can add hardware.
    pub fn is_virtual(self) -> bool {
        self.description().emulation == Emulation::Virt
    }
}

/// A board, as the tool needs to know it. Its images come from its
/// [`Images`](crate::build::image::Images).
#[derive(Debug)]
pub struct Description {
    /// The facts that the loader has too.
    pub board: &'static Board,
    /// How many cores it has, and QEMU's name for them, unless the user chooses.
    pub cores: Option<(u8, &'static str)>,
    /// The system in `hyp/systems` that is meant for it.
    pub usual_system: &'static str,
    /// The stock modules for its own devices.
    pub drivers: &'static [&'static [&'static str]],
    /// The word of Linux's command line that sets up its console.
    pub console_argument: &'static str,
    /// How QEMU runs it.
    pub emulation: Emulation,
}

/// The machine that QEMU has for a board.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Emulation {
    /// `virt`.
    Virt,
    /// `raspi4b`.
    Raspi4b,
    /// One that boots from its stock device tree.
    Soc(Soc),
    /// QEMU has no such machine.
    None {
        /// The board's name for people.
        title: &'static str,
        /// The flags that come nearest.
        nearest: &'static str,
    },
}

/// QEMU's machines for which Lull has no board file.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Soc {
    /// `xlnx-zcu102`.
    Zcu102,
    /// `imx8mp-evk`.
    Imx8mp,
}

/// With no `console=`, Linux takes the UART that the device tree names, as the loader does.
const CONSOLE_OF_THE_TREE: &str = "earlycon";
