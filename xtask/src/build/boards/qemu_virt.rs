//! QEMU's `virt` machine.

use super::{Description, Emulation};

pub(super) const DESCRIPTION: Description = Description {
    board: &lull_boards::QEMU_VIRT,
    cores: None,
    usual_system: "default",
    drivers: &[],
    console_argument: "console=ttyAMA0",
    emulation: Emulation::Virt,
};
