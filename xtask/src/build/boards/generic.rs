//! The machines that the tool knows little of, since their own firmware and distribution do the rest.

use lull_abi::MIB;
use lull_boards::{Board, GENERIC};

use super::{COMMON_DRIVERS, CONSOLE_OF_THE_TREE, Description, Emulation, Soc};

pub(super) const ANY: Description = Description {
    board: &GENERIC,
    cores: None,
    usual_system: "generic",
    drivers: &[COMMON_DRIVERS],
    console_argument: CONSOLE_OF_THE_TREE,
    emulation: Emulation::None { title: "generic machine", nearest: "--board zcu102" },
};

pub(super) const RPI5: Description = Description {
    board: &lull_boards::RPI5,
    cores: Some((4, "cortex-a76")),
    emulation: Emulation::None {
        title: "Raspberry Pi 5",
        nearest: "--cpu cortex-a76 --cpus 4 --gic 2 --firmware tf-a",
    },
    ..ANY
};

pub(super) const ROCK5B: Description = Description {
    board: &lull_boards::ROCK5B,
    cores: Some((8, "cortex-a76")),
    emulation: Emulation::None {
        title: "ROCK 5B",
        nearest: "--cpu cortex-a76 --cpus 8 --firmware u-boot --efi",
    },
    ..ANY
};

// The loader has no board file for these two. The tool only knows where their RAM starts.

pub(super) const ZCU102: Description = Description {
    board: &Board { name: "zcu102", ram_start: 0, load_address: 2 * MIB, ..GENERIC },
    cores: Some((4, "cortex-a53")),
    emulation: Emulation::Soc(Soc::Zcu102),
    ..ANY
};

pub(super) const IMX8MP: Description = Description {
    board: &Board { name: "imx8mp", ..GENERIC },
    emulation: Emulation::Soc(Soc::Imx8mp),
    ..ZCU102
};
